import json

import numpy as np
import pytest
from playwright.sync_api import expect
from transformers import PreTrainedModel

import qa_plugins
from qa_plugins.analysis.inspection import inspect
from qa_plugins.analysis.statistics import bootstrap
from qa_plugins.backends.pytorch import torch_reader
from qa_plugins.datasets.examples import Example
from tests.helpers import ROWS, SAMPLE, allennlp, build, write_rows

HOSTILE = "</script><img src=x onerror=alert(1)> $\\frac{ \x01 \U0001f600 \ud83d 北京"


def test_the_report_in_a_browser(tmp_path, trained, sources, page):
    odd = {
        "id": HOSTILE[:30],
        "question": f"Why {HOSTILE}?",
        "context": f"{HOSTILE} Bo won.",
        "answer": "Bo won",
    }
    data, report = write_rows(tmp_path / "rows.jsonl", [odd, *ROWS]), tmp_path / "report.html"
    figures = ["--figures", tmp_path / "figures", "--figure-format", "svg", "--question", odd["id"]]
    allennlp(
        "qa-report",
        trained,
        f"hf://{sources.bert}",
        "--data",
        data,
        "--output-file",
        report,
        *figures,
    )
    allennlp("evaluate", trained, data, "--output-file", tmp_path / "scores")
    saved = {path.stem for path in (tmp_path / "figures").glob("*.svg")}
    assert {
        "learning-curves",
        "confusion",
        "scores-against-s",
        "question-1-model-1-similarity",
    } < saved

    page.goto(report.as_uri())
    f1 = json.loads((tmp_path / "scores").read_text())["f1"]
    expect(page.locator("table td").nth(1)).to_contain_text(f"{f1:.1f}")
    widths = page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth)")
    assert len(widths) == len(saved) and min(widths) > 0
    expect(page.locator("article")).to_have_count(20)
    page.select_option("#model", "0")
    page.fill("#search", "onerror")
    expect(page.locator("article")).to_have_count(1)
    assert "".join(page.locator("article p:nth-of-type(3) .gold").all_inner_texts()) == "Bo won"


def test_a_report_on_unlabelled_data_needs_no_model(tmp_path):
    data = SAMPLE.with_name("questions.jsonl")
    allennlp(
        "qa-report", "--data", data, "--output-file", tmp_path / "r.html", "--figures", tmp_path
    )
    assert "3 are unlabelled" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (tmp_path / "lengths.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="no question with the id nope"):
        allennlp("qa-report", "model", "--data", SAMPLE, "--question", "nope")


BLOCKS = ["Embedding encoder, question", "Embedding encoder, passage"]


@pytest.mark.parametrize(
    ("experiment", "titles"),
    [
        ("bidaf", ["Attention flow"]),
        ("qanet", ["Attention flow", *BLOCKS, "Model encoder, passage"]),
        (
            "qanet_xl",
            ["Attention flow", *BLOCKS, "Model encoder, question", "Model encoder, passage"],
        ),
        ("fusion", ["Low level", "High level", "Full level", "After fusion"]),
        ("compact", ["Last layer, all heads", "Last layer, question"]),
    ],
)
def test_attention_is_caught_only_on_request(tmp_path, sources, experiment, titles):
    trainer = build(tmp_path, experiment, sources)
    reader = torch_reader(trainer.model, trainer.data_loader.reader)
    seen = inspect(reader, next(reader.nbest(ROWS[:1])))
    maps = seen.similarities + seen.self_attention
    assert [each.title for each in maps] == titles
    for each in maps:  # nothing is lost to padding, so every label is in its place
        assert each.weights.shape[1:] == (len(each.rows), len(each.columns))
        if each.title != "Last layer, question":  # the rest of its attention is on the passage
            np.testing.assert_allclose(each.weights.sum(-1), 1, atol=1e-4)
    assert seen.start.sum() == pytest.approx(1, abs=1e-4) and len(seen.end) == len(seen.passage)
    assert not any(module._forward_hooks for module in reader.backend.model.modules())


def test_a_transformers_attention_and_the_window_that_is_shown(sources):
    reader = qa_plugins.load(f"hf://{sources.roberta}")
    (nbest,) = reader.nbest([ROWS[0] | {"context": " ".join(r["context"] for r in ROWS[::6])}])
    seen = inspect(reader, nbest)
    assert seen.self_attention[0].weights.shape == (2, len(seen.question), len(seen.question))
    assert "".join(nbest.best_text.split()) in "".join(seen.passage)


def test_a_transformers_attention_is_the_same_under_the_fused_kernel(sources):
    reader, seen = qa_plugins.load(f"hf://{sources.roberta}"), []
    network = next(
        each for each in reader.backend.model.modules() if isinstance(each, PreTrainedModel)
    )
    for kernel in ("eager", "sdpa"):
        network.set_attn_implementation(kernel)
        seen.append(inspect(reader, next(reader.nbest(ROWS[:1]))).similarities[0].weights)
        assert network.config._attn_implementation == kernel
    np.testing.assert_allclose(*seen, atol=1e-6)


def test_bootstrap_resamples_whole_passages():
    values = np.repeat([0.0, 100.0], 200)[:, None]
    alone, grouped = ([Example("Q", (str(i // size),)) for i in range(400)] for size in (1, 16))
    assert bootstrap(values, alone)[:, 0] == pytest.approx([45.1, 54.9], abs=0.7)
    assert np.ptp(bootstrap(values, grouped)) > 30
