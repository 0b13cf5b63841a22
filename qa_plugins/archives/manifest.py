"""What an export says of itself, so that a reader can be built without AllenNLP."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from qa_plugins.archives.layout import MANIFEST

WINDOW = "dataset_reader.window"


class Manifest(NamedTuple):
    calibration: list[float]  # `Calibration.flat`
    answer_length: list[Any]  # `AnswerLength`
    splitter: dict[str, Any]  # a `type`, and the arguments of its class
    featurizers: dict[str, dict[str, Any]]  # the same, by the indexer's name
    vocabulary: dict[str, list[str]]  # by namespace
    # What can change without a new graph, under the keys of the config: how passages are cut
    # into windows, and the numbers that the graph takes as inputs.
    settings: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls(**json.loads((folder / MANIFEST).read_bytes()))

    def overridden(self, overrides: str | dict[str, Any]) -> "Manifest | None":
        """None if the overrides are more than plain JSON that changes `settings`."""
        try:
            changes = json.loads(overrides or "{}") if isinstance(overrides, str) else overrides
        except ValueError:
            return None
        if not isinstance(changes, dict):
            return None
        for key, value in changes.items():
            kinds = (int, float) if isinstance(self.settings.get(key), float) else (int,)
            if key not in self.settings or type(value) not in kinds or not value >= 0:
                return None
        settings = self.settings | changes
        longer = settings[WINDOW] > self.settings[WINDOW]  # than the graph was checked on
        return None if longer else self._replace(settings=settings)

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(json.dumps(self._asdict()))
