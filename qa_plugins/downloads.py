"""Files named by URL: fetched once, and from then on read without the network."""

from pathlib import Path

from qa_plugins.errors import InputError

# What to set in place of each download that the experiments default to.
_VARIABLES = {"train-v": "QA_TRAIN", "dev-v": "QA_DEV", "glove.": "QA_VECTORS"}
_TIMEOUT_SECONDS = 5


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def local_path(location: str) -> Path:
    if is_url(location):
        return _download(location)
    path = Path(location).expanduser()
    if not path.exists():
        raise InputError(f"{location}: no such file")
    return path


def downloaded(url: str) -> Path | None:
    from cached_path import find_latest_cached

    return find_latest_cached(url)


def _download(url: str) -> Path:
    import cached_path
    import requests

    if cached := downloaded(url):
        return cached
    try:
        # cached_path has no timeout and retries for minutes, so ask once, briefly, first.
        requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS).raise_for_status()
        return cached_path.cached_path(url)
    except OSError as error:
        name = url.rpartition("/")[2]
        variables = [variable for start, variable in _VARIABLES.items() if name.startswith(start)]
        advice = f"Set {variables[0]} to" if variables else "Name"
        cause = error if isinstance(error, requests.HTTPError) else type(error).__name__
        raise InputError(f"could not download {url} ({cause}). {advice} a local copy.") from error
