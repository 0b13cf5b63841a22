"""Files named by URL: fetched once, and again only when the server says that they have changed."""

import filecmp
import json
import re
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from qa_plugins.cache import cache_folder, digest
from qa_plugins.errors import InputError, require
from qa_plugins.writing import replacing

# What to set in place of each download that the experiments default to.
_VARIABLES = {"train-v": "QA_TRAIN", "dev-v": "QA_DEV", "glove.": "QA_VECTORS"}
_TIMEOUT_SECONDS = 10
_PAUSES = (0.2, 0.6, 2.0)  # between tries that bring nothing
_PATIENCE_SECONDS = 15  # after so long without a byte, no new try begins
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_LARGE_BYTES = 50 * 2**20
_large_and_checked: set[Path] = set()  # a server that gives no version would send these again


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def local_path(location: str) -> Path:
    if is_url(location):
        return _download(location)
    path = Path(location).expanduser()
    if not path.exists():
        raise InputError(f"{location}: no such file")
    return path


def _home(url: str) -> Path:
    """Ends in the URL's own file name, whose suffix says how it is packed."""
    name = re.sub(r"[^\w.-]", "_", re.split("[?#]", url)[0].rpartition("/")[2], flags=re.A)
    return cache_folder() / "downloads" / digest(url).hex() / (name[-100:].strip(".") or "file")


def downloaded(url: str) -> Path | None:
    """The copy on this machine, if we or `allennlp cached-path` have made one."""
    if _home(url).exists():
        return _home(url)
    if find_spec("cached_path") is None:
        return None
    from cached_path import find_latest_cached

    return find_latest_cached(url)


def _download(url: str) -> Path:
    if (path := _home(url)) in _large_and_checked and path.exists():
        return path
    require("requests")
    import requests

    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        _refresh(url, path)
    except requests.RequestException as error:
        cause = error if isinstance(error, requests.HTTPError) else type(error).__name__
        if (copy := downloaded(url)) is None:
            names = [name for start, name in _VARIABLES.items() if path.name.startswith(start)]
            advice = f"Set {names[0]} to" if names else "Name"
            raise InputError(
                f"could not download {url} ({cause}). {advice} a local copy."
            ) from error
        print(f"could not check {url} ({cause}), so its last copy is used", file=sys.stderr)
        path = copy
    if path.stat().st_size >= _LARGE_BYTES:
        _large_and_checked.add(path)
    return path


def _version(response: Any) -> dict[str, str]:
    """The headers that ask whether this response is out of date."""
    headers = response.headers
    if "ETag" in headers:
        return {"If-None-Match": headers["ETag"]}
    # A file that was written in this very second may change again under the same date.
    if headers.get("Last-Modified") not in (None, headers.get("Date")):
        return {"If-Modified-Since": headers["Last-Modified"]}
    return {}


class _Unchanged(Exception):
    pass


def _refresh(url: str, path: Path) -> None:
    record, known = path.with_name(".version"), dict[str, str]()
    with suppress(OSError, ValueError):
        known = json.loads(record.read_bytes()) if path.exists() else {}
    with suppress(_Unchanged):
        with replacing(path) as draft, draft.open("wb") as stream:
            # With a copy to fall back on, one try is enough.
            version = _fetch(url, stream, known, () if path.exists() else _PAUSES)
            stream.flush()
            if version == known and path.exists() and filecmp.cmp(draft, path, shallow=False):
                raise _Unchanged
        with replacing(record) as draft:
            draft.write_text(json.dumps(version))


def _fetch(
    url: str, stream: BinaryIO, known: dict[str, str], pauses: tuple[float, ...]
) -> dict[str, str]:
    """Tries again after a passing fault, from where it stopped if the server allows."""
    import requests

    from qa_plugins.progress import progress

    version: dict[str, str] = {}
    furthest, left, since = 0, list(pauses), time.monotonic()
    while True:
        headers = {"Accept-Encoding": "identity"} | known
        if stream.tell() and version:
            headers |= {"Range": f"bytes={stream.tell()}-", "If-Range": max(version.values())}
        try:
            with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
                reply.raise_for_status()
                if known and (reply.status_code == 304 or _version(reply) == known):
                    raise _Unchanged
                if reply.status_code != 206:
                    stream.truncate(stream.seek(0))
                    version = _version(reply)
                with progress(None, "downloading", "B", unit_scale=True) as bar:
                    for block in reply.iter_content(2**16):
                        bar.update(stream.write(block))
                return version
        except requests.RequestException as error:
            if stream.tell() > furthest:
                furthest, left, since = stream.tell(), list(_PAUSES), time.monotonic()
            status = getattr(error.response, "status_code", None)
            lasting = status not in (None, *_PASSING_STATUSES) or isinstance(error, ValueError)
            if lasting or not left or time.monotonic() - since > _PATIENCE_SECONDS:
                raise
            time.sleep(left.pop(0))
