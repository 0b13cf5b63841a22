"""An answer from documents, as `qa ask` prints it."""

from qa_plugins.answering.answers import Answer, Candidate, Excerpt
from qa_plugins.documents.passages import sentences
from qa_plugins.documents.printing import printable
from qa_plugins.documents.terms import question_terms, terms

_AROUND = 200  # the most characters shown on either side of an answer
_EXCERPT = 320


def shown(question: str, answer: Answer, bold: bool) -> str:
    others = list(answer.candidates or ())
    if answer.answer:
        lines = [
            printable(answer.answer),
            "",
            *_cited(answer, "confidence", answer.confidence, bold),
        ]
        others, heading = others[1:], "Other answers:"
    else:
        lines, heading = ["No answer found. The nearest passages:"], "Unlikely answers:"
        for excerpt in answer.nearest or ():
            lines += ["", f"  {_closest(question, excerpt.context)}", *_place(excerpt)]
    lines += ["", heading] * bool(others)
    for other in others:
        lines += ["", *_cited(other, "probability", other.probability, bold)]
    return "\n".join(lines) + "\n"


def _cited(found: Answer | Candidate, measure: str, value: float, bold: bool) -> list[str]:
    text, start, end = found.context or "", found.start or 0, found.end or 0
    spans = [span for span in sentences(text) if span[0] < end and span[1] > start]
    before, after = text[spans[0][0] : start], text[end : spans[-1][1]]
    if len(before) > _AROUND:
        before = "... " + before[-_AROUND:].split(" ", 1)[-1]
    marked = ("\x1b[1m{}\x1b[0m" if bold else "[{}]").format(printable(found.answer))
    sentence = printable(before).lstrip() + marked + printable(_shortened(after, _AROUND)).rstrip()
    percent = "under 1%" if value < 0.01 else "over 99%" if value > 0.99 else f"{value:.0%}"
    return [f"  {sentence}", *_place(found, f" ({measure} {percent})")]


def _place(found: Answer | Candidate | Excerpt, note: str = "") -> list[str]:
    page = f", page {found.page}" if found.page else ""
    stale = "  This file has changed or gone since it was indexed. Run qa index again."
    return [f"  {printable(found.source or '')}{page}{note}", *[stale] * bool(found.stale)]


def _closest(question: str, text: str) -> str:
    """From the sentence that has most of the question's words, or from the top if all fits."""
    wanted = set(question_terms(question))
    start, _ = max(sentences(text), key=lambda span: len(wanted & set(terms(text[slice(*span)]))))
    start = 0 if len(text) <= _EXCERPT else start
    excerpt = _shortened(text[start:], _EXCERPT).strip().replace("\n\n", " | ")
    return "... " * bool(start) + printable(excerpt)


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + " ..."
