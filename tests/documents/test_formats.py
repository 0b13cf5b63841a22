import gzip
import io
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from qa_plugins.documents import extraction
from qa_plugins.documents.extraction import extract, read_blocks
from qa_plugins.documents.formats import text as plain_text
from qa_plugins.documents.formats import word as word_format
from qa_plugins.errors import InputError
from tests.documents.making import cells, encrypted_pdf, lines, pdf, word

TABLE = [["City", "Staff", "Head"], ["Oslo", "12", "Bo"], ["Rome", "", "Ada"]]
ROWS = ["City: Oslo; Staff: 12; Head: Bo", "City: Rome; Head: Ada"]


def paragraphs(name, data):
    data = data.encode() if isinstance(data, str) else data
    return "".join(piece.text for piece in extract(name, data)).split("\n\n")


def headings(name, data):
    found = read_blocks(name, io.BytesIO(data))
    return [block.text for block in found if block.level is not None]


def html_table(rows):
    body = "".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in rows)
    return f"<table>{body}</table>"


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.md", lambda: "City|Staff|Head\n-|-|-\nOslo|12|Bo\n|Rome||Ada|"),
        ("a.html", lambda: html_table(TABLE)),
        ("a.docx", lambda: word(TABLE)),
        ("a.pdf", lambda: pdf(cells(TABLE))),
        ("turned.pdf", lambda: pdf(cells(TABLE), rotate=90)),
        ("two-pages.pdf", lambda: pdf(cells(TABLE[:2]), cells(TABLE[2:]))),
    ],
)
def test_a_row_keeps_its_header(name, make):
    assert paragraphs(name, make()) == ROWS


def test_a_pdf_table_that_is_drawn_by_columns_is_read_by_rows():
    rows = [["Code", "City", "Staff"], *([f"K{n}", f"Town{n}", str(n)] for n in range(12))]
    assert paragraphs("a.pdf", pdf(sorted(cells(rows), key=lambda cell: cell[0]))) == [
        f"Code: K{n}; City: Town{n}; Staff: {n}" for n in range(12)
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Tenant", "Bo"], ["City", "Oslo"]], ["Tenant: Bo", "City: Oslo"]),
        ([["Plan", "Price"], ["Basic", "$10"]], ["Plan: Basic; Price: $10"]),
        ([["Rent", "$900"], ["Deposit", "$1,800"]], ["Rent: $900", "Deposit: $1,800"]),
        ([["", "2023", "2024"], ["Sales", "5", "7"]], ["Sales; 2023: 5; 2024: 7"]),
    ],
)
def test_an_unmarked_first_row_is_a_header_only_if_it_looks_like_one(rows, expected):
    assert paragraphs("a.html", html_table(rows)) == paragraphs("a.docx", word(rows)) == expected


def test_merged_cells_belong_to_each_row_and_column():
    page = """<table><tr><th rowspan=2>Site<th colspan=2>Staff<tr><th>Day<th>Night
    <tr><td rowspan=2>Oslo<td>5<td>2<tr><td>6<td>3</table>"""
    assert paragraphs("a.html", page) == [
        "Site: Oslo; Staff Day: 5; Staff Night: 2",
        "Site: Oslo; Staff Day: 6; Staff Night: 3",
    ]


def test_html_is_read_as_it_is_shown():
    page = """<html><head><title>Rules</title><style>p {}</style><script>x = 1</script></head>
    <nav>Home</nav><ul><li><a href="#leave">Leave</a></ul><h1>Leave<a href="#leave">#</a></h1>
    <p>Ask <a href="https://hr.example/form">the <b>off</b>ice</a> &amp;
    wait<!-- no --> 10<sup>2</sup> days.<br>Or not.<span hidden>Never.</span>
    <div style="display: none">Unseen</div><ol start=3><li>Sign<li><p>Send</ol>"""
    assert paragraphs("a.html", page) == [
        *("Rules", "Leave", "Ask the office & wait 10^2 days.\nOr not.", "3. Sign", "4. Send")
    ]


