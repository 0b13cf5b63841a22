import json
import os
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch
from allennlp.modules import Seq2SeqEncoder
from allennlp.predictors import Predictor
from torch.testing import assert_close

import qa_plugins
from qa_plugins import InputError
from qa_plugins.analysis.inspection import inspect
from qa_plugins.backends import hardware
from qa_plugins.backends.exporting import export, save_recalibrated
from qa_plugins.backends.onnx import OnnxBackend
from qa_plugins.backends.opening import Opened, opened
from qa_plugins.backends.pytorch import TorchBackend, torch_reader
from tests.helpers import FIXTURES, ROWS, allennlp, build, shell

SIEVE = FIXTURES / "format_3" / "sieve_export.tar.gz"
SHORT = "{ dataset_reader+: { window: 60, stride: 40 } }"
UNEVEN = [row | {"context": row["context"][: 5 + 90 * n]} for n, row in enumerate(ROWS[::10])]


def untrained(folder, experiment, sources, changes="{}"):
    trainer = build(folder, experiment, sources, f"{SHORT} + {changes}")
    parts = trainer.model.cpu(), trainer.data_loader.reader
    config = json.loads((folder / "small.json").read_text())
    return Opened(torch_reader(*parts), config, folder / "run", *parts)


def logits_of(reader):
    def real(window, logits):
        length = len(window.passage)
        return np.r_[logits.start[:length], logits.end[:length], logits.no_answer]

    return np.concatenate([each for row in reader.read(UNEVEN, real) for each in row])


@pytest.fixture(scope="module")
def exported_again(tmp_path_factory):
    with opened(SIEVE, cuda_device=-1) as source:
        export(source, target := tmp_path_factory.mktemp("again") / "export.tar.gz")
    return target


@pytest.fixture
def contents(tmp_path):
    with tarfile.open(SIEVE) as archive:
        archive.extractall(tmp_path / "export", filter="data")
    return tmp_path / "export"


@pytest.mark.parametrize(
    "experiment", ["qanet_bidaf", "qanet_xl", "ablations/fusion_xl_report", "compact_squad"]
)
def test_an_export_gives_its_sources_logits_and_torch_still_opens_it(tmp_path, sources, experiment):
    source = untrained(tmp_path, experiment, sources)
    expected, weights = logits_of(source.reader), source.model.state_dict()
    export(source, target := tmp_path / "export.tar.gz")
    reader = qa_plugins.load(target, cuda_device=-1)
    assert isinstance(reader.backend, OnnxBackend)
    np.testing.assert_allclose(logits_of(reader), expected, atol=1e-4)
    with opened(target, cuda_device=-1) as again:
        assert_close(again.model.state_dict(), weights, atol=0, rtol=0)


def test_the_command_keeps_a_trained_readers_answers(archive, reader, tmp_path, capsys):
    allennlp("qa-export", archive, "--output-file", target := tmp_path / "new" / "export.tar.gz")
    assert "difference from the source in fp32: 15 windows" in capsys.readouterr().out
    found = qa_plugins.load(target, cuda_device=-1).answer_many(ROWS[::4])
    for ours, theirs in zip(found, reader.answer_many(ROWS[::4]), strict=True):
        assert ours.to_json() == pytest.approx(theirs.to_json(), abs=1e-4)
    assert Predictor.from_path(target).predict_json(ROWS[0]) == found[0].to_json()
    with pytest.raises(SystemExit, match="also an input"):
        allennlp("qa-export", target, "--output-file", target)


def test_a_hub_reader_in_int8_is_close_and_smaller(sources, tmp_path, monkeypatch):
    monkeypatch.setattr("qa_plugins.backends.graph_weights._SMALLEST", 1000)
    name, target = f"hf://{sources.roberta}", tmp_path / "export.tar.gz"
    allennlp("qa-export", name, "--output-file", target, "--int8")
    exact, found = (logits_of(qa_plugins.load(each, cuda_device=-1)) for each in (name, target))
    assert 0 < np.abs(found - exact).mean() < 0.03 * exact.std()
    with tarfile.open(target) as archive:
        size = archive.getmember("weights.safetensors").size
    assert size < (sources.roberta / "model.safetensors").stat().st_size / 2


@Seq2SeqEncoder.register("test_attending")
class Attending(Seq2SeqEncoder):
    def __init__(self, input_dim: int, branches: bool = False):
        super().__init__()
        self.linear, self.branches = torch.nn.Linear(input_dim, input_dim), branches

    def get_output_dim(self):
        return self.linear.out_features

    def attention_weights(self, inputs, mask):
        scores = self.linear(inputs) @ inputs.mT
        return scores.masked_fill(~mask[:, None], -1e9).softmax(-1)[:, None]

    def forward(self, inputs, mask):
        if self.branches and mask.sum() < 30:
            return -50 * inputs
        return inputs + self.attention_weights(inputs, mask)[:, 0] @ inputs


def test_a_users_module_is_exported_and_shows_its_attention(tmp_path, sources):
    source = untrained(tmp_path, "bidaf", sources, "{model+: {encoder: {type: 'test_attending'}}}")
    export(source, tmp_path / "export.tar.gz")
    reader = qa_plugins.load(tmp_path / "export.tar.gz", cuda_device=-1)
    # With the no-answer token, the two texts are equally long.
    seen = inspect(reader, next(reader.nbest([{"question": "Who won it?", "context": "Bo won."}])))
    maps = seen.similarities + seen.self_attention
    assert [(each.title, each.rows[0]) for each in maps] == [
        ("Attention flow", "Who"),
        ("Embedding encoder, question", "Who"),
        ("Embedding encoder, passage", "(no answer)"),
    ]
    np.testing.assert_allclose([each.weights.sum(-1) for each in maps], 1, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("{model+: {encoder: {type: 'test_attending', branches: true}}}", "differs from its"),
        ("{dataset_reader+: {tokenizer: 'whitespace'}}", "cannot use whitespace"),
    ],
)
def test_what_would_be_wrong_is_not_written(tmp_path, sources, changes, message):
    (target := tmp_path / "export.tar.gz").write_text("earlier")
    with pytest.raises(InputError, match=message):
        export(untrained(tmp_path, "bidaf", sources, changes), target)
    assert target.read_text() == "earlier"


