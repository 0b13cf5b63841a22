import bz2
import functools
import gzip
import http.server
import io
import lzma
import sys
import threading
import zipfile
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest

from qa_plugins import InputError
from qa_plugins.datasets.reading import read_examples, read_rows
from tests.datasets.test_reading import CLEAN, CONTEXT, HUGGING_FACE, LAYOUTS, essence, rows

OFFICE = "http://schemas.openxmlformats.org"


def cell(place, value):
    if isinstance(value, str):
        kind, body = ("e", "<v>#N/A</v>") if value == "#N/A" else ("str", f"<v>{escape(value)}</v>")
        return f'<c r="{place}" t="{kind}">{body}</c>'
    return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'


def workbook(path, *sheets, merged="", extra=""):
    """The least that an .xlsx file holds."""
    numbers = range(1, len(sheets) + 1)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("[Content_Types].xml", "<Types/>")
        listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        file.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{OFFICE}/officeDocument/2006/relationships">'
            f"<sheets>{listed}</sheets></workbook>",
        )
        kind = f"{OFFICE}/officeDocument/2006/relationships"
        link = '<Relationship Id="r{0}" Type="{1}/{2}" Target="{3}"/>'.format
        root = link(0, kind, "officeDocument", "xl/workbook.xml")
        file.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        links = "".join(link(n, kind, "worksheet", f"worksheets/{n}.xml") for n in numbers)
        file.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for number, sheet in zip(numbers, sheets, strict=True):
            data = "".join(
                f'<row r="{r}">{"".join(map(cell, (f"{c}{r}" for c in "ABCDE"), row))}</row>'
                for r, row in enumerate(sheet, start=1)
            )
            merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
            file.writestr(
                f"xl/worksheets/{number}.xml",
                f"<worksheet><sheetData>{data}{extra}</sheetData>{merges}</worksheet>",
            )
    return path


HEADER = ["ID", "Question", "Context", "Answer"]
WON, LOST = [1, "Who won?", CONTEXT, "Bo"], [2, "Who lost?", CONTEXT]


def test_a_workbook_gives_the_same_examples(tmp_path):
    notes, titled = [["Read me"]], [["My questions"], [], HEADER, WON]
    assert essence(workbook(tmp_path / "a.xlsx", notes, titled, [HEADER, LOST])) == CLEAN
    merged = workbook(tmp_path / "b.xlsx", [HEADER, WON, LOST[:2]], merged="C2:C3")
    assert essence(merged) == CLEAN


def test_a_workbooks_numbers_and_errors(tmp_path):
    sheet = [HEADER, [1, "When?", "In 1931.", 1931], [2, "How much?", "Just 2.50.", 2.5]]
    examples = read_examples(str(workbook(tmp_path / "a.xlsx", sheet)))
    assert [each.answers[0].text for each in examples] == ["1931", "2.50"]
    with pytest.raises(InputError, match="sheet S1, row 4: 'answer' holds the error #N/A"):
        read_examples(str(workbook(tmp_path / "a.xlsx", [*sheet, [3, "Q?", "C.", "#N/A"]])))
    with pytest.raises(InputError, match="no sheet has the columns"):
        read_examples(str(workbook(tmp_path / "a.xlsx", [["name"]])))


@pytest.mark.parametrize(
    "table", [HUGGING_FACE, rows({"Answer": "Bo"}, {"Answer": None}, context=CONTEXT)]
)
def test_parquet_gives_the_same_examples(tmp_path, monkeypatch, table):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), tmp_path / "data")
    assert essence(tmp_path / "data") == CLEAN
    piped = io.BufferedReader(io.BytesIO(gzip.compress((tmp_path / "data").read_bytes())))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert essence("-") == CLEAN
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ModuleNotFoundError, match="needs pyarrow, which the light install"):
        list(read_rows(str(tmp_path / "data")))


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr("folder/", "")
        file.writestr("folder/data.jsonl", content)
    return stream.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_a_packed_file_is_read_whatever_its_name(tmp_path, pack):
    packed = pack(LAYOUTS["hugging face"].encode())
    (tmp_path / "download").write_bytes(packed)
    assert essence(tmp_path / "download") == CLEAN
    (tmp_path / "download").write_bytes(packed[:100] + bytes(20) + packed[120:])
    with pytest.raises(InputError, match="download is damaged"):
        essence(tmp_path / "download")


def test_a_url_may_have_a_query(tmp_path):
    (tmp_path / "x.jsonl.gz").write_bytes(gzip.compress(LAYOUTS["hugging face"].encode()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/x.jsonl.gz?download=true"
            assert essence(url) == CLEAN
        finally:
            server.shutdown()
