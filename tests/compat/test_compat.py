import importlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from allennlp.common import Params, Registrable
from allennlp.common.checks import ConfigurationError
from allennlp.common.plugins import import_plugins
from allennlp.training.learning_rate_schedulers import LearningRateScheduler
from allennlp.training.moving_average import MovingAverage
from allennlp.training.optimizers import Optimizer

from qa_plugins.compat.imports import Deferred
from qa_plugins.errors import SECOND_LINE


def python(code, *flags):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True)


def test_the_hook_is_in_every_process_and_loads_nothing_until_needed():
    heavy = "{'torch', 'allennlp', 'transformers', 'sklearn', 'nltk'} & set(sys.modules)"
    done = python(
        f"import sys; print({heavy}); import allennlp.commands; print(sorted({heavy}))", "-I"
    )
    assert done.stdout.splitlines() == ["set()", "['allennlp', 'torch']"], done.stderr


@pytest.mark.parametrize(
    "use", ["qa_plugins.load('hf://x/y')", "from qa_plugins.compat.launcher import run; run()"]
)
def test_without_allennlp_the_second_line_is_printed(use):
    hide = "import sys, importlib.machinery as m; find = m.PathFinder.find_spec; "
    hide += "m.PathFinder.find_spec = lambda n, *a: None if n == 'allennlp' else find(n, *a)"
    done = python(f"{hide}; import qa_plugins; {use}")
    assert done.returncode == 1 and SECOND_LINE in done.stderr


def test_all_of_allennlp_and_its_models_import_and_other_libraries_are_untouched(caplog):
    import_plugins()
    assert "could not be loaded" not in caplog.text
    assert "allennlp_models.vision.models.visual_entailment" in sys.modules
    assert not hasattr(transformers, "AdamW")


def test_a_deferred_name_acts_as_the_real_one():
    ordered = Deferred("collections").OrderedDict
    assert isinstance(ordered(a=1), ordered) and not isinstance({}, ordered)
    assert Deferred("xml", "dom").minidom.parseString("<a/>").firstChild.tagName == "a"

    class Child(ordered):
        pass

    assert isinstance(Child(), dict)


def optimizer(name, **options):
    weight = torch.nn.Parameter(torch.ones(3, 3))
    params = Params({"type": name, **options})
    return Optimizer.from_params(params, model_parameters=[("weight", weight)]), weight


@pytest.mark.parametrize("name", sorted(set(Optimizer.list_available()) - {"multi"}))
def test_every_stock_optimizer_steps(name):
    made, weight = optimizer(name, **({} if "adafactor" in name else {"lr": 0.1}))
    for _ in range(2):
        before = weight.detach().clone()
        weight.grad = torch.ones(3, 3).to_sparse(1) if name == "sparse_adam" else torch.ones(3, 3)
        made.step()
        made.load_state_dict(made.state_dict())
        assert (weight < before).all()


def test_an_option_that_is_gone_is_refused_by_name():
    with pytest.raises(ConfigurationError, match="correct_bias"):
        optimizer("huggingface_adamw", correct_bias=False)


SCHEDULERS = {
    "step": {"step_size": 1},
    "multi_step": {"milestones": [1]},
    "exponential": {},
    "reduce_on_plateau": {"patience": 0},
    "cosine": {"t_initial": 9},
    "noam": {"model_size": 4, "warmup_steps": 2},
    "slanted_triangular": {},
    "polynomial_decay": {},
    "linear_with_warmup": {},
    "constant_with_warmup": {"num_warmup_steps": 9},
    "cosine_with_warmup": {"num_warmup_steps": 1, "num_training_steps": 9},
    "cosine_hard_restarts_with_warmup": {"num_warmup_steps": 1, "num_training_steps": 9},
    "combined": {"schedulers": [[4, {"type": "exponential"}]]},
    "qa_warmup": {},
    "constant": {},
}


@pytest.mark.parametrize("name", LearningRateScheduler.list_available())
def test_every_stock_scheduler_steps(name):
    made, _ = optimizer("sgd", lr=0.5)
    params = Params({"type": name, **SCHEDULERS[name]})
    scheduler = LearningRateScheduler.from_params(
        params, optimizer=made, num_epochs=4, num_steps_per_epoch=5
    )
    for step in range(1, 4):
        made.step(), scheduler.step_batch(step), scheduler.step(float(step))
    assert (made.param_groups[0]["lr"] == 0.5) == (name == "constant")


@pytest.mark.parametrize("name", ["exponential", "qa_exponential"])
def test_a_moving_average_keeps_its_link_to_the_model_after_recovery(name):
    weights = [torch.nn.Parameter(torch.zeros(1)) for _ in range(2)]
    first, second = (
        MovingAverage.from_params(Params({"type": name}), parameters=[("w", w)]) for w in weights
    )
    weights[0].data += 11
    first.apply(1)
    second.load_state_dict(first.state_dict())
    second.assign_average_value()
    assert weights[1].item() == pytest.approx(9)


def test_every_registered_name_has_the_prefix_and_is_in_the_reference():
    importlib.import_module("qa_plugins.registrables")
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    ours = [
        (base.__name__, name)
        for base, names in Registrable._registry.items()
        for name, (made, _) in names.items()
        if made.__module__.startswith("qa_plugins") and base.__name__ != "Subcommand"
    ]
    assert len(ours) > 30
    assert [
        pair
        for pair in ours
        if not pair[1].startswith("qa_") or f"| {pair[0]} | `{pair[1]}` |" not in page
    ] == []