@pytest.mark.parametrize(
    ("overrides", "backend"),
    [
        ({"model.embedder.threshold": 0, "dataset_reader.stride": 9}, OnnxBackend),
        ({"model.embedder.growth": 3.0}, OnnxBackend),
        ({"model.max_answer_length": 1}, TorchBackend),
        ({"dataset_reader.window": 100}, TorchBackend),
    ],
)
def test_overrides_mean_the_same_on_both_back_ends(exported_again, overrides, backend):
    reader = qa_plugins.load(exported_again, cuda_device=-1, overrides=json.dumps(overrides))
    assert isinstance(reader.backend, backend)
    with opened(SIEVE, -1, overrides=overrides) as source:
        np.testing.assert_allclose(logits_of(reader), logits_of(source.reader), atol=1e-4)


def test_a_recalibrated_export_says_the_same_on_both_back_ends(tmp_path):
    with opened(SIEVE, cuda_device=-1) as source:
        source.model.calibration_values[0] = 2.5
        save_recalibrated(source, target := tmp_path / "export.tar.gz")
    reader = qa_plugins.load(target, cuda_device=-1)
    with opened(target, cuda_device=-1) as twin:
        assert reader.calibration == twin.reader.calibration == source.model.calibration
        np.testing.assert_allclose(logits_of(reader), logits_of(twin.reader), atol=1e-4)


def test_dropped_tokens_and_offsets_need_no_torch_twin():
    row = ROWS[0] | {"context": "The \ufb01rm.  " + ROWS[0]["context"]}
    counts = []
    for threshold in (0, 1):
        reader = qa_plugins.load(
            SIEVE, cuda_device=-1, overrides={"model.embedder.threshold": threshold}
        )
        seen = inspect(reader, next(reader.nbest([row])), attention=False)
        counts.append(sum(seen.dropped))
        assert not seen.start[seen.dropped].any()
    assert counts[0] == 0 < counts[1]
    assert len(seen.offsets) == len(seen.passage) and seen.offsets[0] == (0, 0)
    for word, (start, end) in zip(seen.passage[8:], seen.offsets[8:], strict=True):
        assert row["context"][start:end] == word


def test_answers_do_not_depend_on_threads_or_callers(monkeypatch):
    expected = [qa_plugins.load(SIEVE, cuda_device=-1).answer_many(ROWS[:12])] * 3
    monkeypatch.setattr("qa_plugins.backends.onnx.usable_cores", lambda: 2)
    reader = qa_plugins.load(SIEVE, cuda_device=-1)
    with ThreadPoolExecutor(3) as callers:
        assert list(callers.map(reader.answer_many, [ROWS[:12]] * 3)) == expected
    assert reader.answer_many(ROWS[:1]) == expected[0][:1]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert hardware.usable_cores() == cores


@pytest.mark.parametrize("place", ["initializer", "constant", "branch"])
@pytest.mark.parametrize("location", ["secret", "../secret", "{folder}/secret"])
def test_a_graph_reads_no_file_but_its_weights(contents, tmp_path, monkeypatch, place, location):
    (tmp_path / "secret").write_bytes(bytes(4))
    monkeypatch.chdir(tmp_path)
    tensor = onnx.TensorProto(name="leak", dims=[1], data_type=1, data_location=1)
    tensor.external_data.add(key="location", value=location.format(folder=tmp_path))
    model = onnx.load(contents / "network.onnx", load_external_data=False)
    graph, make = model.graph, onnx.helper
    if place == "initializer":
        graph.initializer.append(tensor)
    elif place == "constant":
        graph.node.append(make.make_node("Constant", [], ["leak"], value=tensor))
    else:
        node = make.make_node("Identity", ["leak"], ["out"])
        outputs = [make.make_tensor_value_info("out", 1, [1])]
        inner = make.make_graph([node], "inner", [], outputs, [tensor])
        graph.initializer.append(make.make_tensor("yes", onnx.TensorProto.BOOL, [], [True]))
        graph.node.append(
            make.make_node("If", ["yes"], ["chosen"], then_branch=inner, else_branch=inner)
        )
    graph.output[2].name = "chosen" if place == "branch" else "leak"
    (contents / "network.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="cannot open the export's graph.*(secret|[Ee]xternal)"):
        qa_plugins.load(contents, cuda_device=-1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"splitter": {"type": "qa_transformer", "folder": "../.."}}, "cannot be the name"),
        ({"splitter": {"type": "os.system"}}, "not a usable export"),
        ({"calibration": None}, "not a usable export"),
    ],
)
def test_a_bad_manifest_is_refused(contents, change, message):
    path = contents / "export.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        qa_plugins.load(contents, cuda_device=-1)


def test_the_shipped_reader_needs_no_torch_and_turns_telemetry_off():
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.modules |= dict.fromkeys(["torch", "allennlp", "transformers", "spacy", "scipy", "onnx"])

class Watch:
    def find_spec(name, *_):
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"

sys.meta_path.insert(0, Watch)
import qa_plugins
print(qa_plugins.load("builtin:compact", cuda_device=-1).answer("Who won?", "Bo won.").answer)
"""
    assert shell(script, program=[sys.executable, "-c"]).stdout == "Bo\n"
