"""What a run folder is, and which of the files in one are the run's own."""

import json
import re
from pathlib import Path

PROVENANCE = "provenance.json"
_TRAINED = r"model\.tar\.gz|(checkpoint|model_state|training_state)_e\d+_b\d+(_w\d+)?\.th"
_OWN = re.compile(
    rf"{_TRAINED}|(initial|best)\.th|(config|meta|provenance|metrics(_epoch_\d+|_s1)?)\.json"
    r"|out(_worker\d+)?\.log|vocabulary|assets|log/(train|validation)|\..+\.draft"
)


def is_run(folder: Path) -> bool:
    """AllenNLP's `train` writes these two files first. An unpacked archive has them too."""
    try:
        config, meta = (json.loads((folder / f"{n}.json").read_bytes()) for n in ("config", "meta"))
        trained = {"model", "trainer"} <= config.keys() and meta.keys() == {"version"}
    except (OSError, ValueError, AttributeError):
        return False
    return trained and not (folder / "weights.th").exists()


def run_files(folder: Path) -> list[Path]:
    """Files and whole folders. The two that make it a run come last."""
    found = (*folder.glob("*"), *folder.glob("log/*"))
    own = (path for path in found if _OWN.fullmatch(path.relative_to(folder).as_posix()))
    return sorted(own, key=lambda path: path.name in ("config.json", "meta.json"))


def has_trained_weights(folder: Path) -> bool:
    return any(re.fullmatch(_TRAINED, path.name) for path in folder.glob("*"))


def has_finished(folder: Path) -> bool:
    return all((folder / name).exists() for name in ("metrics.json", "model.tar.gz"))
