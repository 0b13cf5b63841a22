import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from qa_plugins.answering.reader import Reader
from qa_plugins.threads import side_by_side
from tests.helpers import ROWS, build

ON_THE_CPU = "{ trainer+: { cuda_device: -1, callbacks: [] } }"


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_jobs_overlap_on_half_the_threads_and_leave_other_threads_alone():
    meeting = threading.Barrier(2, timeout=10)

    def job(item):
        meeting.wait()
        return item, torch.get_num_threads(), (torch.ones(2, 2) @ torch.ones(2, 2)).dtype

    with torch.autocast("cpu", torch.bfloat16):
        assert list(side_by_side(job, "ab")) == [(name, 1, torch.bfloat16) for name in "ab"]
    with ThreadPoolExecutor(1) as fresh:
        assert torch.get_num_threads() == fresh.submit(torch.get_num_threads).result() == 2


def test_answers_are_those_of_one_thread(reader):
    small = Reader(reader.backend, reader.windower, batch_size=4)
    found = [*small.answer_many(ROWS), *small.answer_many(ROWS[:1])]
    torch.set_num_threads(1)
    for each, expected in zip(found, small.answer_many([*ROWS, ROWS[0]]), strict=True):
        assert each.to_json() == pytest.approx(expected.to_json(), abs=1e-4)


def test_worker_threads_give_the_plain_gradients(tmp_path, sources):
    still = " + { dropout:: 0, trainer+: { optimizer: { type: 'sgd', lr: 0 }, grad_norm: false } }"
    trainer = build(tmp_path, "bidaf", sources, ON_THE_CPU + still)
    batch = next(iter(trainer.data_loader))
    trainer._step([batch])  # must leave nothing behind
    assert len(trainer._step([batch])[0]) == 2
    trained = [each for each in trainer.model.parameters() if each.requires_grad]
    expected = torch.autograd.grad(trainer.model(**batch)["loss"], trained)
    assert_close([each.grad for each in trained], list(expected))


@pytest.mark.parametrize("experiment", ["qanet", "fusion_minilm_quick", "compact_squad"])
def test_training_in_worker_threads_repeats_bit_for_bit(tmp_path, sources, experiment):
    results = []
    for name in "ab":
        torch.manual_seed(0)
        (folder := tmp_path / name).mkdir()
        trainer = build(folder, experiment, sources, ON_THE_CPU)
        trainer._train_epoch(0)
        assert trainer._runner is not None
        results.append(trainer.model.state_dict())
    assert_close(*results, atol=0, rtol=0)


def test_parameters_may_be_frozen_and_unfrozen_between_steps(tmp_path, sources):
    trainer = build(tmp_path, "bidaf", sources, ON_THE_CPU)
    batch, weight = next(iter(trainer.data_loader)), trainer.model.embedder.projection.weight
    for learns in (False, True, False):
        before = weight.requires_grad_(learns).clone()
        trainer._step([batch])
        assert weight.equal(before) != learns
