"""The import hook. It runs in every Python process, and does nothing until AllenNLP is imported."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec


class AllenNlpFinder:
    @staticmethod
    def find_spec(
        name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        if name.partition(".")[0] not in ("allennlp", "allennlp_models"):
            return None
        from qa_plugins.compat.loader import find_adapted
        from qa_plugins.integration import patch

        return find_adapted(name, path, AllenNlpFinder, patch)


def install() -> None:
    if AllenNlpFinder not in sys.meta_path:
        sys.meta_path.insert(0, AllenNlpFinder)
