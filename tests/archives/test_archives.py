import io
import json
import os
import tarfile

import pytest
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.models import load_archive

import qa_plugins
from qa_plugins import InputError
from qa_plugins.archives import unpacking
from qa_plugins.archives.quantization import dequantized, quantize, quantized
from qa_plugins.modules import linear
from tests.helpers import FIXTURES, ROWS, SAMPLE, allennlp, read_rows


def altered(archive, target, files=(), extra=None):
    files = dict(files)
    with tarfile.open(archive) as source, tarfile.open(target, "w:gz") as copy:
        for member in source:
            if member.name not in files:
                copy.addfile(member, source.extractfile(member))
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            copy.addfile(member, io.BytesIO(data))
        if extra:
            copy.addfile(extra)
    return target


@pytest.fixture(params=[qa_plugins.load, load_archive])
def open_archive(request):
    return request.param


def test_members_cannot_leave_the_folder(archive, tmp_path, open_archive):
    outside = os.path.relpath(tmp_path / "outside", "/")
    with pytest.raises(InputError, match="outside the destination"):
        open_archive(altered(archive, tmp_path / "a.tar.gz", {"../" * 12 + outside: b"x"}))
    link = tarfile.TarInfo("assets/link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with pytest.raises(InputError, match="not a plain file"):
        open_archive(altered(archive, tmp_path / "b.tar.gz", extra=link))
    assert not (tmp_path / "outside").exists()


def test_the_size_limit(archive, monkeypatch, open_archive):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        open_archive(archive)


def test_weights_cannot_run_code(archive, tmp_path, open_archive):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": MakesFolder()}, stream := io.BytesIO())
    with pytest.raises(InputError, match="more than tensors"):
        open_archive(altered(archive, tmp_path / "a.tar.gz", {"weights.th": stream.getvalue()}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["call", "import"])
def test_a_config_names_only_registered_classes(
    archive, trained, tmp_path, monkeypatch, open_archive, kind
):
    (tmp_path / "planted.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    monkeypatch.syspath_prepend(tmp_path)
    config = json.loads((trained / "config.json").read_text())
    calls = {"type": "os.mkdir", "path": str(tmp_path / "ran")}
    config["dataset_reader"]["tokenizer"] = calls if kind == "call" else "planted.Tokenizer"
    with pytest.raises(ConfigurationError, match="not a registered Tokenizer"):
        open_archive(
            altered(archive, tmp_path / "a.tar.gz", {"config.json": json.dumps(config).encode()})
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("config.json", b"{model: std.extVar('HOME')}", "not plain JSON"),
        ("config.json", b'{"model": {"kwargs": {"trust_remote_code": true}}}', "remote code"),
        ("qa_format.json", b'{"format_version": 4}', "format version 4.*Upgrade"),
    ],
)
def test_refused_contents(archive, tmp_path, open_archive, name, data, message):
    with pytest.raises(InputError, match=message):
        open_archive(altered(archive, tmp_path / "a.tar.gz", {name: data}))


def test_opening_fetches_nothing(archive, trained, tmp_path):
    config = json.loads((trained / "config.json").read_text())
    config["model"]["encoder"] = {
        "_pretrained": {"archive_file": "http://127.0.0.1:9/x", "module_path": "a"}
    }
    with pytest.raises(InputError, match="asks to fetch"):
        qa_plugins.load(
            altered(archive, tmp_path / "a.tar.gz", {"config.json": json.dumps(config).encode()})
        )


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_an_archive_with_a_zeroed_block_is_refused(archive, tmp_path, open_archive, share):
    for source in (archive, FIXTURES / "format_3" / "sieve_export.tar.gz"):
        data = bytearray(source.read_bytes())
        start = int(len(data) * share)
        data[start : start + 4096] = bytes(4096)
        (tmp_path / "a.tar.gz").write_bytes(data)
        with pytest.raises(InputError, match="not a usable model archive"):
            open_archive(tmp_path / "a.tar.gz")


def test_opening_and_answering_inside_inference_mode(archive, reader, monkeypatch):
    monkeypatch.setattr(linear, "_onednn_gains", lambda _: torch.backends.mkldnn.is_available())
    with torch.inference_mode():
        inside = qa_plugins.load(archive)
        found = inside.answer_many(ROWS[:2])
    assert [each.answer for each in found] == [each.answer for each in reader.answer_many(ROWS[:2])]
    assert not any(each.is_inference() for each in inside.backend.model.parameters())


def test_allennlps_tools_take_every_stored_tensor(archive, trained, reader, capsys):
    allennlp("diff", trained / "initial.th", trained / "initial.th")
    assert "token_embedder_words.known" in capsys.readouterr().out
    assert all(each.is_floating_point() for each in reader.backend.model.state_dict().values())


def test_a_cut_archive(archive, tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(archive.read_bytes()[:30_000])
    with pytest.raises(InputError, match="not a usable model archive"):
        qa_plugins.load(tmp_path / "a.tar.gz")


@pytest.mark.parametrize(
    "stored", sorted(FIXTURES.glob("format_*/*.tar.gz")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_released_archives_give_the_answers_that_they_gave(stored):
    """Never regenerate these: every later release must open them as they are."""
    expected = read_rows(stored.with_name(stored.name.replace(".tar.gz", ".jsonl")))
    found = qa_plugins.load(stored).answer_many(ROWS[:6], no_answer_threshold=1)
    for result, row in zip(found, expected, strict=True):
        if stored.name == "transformer.tar.gz" and len(result.answer) > 2 * len(row["answer"]):
            # The cap of 30 pieces had kept this better span out.
            assert result.no_answer_probability < row["no_answer_probability"]
            continue
        # Copies of an answer now add to its confidence, and these tiny models point everywhere.
        assert result.confidence == pytest.approx(row["confidence"], abs=0.03)
        assert result.to_json() == pytest.approx(row | {"confidence": result.confidence}, abs=1e-4)


def test_a_released_checkpoint_recovers(tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / "format_1" / "run.tgz") as stored:
        stored.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    allennlp("train", "run/config.json", "-s", "run", "--recover")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["epoch"] == 1 and not (tmp_path / "run" / "metrics_epoch_0.json").exists()


def test_rounding_moves_a_weight_by_half_a_step_of_its_row_at_most():
    large = torch.randn(300, 300) * torch.arange(300)[:, None]
    weights = {"large": large, "small": torch.randn(9, 9), "ids": torch.ones(300, 300).long()}
    stored = quantized(weights)
    back = dequantized(stored)
    assert stored["large"].dtype == torch.int8 and list(back) == list(weights)
    assert ((back["large"] - large).abs() <= large.abs().amax(1, keepdim=True) / 253).all()
    assert back["small"] is weights["small"] and back["ids"] is weights["ids"]


def test_weights_for_products_cannot_saturate_in_pairs():
    whole, scale = quantize(matrix := torch.rand(50, 64) * torch.randn(50, 1), for_products=True)
    assert (whole[:, 1:].int() + whole[:, :-1]).abs().max() * 255 < 2**15
    assert ((whole * scale - matrix).abs() <= scale * 0.501).all()


def test_calibrating_can_round_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("qa_plugins.archives.quantization._SMALLEST", 2**14)
    source, sizes = FIXTURES / "format_2" / "bidaf_int8.tar.gz", []
    for name, options in (("plain", []), ("small", ["--int8"])):
        allennlp("qa-calibrate", source, SAMPLE, "--output-file", tmp_path / name, *options)
        with tarfile.open(tmp_path / name) as archive:
            assert json.load(archive.extractfile("qa_format.json")) == {"format_version": 3}
            sizes.append(archive.getmember("weights.th").size)
        assert qa_plugins.load(tmp_path / name).answer_many(ROWS[:1])[0].answer == "1874"
    assert sizes[1] < sizes[0] / 2
    with pytest.raises(SystemExit, match="must be a number above 0"):
        allennlp("qa-calibrate", source, SAMPLE, "--no-answer-factor", 0, "--output-file", "x")
