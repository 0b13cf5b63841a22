"""Says which files could not be read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from qa_plugins.documents.extraction import UNKNOWN, suffix
from qa_plugins.documents.printing import printable
from qa_plugins.documents.walking import Skipped
from qa_plugins.errors import InputError

_UNKNOWN_NAMED = 5


def described(skipped: Iterable[Skipped]) -> Iterator[str]:
    """A line for each file, but only a few for all of a folder's pictures."""
    unknown = defaultdict(list)
    for source, cause in skipped:
        if cause == UNKNOWN:
            unknown[suffix(source)].append(source)
        else:
            yield printable(f"{source}: {cause}")
    for ending, sources in unknown.items():
        yield from (f"{printable(source)}: {UNKNOWN}" for source in sources[:_UNKNOWN_NAMED])
        if more := sources[_UNKNOWN_NAMED:]:
            yield f"{len(more):,} more {printable(ending) or 'such'} files"


def nothing_to_read(paths: Sequence[str], skipped: Iterable[Skipped]) -> InputError:
    where = ", ".join(map(printable, paths[:3])) + ", ..." * (len(paths) > 3)
    return InputError("\n".join([f"no document could be read in {where}", *described(skipped)]))
