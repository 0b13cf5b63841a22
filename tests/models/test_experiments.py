import pytest
import torch
from allennlp.common import Params
from torch.testing import assert_close

from qa_plugins.backends.pytorch import torch_reader
from qa_plugins.configs import experiments_folder
from qa_plugins.models.losses import Targets, span_loss
from tests.helpers import EXPERIMENTS, LEARNS, ROWS, build, write_rows

ARCHITECTURES = [
    "bidaf",
    "qanet",
    "bidaf_qanet",
    "qanet_bidaf",
    "qanet_xl",
    "fusion",
    "transformer",
    "compact_squad",
]
ALL_LAYERS = [
    *ARCHITECTURES,
    "fusion_xl",
    "ablations/fusion_minilm",
    "ablations/transformer_verified",
]


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_every_experiment_trains_a_step_in_bf16(tmp_path, sources, monkeypatch, experiment):
    monkeypatch.setenv("QA_PRECISION", "bf16")
    trainer = build(tmp_path, experiment, sources)
    before = {name: value.clone() for name, value in trainer.model.named_parameters()}
    (output,), _ = trainer._step([next(iter(trainer.data_loader))])
    assert output["loss"].dtype == torch.float32 and output["loss"].isfinite()
    moved = {
        name for name, value in trainer.model.named_parameters() if not value.equal(before[name])
    }
    trainable = {name for name, value in trainer.model.named_parameters() if value.requires_grad}
    assert moved <= trainable and len(moved) > 0.6 * len(trainable)


@pytest.mark.parametrize("experiment", [name for name in EXPERIMENTS if "/" in name])
def test_each_ablation_differs_from_its_parent(experiment):
    path = experiments_folder() / f"{experiment}.jsonnet"
    parent = path.parent / path.read_text().split("import '")[1].split("'")[0]
    assert Params.from_file(path).params != Params.from_file(parent).params


def test_only_the_reports_configs_cap_an_answers_length():
    def cap(name):
        return shipped(name)["model"].get("max_answer_length")

    assert {cap(name) for name in EXPERIMENTS if "/" not in name} == {None}
    assert [cap(f"ablations/{name}_report") for name in ("bidaf", "qanet")] == [15, 30]


def shipped(name):
    return Params.from_file(experiments_folder() / f"{name}.jsonnet").params


def test_table_3_differs_only_in_its_encoders():
    names = ("bidaf", "qanet", "bidaf_qanet", "qanet_bidaf")
    configs = [shipped(f"ablations/table3_{name}") for name in names]
    encoders, heads = (
        [each["model"].pop(slot) for each in configs] for slot in ("encoder", "head")
    )
    assert all(each == configs[0] for each in configs)
    assert encoders[0] == encoders[2] != encoders[1] == encoders[3]
    assert heads[0] == heads[3] != heads[1] == heads[2]


def test_the_classic_pointers_end_follows_its_start_and_the_verifier_reads_its_t(tmp_path, sources):
    trainer = build(tmp_path, "ablations/fusion_report", sources)
    model, batch = trainer.model.eval(), next(iter(trainer.data_loader))
    head, pair = model.head, model._read(batch["question"], batch["passage"])
    t = head.pool(pair.question, pair.question_mask)[0]
    passage = pair.passage[0, pair.passage_mask[0]]
    start = head.score((head.keys(passage) + head.query(t)).tanh())[:, 0]
    updated = head.cell(start.softmax(0) @ passage, t)
    end = head.score((head.keys(passage) + head.query(updated)).tanh())[:, 0]
    doubt = model.verifier(torch.cat([t, start.softmax(0) @ passage, end.softmax(0) @ passage]))
    found = model(batch["question"], batch["passage"])
    assert_close(found["end"][0, : len(passage)], end)
    assert_close(found["no_answer"][0], start[0] + end[0] + doubt[0])


def real_logits(window, logits):
    return [side[: len(window.passage)] - logits.no_answer / 2 for side in logits[:2]]


@pytest.mark.parametrize("experiment", ALL_LAYERS)
def test_the_same_answer_alone_and_in_any_batch(tmp_path, sources, experiment):
    torch.manual_seed(0)
    trainer = build(tmp_path, experiment, sources)
    for parameter in trainer.model.parameters():  # no zero bias may hide a leak
        if parameter.requires_grad:
            parameter.data += torch.randn_like(parameter) * 0.05
    reader = torch_reader(trainer.model, trainer.data_loader.reader)
    long = {"question": "What " * 30 + "is it?", "context": "x" * 40 + " the tide rose" * 100}
    rows = [{"question": "Is it?", "context": "A b."}, ROWS[0], ROWS[7], long]
    alone = [next(reader.read([row], real_logits)) for row in rows]
    order = [3, 1, 0, 2, 1]
    for index, together in zip(
        order, reader.read([rows[i] for i in order], real_logits), strict=True
    ):
        assert_close(together, alone[index], atol=1e-4, rtol=0)


