"""Small PDF and Word files."""

import io

import docx


def pdf(*pages, trailer="", rotate=0):
    """A page is a list of (x, y, text) with perhaps a size and "bold", or None for a picture."""
    fonts = [f"<</Type/Font/Subtype/Type1/BaseFont/Helvetica{each}>>" for each in ("", "-Bold")]
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects += fonts
    for page in pages:
        content = "\n".join(_drawn(rotate, *line) for line in page) if page else "9 9 99 99 re f"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 800 800]/Contents {len(objects) + 2} 0 R"
            f"/Rotate {rotate}/Resources<</Font<</plain 3 0 R/bold 4 0 R>>>>>>",
            f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        ]
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, start=1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    end = (
        f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    )
    return (text + table + end).encode()


def _drawn(rotate, x, y, text, size=10, font="plain"):
    matrix = f"0 1 -1 0 {800 - y} {x}" if rotate else f"1 0 0 1 {x} {y}"
    return f"BT /{font} {size} Tf {matrix} Tm ({text}) Tj ET"


def lines(*texts, x=72, top=700):
    return [(x, top - 12 * number, text) for number, text in enumerate(texts)]


def cells(rows, top=700):
    return [
        (72 + 120 * column, top - 16 * number, text)
        for number, row in enumerate(rows)
        for column, text in enumerate(row)
        if text
    ]


def encrypted_pdf():
    key = "ab" * 32
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/O<{key}>/U<{key}>/P -4>>/ID[<{key}><{key}>]"
    return pdf(lines("A secret."), trailer=lock)


def word(*parts, edit=None):
    """A part is a paragraph, a heading that starts with #, or a table's rows."""
    document = docx.Document()
    for part in parts:
        if isinstance(part, list):
            table = document.add_table(len(part), len(part[0]))
            for row, texts in zip(table.rows, part, strict=True):
                for cell, text in zip(row.cells, texts, strict=True):
                    cell.text = text
        elif part.startswith("#"):
            document.add_heading(part.lstrip("# "), part.count("#"))
        else:
            document.add_paragraph(part)
    if edit:
        edit(document)
    document.save(stream := io.BytesIO())
    return stream.getvalue()
