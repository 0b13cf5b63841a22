import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from qa_plugins import Documents, InputError
from qa_plugins.documents import indexing
from qa_plugins.documents.index import FORMAT, Index
from qa_plugins.documents.terms import terms
from qa_plugins.documents.walking import MARKER
from tests.documents.making import encrypted_pdf, lines, pdf
from tests.helpers import qa

KEPT = Path(__file__).with_name(f"index-format-{FORMAT}")
KILLED = """
import os, signal, sys
from qa_plugins.commands.qa import main
from qa_plugins.documents.index import Changes
Changes.add_file = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "docs", lease="The rent is 900 euros.", pets="Cats are welcome.")


def write(folder, **texts):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)
    return folder


def best(question, *paths):
    return Documents.open(*paths).search(question)[0]


def everything(*paths):
    return sorted(hit.passage.text for hit in Documents.open(*paths).search("?"))


def test_files_that_cannot_be_read_are_named_and_the_rest_are_searched(folder):
    (folder / "locked.pdf").write_bytes(encrypted_pdf())
    (folder / "mixed.pdf").write_bytes(pdf(lines("Dogs bark."), None))
    (folder / "late.txt").write_bytes((b"Half of it. " * 80 + b"\n\n") * 1200 + b"\xe9 ")
    for number in range(8):
        (folder / f"{number}.png").write_bytes(b"\x89PNG")
    os.mkfifo(folder / "pipe.txt")
    said = []
    documents = Documents.open("docs", warn=said.append)
    assert documents.sources == ("docs/lease.txt", "docs/mixed.pdf", "docs/pets.txt")
    assert len(documents.skipped) == 12 and said[-1] == "3 more .png files"
    for line, start in zip(
        said,
        [
            "late.txt: it is not UTF-8",
            "locked.pdf: it is encrypted",
            "mixed.pdf: page 2 is a picture",
            "pipe.txt: it is not a regular",
        ],
        strict=False,
    ):
        assert line.startswith(f"docs/{start}")
    assert len(documents.search("half of it")) == 3


def test_hidden_folders_are_skipped_and_links_neither_loop_nor_lead_out(folder, tmp_path):
    write(folder / ".git", config="Hidden.")
    write(tmp_path / "private", keys="Secret.")
    for name, target in {"a": ".", "b": "b", "c.txt": "pets.txt", "out": "../private"}.items():
        (folder / name).symlink_to(target)
    documents = Documents.open("docs", "docs/pets.txt")
    assert documents.sources == ("docs/lease.txt", "docs/pets.txt")
    assert [each.source for each in documents.skipped] == ["docs/b", "docs/out"]
    assert everything("docs/out", "docs/.git") == ["Hidden.", "Secret."]


def test_a_name_of_any_bytes_can_be_indexed(folder):
    name = os.fsdecode(b"docs/caf\xe9.txt")
    Path(name).write_text("Coffee is free.")
    qa("index", "docs", "--output", "index")
    assert best("coffee", "index").source == name


@pytest.mark.parametrize(
    ("question", "source"),
    [
        ("what is Acme's notice period", "Acme_2024.txt"),
        ("notice periods at zenith?", "zenith.txt"),
        ("who gets a vacaton", "leave.txt"),
        ("where is the cafe office", "site.txt"),
        ("max pool size", "api.txt"),
        ("who runs IT", "staff.txt"),
        ("\u9996\u90fd\u662f\u54ea\u91cc", "china.txt"),
        ('vacation AND (kind:"file" OR [* TO *] \ud83d', "leave.txt"),
    ],
)
def test_the_search_takes_questions_as_they_are_typed(folder, question, source):
    write(
        folder,
        Acme_2024="The notice period is a month.",
        zenith="The notice period is a year.",
        leave="All get a long vacation.",
        site="The Cafe\u0301 has an o\ufb03ce.",
        api="Set maxPoolSize to 4.",
        staff="Bo runs IT.",
        sport="Ada runs, runs, runs.",
        china="\u4e2d\u56fd\u7684\u9996\u90fd\u662f\u5317\u4eac",
    )
    assert best(question, "docs").source == f"docs/{source}"


def test_indexes_and_files_rank_as_one_collection(folder, tmp_path):
    write(tmp_path / "more", fees="Late rent costs 20 euros.", copy="Cats are welcome.")
    qa("index", "docs", "--output", "index")
    mixed, plain = (Documents.open(each, "more").search("late rent") for each in ("index", "docs"))
    assert mixed == plain and len(plain) == 3


def test_only_what_changed_is_read_again(folder, monkeypatch, capsys):
    write(folder, old="Parking is free.", keys="Keys cost 5 euros.")
    qa("index", "docs", "--output", "docs/index")
    write(folder, lease="The rent is 950 euros.", new="Bins go out on Monday.")
    (folder / "old.txt").unlink()
    (folder / "keys.txt").write_bytes(b"\xff\xff now damaged")
    (folder / "pets.txt").touch()
    read, original = [], indexing.read_blocks
    monkeypatch.setattr(indexing, "read_blocks", lambda *a: read.append(a[0]) or original(*a))
    qa("index", "docs", "--output", "docs/index")
    assert [Path(each).stem for each in read] == ["keys", "lease", "new"]
    assert "3 passages. Files: 1 new, 1 changed, 1 unchanged, 2 removed" in capsys.readouterr().out
    assert everything("docs/index") == everything("docs")
    assert Documents.open("docs/index").skipped == Documents.open("docs").skipped


def test_a_changed_file_is_known_by_its_content(folder):
    qa("index", "docs", "--output", "index")
    documents, before = Documents.open("index"), (folder / "lease.txt").stat()
    write(folder, lease="The rent is 950 euros.", pets="Cats are welcome.")
    os.utime(folder / "lease.txt", ns=(before.st_atime_ns, before.st_mtime_ns + 1))
    assert [hit.stale for hit in documents.search("rent")] == [True, False]
    (folder / "pets.txt").unlink()
    assert documents.search("cats")[0].stale


def test_a_source_leads_to_its_file_from_anywhere(folder, tmp_path, monkeypatch):
    qa("index", "docs", "--output", "index")
    monkeypatch.chdir(folder)
    assert best("rent", "../index").source == str(folder / "lease.txt")
    (tmp_path / "moved").mkdir()
    for name in ("docs", "index"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    monkeypatch.chdir(tmp_path)
    hit = best("rent", "moved/index")
    assert (hit.source, hit.stale) == ("moved/docs/lease.txt", False)


def test_a_kill_leaves_the_last_whole_index(folder):
    def killed():
        command = [sys.executable, "-c", KILLED, "index", "docs", "--output", "index"]
        assert subprocess.run(command).returncode == -signal.SIGKILL

    killed()
    with pytest.raises(InputError, match="qa index"):
        Documents.open("index")
    qa("index", "docs", "--output", "index")
    before = everything("index")
    write(folder, lease="The rent is 950 euros.")
    killed()
    assert everything("index") == before
    qa("index", "docs", "--output", "index")
    assert "950" in best("rent", "index").passage.text


def test_one_command_writes_at_a_time_while_others_read():
    qa("index", "docs", "--output", "index")
    with Index("index", create=True).changing():
        with pytest.raises(SystemExit, match="another qa index"):
            qa("index", "docs", "--output", "index")
        assert len(everything("index")) == 2


def test_a_read_only_index_is_not_written_to(monkeypatch):
    qa("index", "docs", "--output", "index")
    for lock in Path("index").glob("*.lock"):
        lock.unlink()
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert len(everything("index")) == 2 and not list(Path("index").glob("*.lock"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("docs --output docs", "not an index, and is not empty"),
        ("docs --output docs/pets.txt", "is a file"),
        ("docs missing --output index", "no file or folder 'missing'"),
        ("empty --output index", "no document could be read in empty"),
        ("index --output other", "is an index"),
    ],
)
def test_a_mistake_changes_nothing(folder, arguments, message):
    qa("index", "docs", "--output", "index")
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match=message):
        qa("index", *arguments.split())
    assert len(everything("index")) == len(list(folder.iterdir())) == 2


def test_an_index_is_private_and_says_what_is_wrong_with_it():
    qa("index", "docs", "--output", "index")
    assert Path("index").stat().st_mode & 0o077 == 0
    for store in Path("index").glob("*.store"):
        store.write_bytes(store.read_bytes()[:20])
    with pytest.raises(InputError, match="damaged"):
        Documents.open("index")
    Path("index", MARKER).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(SystemExit, match=f"has format {FORMAT + 1}"):
        qa("index", "docs", "--output", "index")


def test_an_index_that_was_written_earlier_still_opens():
    """If this fails, raise FORMAT, and keep an index of the new format."""
    shutil.copytree(KEPT, "index")
    hit = best("how long are notices", "index")
    assert (hit.source, hit.stale) == ("/contracts/lease.pdf", True)
    assert hit.passage == ("Notice\n\nIt is ninety days.", 8, ((0, 1), (8, 2)), False)
    assert terms("The tenants' caf\u00e9s o\ufb03ce maxSize v2.5 \u5317\u4eac") == [
        *("tenant", "cafe", "offic", "maxsiz", "max", "size", "v2", "5", "\u5317", "\u4eac")
    ]
    qa("index", "docs", "--output", "index")
    assert everything("index") == everything("docs")
