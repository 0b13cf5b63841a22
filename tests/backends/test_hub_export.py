from types import SimpleNamespace

import pytest
from torch.testing import assert_close

import qa_plugins
from qa_plugins import InputError
from qa_plugins.backends.hub_export import export_transformers
from qa_plugins.backends.opening import opened
from tests import tiny
from tests.backends.test_hub import logits_of
from tests.helpers import FIXTURES, allennlp, small_config


def trained_on(family, folder, sources):
    encoder = tiny.transformer(folder / "encoder", family, head=False)
    sources = SimpleNamespace(**vars(sources) | {"encoder": encoder})
    allennlp("train", small_config(folder, "transformer", sources), "-s", folder / "run")
    return folder / "run"


def without_tokenizer_settings(run):
    next(run.glob("assets/*/tokenizer_config.json")).unlink()
    return run


@pytest.mark.parametrize("source", ["trained", "hub", "format 2"])
def test_transformers_gives_an_exports_logits(tmp_path, sources, source):
    model = {
        "trained": lambda: trained_on("roberta", tmp_path, sources),
        "hub": lambda: tiny.transformer(tmp_path / "hub", "splinter"),
        "format 2": lambda: without_tokenizer_settings(trained_on("bert", tmp_path, sources)),
    }[source]()
    with opened(model) as base:
        for _ in range(2):  # it may replace an export
            assert export_transformers(base, tmp_path / "out") < 1e-4
        assert_close(logits_of(qa_plugins.load(tmp_path / "out")), logits_of(base.reader))
    assert str(tmp_path) not in (tmp_path / "out" / "config.json").read_text()


def test_what_transformers_cannot_hold_is_refused_and_nothing_is_written(
    tmp_path, sources, archive
):
    deeper = trained_on("modernbert", tmp_path, sources)
    verified = FIXTURES / "format_1" / "transformer.tar.gz"
    for model, reason in ((archive, "no class"), (verified, "no class"), (deeper, "more layers")):
        with opened(model) as base, pytest.raises(InputError, match=reason):
            export_transformers(base, tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with opened(sources.bert) as base, pytest.raises(InputError, match="is not empty"):
        export_transformers(base, tmp_path / "encoder")
