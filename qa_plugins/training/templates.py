"""Labelled questions about short documents, which are put together from a file of templates."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qa_plugins.datasets.examples import Example, Gold
from qa_plugins.errors import InputError

_OPEN, _CLOSE = "\x02", "\x03"  # around the answer, while a document is being laid out
_CHOICE = re.compile(r"\{([^{}]*)\}")
_MARKED = re.compile(r"(Yes\. |No\. )?(.*)\[(.+)\](.*)")
_MOST_NESTED = 10
_LAYOUTS = ("prose", "prose", "paragraphs", "headings", "bullets", "faq", "faq", "fields")
_HEADINGS = ("## {}\n\n", "{}\n", "**{}**\n", "{}. ", "{}: ")
_ASKED = ("{}\n\n", "{}\n", "Q: {}\nA: ", "### {}\n\n", "**{}** ")
_BULLETS = ("- ", "- ", "* ", "\u2022 ", "{}. ", "({}) ")


class Fact(NamedTuple):
    heading: str
    statements: list[str]
    questions: list[str]  # the first is written out in full, as an FAQ would have it


class Topic(NamedTuple):
    titles: list[str]
    rows: list[str]  # if there are any, it is a table whose columns are the facts
    facts: list[Fact]


class Templates:
    """A question is unanswerable when its fact is left out of a document on the same topic."""

    def __init__(self, path: str) -> None:
        self._path, self._slots, self._topics = path, dict[str, list[str]](), list[Topic]()
        for number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
            if line.strip() and not line.startswith(";") and not self._parse(line):
                raise InputError(f"{path}, line {number}: this is not a slot, a topic or a fact")
        if not self._topics or any(len(topic.facts) < 2 for topic in self._topics):
            raise InputError(f"{path}: there must be a topic, and each needs two facts")

    def _parse(self, line: str) -> bool:
        fields = [field.split(" ~ ") for field in line.removeprefix("= ").split(" | ")]
        if slot := re.fullmatch(r"\{(\w+)\} = (.+)", line):
            self._slots[slot[1]] = slot[2].split(" ~ ")
        elif line.startswith("= "):
            self._topics.append(Topic(fields[0], fields[1] if fields[1:] else [], []))
            return len(fields) == 1 or len(fields[1]) > 1
        elif len(fields) == 3 and self._topics:
            self._topics[-1].facts.append(Fact(fields[0][0], *fields[1:]))
            return bool(self._topics[-1].rows) or all(map(_MARKED.fullmatch, fields[1]))
        else:
            return False
        return True

    def example(self, answerable: bool, generator: random.Random) -> Example:
        sizes = [len(topic.facts) * (2 if topic.rows else 1) for topic in self._topics]
        (topic,) = generator.choices(self._topics, sizes)
        asked, *others = generator.sample(topic.facts, min(len(topic.facts), 7))
        shown = [asked] * answerable + others[: generator.randint(not answerable, len(others))]
        generator.shuffle(shown)
        question = generator.choice(asked.questions)
        if topic.rows:
            rows = generator.sample(topic.rows, generator.randint(2, min(len(topic.rows), 5)))
            rows = [self._filled(row, generator) for row in rows]
            row = generator.choice(rows)
            text = self._table(rows, shown, (row, asked), generator)
            question = question.replace("<row>", row)
        else:
            text = self._document(shown, asked, generator)
        if generator.random() < 0.4:
            text = generator.choice(_HEADINGS[:3]).format(generator.choice(topic.titles)) + text
        start, end = text.find(_OPEN), text.find(_CLOSE)
        golds = (Gold(text[start + 1 : end], start),) if answerable else ()
        context = text.replace(_OPEN, "").replace(_CLOSE, "")
        return Example(question, (context,), golds, place=self._path)

    def _filled(self, template: str, generator: random.Random) -> str:
        def chosen(match: re.Match[str]) -> str:
            return generator.choice(self._slots.get(match[1]) or match[1].split(","))

        for _ in range(_MOST_NESTED):
            template = _CHOICE.sub(chosen, template)
        return re.sub("#", lambda _: str(generator.randint(1, 9)), template)

    def _document(self, facts: Sequence[Fact], asked: Fact, generator: random.Random) -> str:
        layout, bullet = generator.choice(_LAYOUTS), generator.choice(_BULLETS)
        heading, query = generator.choice(_HEADINGS), generator.choice(_ASKED)
        parts = []
        for number, fact in enumerate(facts, 1):
            template = generator.choice(fact.statements)
            verdict, before, answer, after = _MARKED.findall(self._filled(template, generator))[0]
            is_value = re.search(r"\[\{\w+\}\]", template)
            if before.endswith(": ") and "; " in answer:
                before, answer, after = _list(before, answer.split("; "), generator)
            if layout == "faq" and verdict:
                before, answer, after = "", verdict[:-2], f". {before}{answer}{after}"
            elif layout == "fields" and is_value:
                before, after = f"{fact.heading}: ", ""
            lead = {
                "faq": query.format(fact.questions[0]),
                "headings": heading.format(fact.heading),
                "bullets": bullet.format(number),
            }.get(layout, "")
            parts.append(lead + before + _marked(answer, fact is asked) + after)
        gap = {"prose": " ", "bullets": "\n", "fields": "\n"}.get(layout, "\n\n")
        return "".join(part + ("\n\n" if "\n" in part else gap) for part in parts).rstrip()

    def _table(
        self, rows: list[str], facts: list[Fact], asked: tuple[str, Fact], generator: random.Random
    ) -> str:
        def cell(row: str, fact: Fact) -> str:
            value = self._filled(generator.choice(fact.statements), generator)
            return _marked(value, (row, fact) == asked)

        lines = [["", *(fact.heading for fact in facts)]]
        lines += [[row, *(cell(row, fact) for fact in facts)] for row in rows]
        if generator.random() < 0.5:
            return "\n".join(map(generator.choice([" | ", " | ", "\t"]).join, lines))
        lines.insert(1, ["---"] * len(lines[0]))
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _marked(answer: str, wanted: bool) -> str:
    return f"{_OPEN}{answer}{_CLOSE}" if wanted else answer


def _list(lead: str, items: list[str], generator: random.Random) -> tuple[str, str, str]:
    """What comes before the items, the items, and what comes after."""
    if generator.random() < 0.25:
        return lead, f"{', '.join(items[:-1])} and {items[-1]}", "."
    bullet = generator.choice(_BULLETS)
    lines = "\n".join(bullet.format(number) + item for number, item in enumerate(items, 1))
    first = bullet.format(1)
    return f"{lead.rstrip()}\n{first}", lines.removeprefix(first), ""
