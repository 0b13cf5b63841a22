"""Everything that is patched into AllenNLP, by the module that it follows."""

from collections.abc import Callable
from types import ModuleType

from qa_plugins import config_errors, configs, registry
from qa_plugins.compat import repairs
from qa_plugins.training import stock


def _add_commands(module: ModuleType) -> None:
    from qa_plugins.commands.install import add_commands

    add_commands(module)


def _check_archives(module: ModuleType) -> None:
    from qa_plugins.archives.stock import patch_archival

    patch_archival(module)


def _report_workers_errors(module: ModuleType) -> None:
    from qa_plugins.commands.workers import patch_train_worker

    patch_train_worker(module)


_PATCHES: dict[str, list[Callable[[ModuleType], None]]] = {
    "commands": [_add_commands],
    "commands.train": [stock.record_provenance, _report_workers_errors],
    "common.from_params": [
        repairs.accept_new_unions,
        registry.patch_from_params,
        config_errors.patch_from_params,
    ],
    "common.logging": [stock.allow_quiet_console],
    "common.params": [
        configs.extend_jsonnet,
        config_errors.patch_params,
        stock.write_config_atomically,
    ],
    "common.registrable": [registry.patch_registrable],
    "common.util": [stock.follow_random_seed],
    "confidence_checks.normalization_bias_verification": [stock.excuse_our_layer_norms],
    "data.vocabulary": [stock.write_vocabulary_atomically],
    "models.archival": [_check_archives],
    "training.learning_rate_schedulers.pytorch_lr_schedulers": [repairs.mend_plateau_scheduler],
    "training.moving_average": [repairs.mend_moving_average],
}


def patch(module: ModuleType) -> None:
    for each in _PATCHES.get(module.__name__.removeprefix("allennlp."), ()):
        each(module)
