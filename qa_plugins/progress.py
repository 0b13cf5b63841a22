"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Lines:
    """Writes each refresh of a bar as a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress(
    items: Iterable[Any] | None, name: str, unit: str, shown: bool = True, **options: Any
) -> Any:
    """A bar on a terminal, and in a log a line every half minute. Short jobs show nothing."""
    allennlp_logging = sys.modules.get("allennlp.common.logging")
    if sys.stderr.isatty() and not getattr(allennlp_logging, "FILE_FRIENDLY_LOGGING", False):
        options |= {"delay": 0.5, "dynamic_ncols": True}
    else:
        options |= {"delay": 10, "mininterval": 30, "maxinterval": 60, "file": _Lines()}
    return tqdm(items, name, unit=unit, leave=False, disable=not shown, smoothing=0.05, **options)