def test_markdown_loses_its_markup_and_keeps_its_code():
    text = """---
title: Set-up
draft: true
---
Run **`make`**, see [the guide](https://a.example/guide)
or <https://b.example/x_y>. ![chart](c.png)<script>alert(1)</script>

---
Kept: yes

---
```
# not a heading
```"""
    assert paragraphs("a.md", text) == [
        *("Set-up", "Run make, see the guide or https://b.example/x_y.", "Kept: yes"),
        "# not a heading",
    ]
    assert headings("a.md", text.encode()) == ["Set-up"]


def test_a_placeholder_in_markdown_is_not_a_tag():
    text = "Run show <object> or <title>.<br>Then <b>wait</b>.\n\nIt ends."
    assert paragraphs("a.md", text) == ["Run show <object> or <title>.\nThen wait.", "It ends."]


def test_wrapped_lines_are_joined_but_not_lists_or_labels():
    wrapped = [
        "The depth of each well in the field was mea-",
        "sured by the well-known firm from the",
    ]
    wrapped += ["north, which is a much older and more well-", "known one than COVID-", "19."]
    joined = (
        "The depth of each well in the field was measured by the well-known firm from the north, "
        "which is a much older and more well-known one than COVID-19."
    )
    assert paragraphs("a.txt", "\r\n".join(wrapped)) == [joined]
    assert paragraphs("a.txt", " \n".join(wrapped).replace("firm", "\x1b[1mfirm")) == [joined]
    assert paragraphs("a.pdf", pdf(lines(*wrapped))) == [joined]
    kept = "Subject: the depth of each well here\nAuthor: Bo Berg and all of his firm\n- one"
    assert paragraphs("a.txt", kept) == [kept]


def test_headings_are_found_in_each_format():
    text = b"Lease\n=====\nIt is made today.\n\n2.1 Notice\n\nA month.\n\nRENT\n\n3. Pay it now."
    assert headings("a.txt", text) == ["Lease", "2.1 Notice", "RENT"]
    assert headings("a.docx", word("# Lease", "It is made.", "## Notice")) == ["Lease", "Notice"]
    page = [
        (72, 740, "Lease", 18),
        *lines("It is made today by both."),
        (72, 650, "Rent", 10, "bold"),
    ]
    assert headings("a.pdf", pdf(page)) == ["Lease", "Rent"]


def test_a_sentence_runs_over_columns_and_pages_without_their_margins():
    bodies = [
        lines("The tenant must give", "the owner a")
        + lines("written notice", "of at least", x=400),
        lines("ninety days."),
        lines("Rent is due monthly."),
    ]
    pages = [
        [(72, 770, "Acme lease"), *body, (300, 30, str(number))]
        for number, body in enumerate(bodies, start=1)
    ]
    assert extract("a.pdf", pdf(*pages)) == [
        ("Acme lease\n\nThe tenant must give the owner a written notice of at least ", 1),
        ("ninety days.\n\n", 2),
        ("Rent is due monthly.", 3),
    ]


def test_a_number_that_counts_up_is_not_always_a_page_number():
    pages = [[(72, 770, f"Invoice {number}"), *lines(f"Pay {number}9.")] for number in (7, 8, 9)]
    assert paragraphs("a.pdf", pdf(*pages))[::2] == ["Invoice 7", "Invoice 8", "Invoice 9"]


def test_pages_of_one_line_keep_it():
    assert extract("a.pdf", pdf(*[lines("Bo won.")] * 3))[2] == ("Bo won.", 3)


