from functools import cache

import pytest

from qa_plugins.backends.pytorch import torch_reader
from tests.helpers import build


@pytest.fixture(scope="session")
def untrained(tmp_path_factory, sources):
    """Gives a small reader of an experiment, which is built once."""

    @cache
    def reader(experiment):
        trainer = build(tmp_path_factory.mktemp(experiment), experiment, sources)
        return torch_reader(trainer.model, trainer.data_loader.reader)

    return reader
