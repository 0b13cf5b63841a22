import os
import shutil
import tempfile

import pytest

# Before torch loads. Two workers share the machine, and nothing may be fetched or left behind.
_cache = tempfile.TemporaryDirectory()
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "QA_PRECISION": "fp32",
    "NVIDIA_TF32_OVERRIDE": "0",
    "QA_CACHE": _cache.name,
    "CACHED_PATH_CACHE_ROOT": _cache.name,
    "TOKENIZERS_PARALLELISM": "false",
}
for _name in ("QA_TRAIN", "QA_DEV", "QA_VECTORS", "QA_TEACHER", "QA_ENCODER", "QA_PIPELINE"):
    os.environ.pop(_name, None)

from hypothesis import settings  # noqa: E402

import qa_plugins  # noqa: E402
from tests import helpers, tiny  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """Vectors, a spaCy pipeline and transformers, all tiny and all built here."""
    return tiny.build_all(tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, sources):
    """The run folder of a small BiDAF that has learnt the sample."""
    folder = tmp_path_factory.mktemp("trained")
    config = helpers.small_config(folder, "bidaf", sources, helpers.LEARNS)
    helpers.allennlp("train", config, "-s", folder / "run")
    return folder / "run"


@pytest.fixture(scope="session")
def archive(trained):
    return trained / "model.tar.gz"


@pytest.fixture(scope="session")
def reader(archive):
    return qa_plugins.load(archive)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=quiet)


@pytest.fixture
def page(browser):
    """A phone-sized page that fails its test on a script error, or a request to anywhere else."""
    page, problems = browser.new_page(viewport={"width": 380, "height": 700}), []
    local = ("http://127.0.0.1:", "file:", "data:")
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith(local) or problems.append(request.url)
    )
    yield page
    page.close()
    assert problems == []
