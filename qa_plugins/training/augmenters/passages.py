"""Prose, cut short or laid out by rule as manuals are."""

import random
import re
from dataclasses import replace

from overrides import override

from qa_plugins.datasets.alignment import locate
from qa_plugins.datasets.examples import Example, Gold
from qa_plugins.training.augmenters.base import Augmenter

Place = tuple[int, int]
Edit = tuple[int, int, str]  # these characters become this text

_SENTENCE_GAP = re.compile(r"(?<=[a-z0-9)]{2})\. (?=[A-Z])")
_NAME = re.compile(r"(?<= )[A-Z][a-z]{3,}(?: [A-Z][a-z]+)*\b")
_LINE = re.compile(r"(.{60,}?) ")
_MARKUP = (("**", "**"), ("`", "`"), ("[", "](https://example.com/page)"), ("_", "_"))


class PassageAugmenter(Augmenter):
    """Edits the passage around its answers, and moves their offsets to match."""

    def edits(self, text: str, answers: list[Place], generator: random.Random) -> list[Edit]:
        """In order, and apart. Any that touches an answer is skipped."""
        raise NotImplementedError

    @override
    def vary(self, example: Example, generator: random.Random) -> Example:
        places = [locate([gold], example.contexts) for gold in example.answers or ()]
        if len(example.contexts) > 1 or None in places:
            return example
        (text,) = example.contexts
        spans = [(place.start, place.end) for place in places if place]
        edits = [
            (start, end, new)
            for start, end, new in self.edits(text, spans, generator)
            if not any(start < last and first < end for first, last in spans)
        ]
        golds = [
            Gold(text[first:last], first + sum(len(n) - (e - s) for s, e, n in edits if e <= first))
            for first, last in spans
        ]
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        answers = None if example.answers is None else tuple(golds)
        return replace(example, contexts=(text,), answers=answers)


@Augmenter.register("qa_layout")
class Layout(PassageAugmenter):
    """Sentences become list items or sections, names get markup, or lines are wrapped."""

    @override
    def edits(self, text: str, answers: list[Place], generator: random.Random) -> list[Edit]:
        return generator.choice([_items, _sections, _markup, _wrapped])(text, generator)


@Augmenter.register("qa_excerpt")
class Excerpt(PassageAugmenter):
    """Keeps a few sentences around the answer. A page of a document rarely names its subject."""

    @override
    def edits(self, text: str, answers: list[Place], generator: random.Random) -> list[Edit]:
        anywhere = generator.randint(0, len(text))
        first = min((start for start, _ in answers), default=anywhere)
        last = max((end for _, end in answers), default=anywhere)
        gaps = list(_SENTENCE_GAP.finditer(text))
        starts = [0, *(gap.end() for gap in gaps if gap.end() <= first)]
        ends = [*(gap.start() + 1 for gap in gaps if gap.start() + 1 >= last), len(text)]
        start, end = generator.choice(starts[-2:]), generator.choice(ends[:3])
        return [(0, start, ""), (end, len(text), "")]


def _items(text: str, generator: random.Random) -> list[Edit]:
    form = generator.choice(["\n- ", ".\n- ", "\n* ", "\n\u2022 ", ".\n{}. "])
    gaps = enumerate(_SENTENCE_GAP.finditer(text), 1)
    return [(*gap.span(), form.format(number)) for number, gap in gaps]


def _sections(text: str, generator: random.Random) -> list[Edit]:
    form = generator.choice(["## {}\n\n", "{}\n\n", "{}\n-----\n"])
    titles = ["Overview", "Details", "Notes", "Background", "More information", "Summary"]
    gaps = [gap.span() for gap in _SENTENCE_GAP.finditer(text) if generator.random() < 0.4]
    return [
        (start, end, ".\n\n" * bool(start) + form.format(generator.choice(titles)))
        for start, end in [(0, 0), *gaps]
    ]


def _markup(text: str, generator: random.Random) -> list[Edit]:
    names = [name for name in _NAME.finditer(text) if generator.random() < 0.3]
    return [(*name.span(), name[0].join(generator.choice(_MARKUP))) for name in names]


def _wrapped(text: str, generator: random.Random) -> list[Edit]:
    margin = generator.choice(["\n", "\n    ", "\n> ", "\n# "])
    return [(line.end(1), line.end(), margin) for line in _LINE.finditer(text)]