@pytest.mark.parametrize("experiment", ARCHITECTURES)
def test_each_model_overfits(tmp_path, sources, experiment):
    torch.manual_seed(0)
    data = write_rows(tmp_path / "few.jsonl", ROWS[:12])
    changes = (
        LEARNS
        + """ + { batch_size:: 4,
            trainer+: { num_epochs: 45, optimizer+: { lr: 0.007 }, checkpointer: null } }"""
    )
    metrics = build(tmp_path, experiment, sources, changes, train=data, dev=data).train()
    assert metrics["best_validation_exact"] == 100


def test_a_squad_1_model_never_abstains(tmp_path, sources):
    trainer = build(tmp_path, "ablations/qanet_squad1", sources)
    metrics = trainer.train()
    assert metrics["validation_HasAns_abstained"] == metrics["validation_NoAns_abstained"] == 0


def test_a_fixed_s_is_not_fitted(tmp_path, sources):
    metrics = build(tmp_path, "ablations/bidaf_fixed_s", sources).train()
    assert metrics["validation_no_answer_factor"] == pytest.approx(4)


def test_the_loss_is_cross_entropy_with_its_weights():
    start, end = torch.randn(2, 3, 5)
    span = torch.tensor([[0, 0], [2, 3], [-1, -1]])
    targets = Targets.of(torch.ones(3, 5, dtype=torch.bool), 2.0, span, span)
    rows = sum(
        torch.nn.functional.cross_entropy(side[:2], span[:2, column], reduction="none")
        for column, side in enumerate((start, end))
    )
    assert_close(span_loss(start, end, targets), (2 * rows[0] + rows[1]) / 3)


def test_the_plausible_pointer_learns_from_plausible_answers(tmp_path, sources):
    for plausible, learns in (([], False), ([{"text": "granite"}], True)):
        data = write_rows(tmp_path / "one.jsonl", [ROWS[4] | {"plausible_answers": plausible}])
        (folder := tmp_path / str(learns)).mkdir()
        trainer = build(folder, "ablations/fusion_plausible", sources, train=data)
        trainer.model(**next(iter(trainer.data_loader)))["loss"].backward()
        assert trainer.model.plausible.queries.weight.grad.any() == learns
        assert trainer.model.verifier.weight.grad.any()


@pytest.mark.parametrize("experiment", ["bidaf", "qanet", "fusion"])
def test_the_verifier_works_over_any_encoder(tmp_path, sources, experiment):
    trainer = build(tmp_path, experiment, sources, "{ model+: { type: 'qa_verified' } }")
    batch = next(iter(trainer.data_loader))
    before = trainer.model.eval()(**batch)["no_answer"]
    trainer.model.verifier.bias.data += 3
    assert_close(trainer.model(**batch)["no_answer"], before + 3)


@pytest.mark.parametrize("experiment", ALL_LAYERS)
def test_every_model_takes_empty_tiny_untidy_and_long_text(tmp_path, sources, experiment):
    trainer = build(tmp_path, experiment, sources)
    reader = torch_reader(trainer.model, trainer.data_loader.reader)
    untidy = [
        "  Ada met Bo.\r\n",
        "e\u0301 \U0001f600\u00a0\u5317\u4eac \ud83d x",
        "Rain fell. " * 400,
    ]
    rows = [{"question": "Is it?", "context": text} for text in ["", " \n", "Bo", *untidy]]
    found = reader.answer_many(rows, top_k=5, no_answer_threshold=1)
    counts = [len(each.candidates) for each in found]
    assert counts[:3] == [0, 0, 1] and all(1 <= count <= 5 for count in counts[3:])
    assert reader.answer("?", "").answer == ""
    for row, result in zip(rows, found, strict=True):
        for each in result.candidates:
            assert row["context"][each.start : each.end] == each.answer == each.answer.strip()


def test_long_batches_are_split_without_changing_the_gradient(tmp_path, sources):
    still = "{ dropout:: 0, trainer+: { cuda_device: -1, optimizer: { type: 'sgd', lr: 0 } } }"
    trainer, gradients = build(tmp_path, "bidaf", sources, still), []
    batch = next(iter(trainer.data_loader))
    for limit, parts in ((10**6, 1), (100, 3)):
        trainer._micro_batch_tokens = limit
        assert len(trainer._step([batch])[0]) >= parts
        gradients.append(trainer.model.embedder.projection.weight.grad.clone())
    assert_close(*gradients)