def test_word_is_read_with_changes_accepted():
    def edit(document):
        for tag, inner, text in (("del", "delText", "30 days"), ("ins", "t", "60 days")):
            change = f"<w:{tag} {nsdecls('w')}><w:r><w:{inner}>{text}</w:{inner}></w:r></w:{tag}>"
            document.paragraphs[0]._p.append(parse_xml(change))
        document.paragraphs[0].add_run(" in secret").font.hidden = True
        document.sections[0].footer.paragraphs[0].text = "Acme Ltd"

    assert paragraphs("a.docx", word("Notice is ", edit=edit)) == ["Notice is 60 days", "Acme Ltd"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.HTML", "README"])
def test_unicode_is_read(name, encoding):
    data = "Zo\u00eb paid \u20ac5 \ufffd".encode(encoding)
    assert paragraphs(name, data) == ["Zo\u00eb paid \u20ac5 \ufffd"]
    assert paragraphs(name + ".gz", gzip.compress(data)) == paragraphs(name, data)


def test_html_may_declare_another_encoding():
    page = '<meta charset="windows-1252"><p>Zo\u00eb paid \u20ac5'
    assert paragraphs("a.html", page.encode("cp1252")) == ["Zo\u00eb paid \u20ac5"]


def test_long_text_is_the_same_in_pieces(monkeypatch):
    text = "".join(f"Fact {number} is here.\n\n" for number in range(300))
    whole = paragraphs("a.txt", text)
    monkeypatch.setattr(plain_text, "_PIECE", 100)
    assert paragraphs("a.txt", text) == whole


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", encrypted_pdf, "encrypted"),
        ("a.pdf", lambda: pdf(None, None), "scanned"),
        ("a.pdf", lambda: pdf(lines("Cut."))[:60], "damaged"),
        ("a.docx", lambda: word("Cut.")[:900], "damaged"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
        ("a.txt", lambda: b"{\\rtf1 Bo won.}", "not text, Markdown"),
        ("a.xlsx", lambda: word("A zip."), "not text, Markdown"),
        ("a.txt", lambda: "Zo\u00eb won.".encode("cp1252"), "not UTF-8"),
        ("a.md", lambda: b"words\0\1\2", "not text"),
        ("a.txt", lambda: b"", "empty"),
        ("a.html", lambda: b"<script>x</script>", "no text"),
        ("a.html", lambda: b"<div>" * 5000 + b"Lost.", "damaged"),
        ("a.txt.gz", lambda: gzip.compress(b"Cut short.")[:-9], "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, make, cause):
    with pytest.raises(InputError, match=f"{name} cannot be read: .*{cause}"):
        extract(name, make())


def test_limits_hold_for_what_a_file_unpacks_to(monkeypatch):
    monkeypatch.setitem(extraction.MAX_MEGABYTES, "html", 1)
    monkeypatch.setattr(extraction, "MAX_GZIP_MEGABYTES", 1)
    monkeypatch.setattr(word_format, "MAX_XML", 10**6)
    big = b" " * 2 * 10**6
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", big)
    for name, data in (
        ("a.html", big),
        ("a.gz", gzip.compress(big)),
        ("a.docx", packed.getvalue()),
    ):
        with pytest.raises(InputError, match="over 1 MB"):
            extract(name, data)


def test_a_document_cannot_bring_in_another_file(tmp_path):
    (tmp_path / "other").write_text("private")
    entity = f'<!DOCTYPE html [<!ENTITY x SYSTEM "{(tmp_path / "other").as_uri()}">]>'
    page = f'{entity}<p>Open &x;</p><iframe src="{tmp_path}/other"></iframe>'
    assert "private" not in " ".join(paragraphs("a.xhtml", page))


@pytest.mark.parametrize("name", ["a.pdf", "a.docx"])
def test_damage_anywhere_is_read_past_or_named(name):
    whole, generator = (pdf(cells(TABLE)) if name == "a.pdf" else word(TABLE)), random.Random(0)
    refused = 0
    for _ in range(40):
        place = generator.randrange(len(whole))
        try:
            assert extract(name, whole[:place] + generator.randbytes(30) + whole[place + 30 :])
        except InputError:
            refused += 1
    assert refused


def test_threads_may_read_pdfs_at_once():
    files = [pdf(*(lines(f"File {n}, page {page}.", "More.") for page in "abc")) for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(extract, ["a.pdf"] * len(files), files))
    assert together == [extract("a.pdf", each) for each in files]
