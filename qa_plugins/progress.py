"""Progress bars, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any


class _Lines:
    """Writes each refresh of a bar as a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


class Bar:
    """Counts in `n`, and loads tqdm, which is slow to import, only when it is due to show."""

    def __init__(self, items: Iterable[Any] | None, shown: bool, options: dict[str, Any]) -> None:
        self.n: float = options.get("initial", 0)
        self._items, self._shown, self._options = items, shown, options
        self._started = time.time()
        self._drawn: Any = None

    def update(self, done: float = 1) -> None:
        self.n += done
        if self._drawn is None:
            if not self._shown or time.time() - self._started < self._options["delay"]:
                return
            from tqdm import tqdm

            self._drawn = tqdm(leave=False, smoothing=0.05, **self._options)
            self._drawn.start_t = self._drawn.last_print_t = self._started
        self._drawn.update(self.n - self._drawn.n)

    def note(self, text: str) -> None:
        if self._drawn is not None:
            self._drawn.set_postfix_str(text, refresh=False)

    def __iter__(self) -> Iterator[Any]:
        with self:
            for item in () if self._items is None else self._items:
                yield item
                self.update()

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *error: object) -> None:
        if self._drawn is not None:
            self._drawn.close()


def progress(
    items: Iterable[Any] | None, name: str, unit: str, shown: bool = True, **options: Any
) -> Bar:
    """A bar on a terminal, and in a log a line every half minute. Short jobs show nothing."""
    allennlp_logging = sys.modules.get("allennlp.common.logging")
    if sys.stderr.isatty() and not getattr(allennlp_logging, "FILE_FRIENDLY_LOGGING", False):
        options |= {"delay": 0.5, "dynamic_ncols": True}
    else:
        options |= {"delay": 10, "mininterval": 30, "maxinterval": 60, "file": _Lines()}
    with suppress(TypeError):  # a loader may not know its length
        options.setdefault("total", len(items))  # type: ignore[arg-type]
    return Bar(items, shown, options | {"desc": name, "unit": unit})
