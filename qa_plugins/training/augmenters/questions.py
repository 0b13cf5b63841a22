"""English questions, reworded by rule as people type them."""

import random
import re
from dataclasses import replace
from pathlib import Path

from overrides import override

from qa_plugins.datasets.examples import Example
from qa_plugins.training.augmenters.base import Augmenter

_FILLER = re.compile(
    "an?|the|is|are|was|were|be|been|do|does|did|ha(s|ve|d)|what|which|of|that|there|it"
)
_FEWEST_KEYWORDS = 2
_OPENING = re.compile(r"^[^,]+, (?=(?:wh|how\b))", re.I)
_QUALIFIER = re.compile(
    r" (?:in|on|at|for|during|after|before|when|while|since|because|according|as|that|due) "
)
_NAME = r"(?:the )?[A-Z][\w-]+(?: (?:of )?[A-Z][\w-]+)*"
_UNNAMED = {
    re.compile(rf" {_NAME}'s "): " their ",
    re.compile(rf" (did|do|can|will|would) {_NAME}(?= [a-z]|\?)"): r" \1 they",
    re.compile(rf" (?:of|in|for|at) {_NAME}(?= [a-z]|\?)"): "",
}
_FEWEST_VAGUE_WORDS = 4
_SYNONYMS = Path(__file__).parents[2] / "sample" / "synonyms.txt"


@Augmenter.register("qa_lower_case")
class LowerCase(Augmenter):
    """`When did it open?` becomes `when did it open`."""

    @override
    def vary(self, example: Example, generator: random.Random) -> Example:
        return replace(example, question=_typed(example.question))


@Augmenter.register("qa_keywords")
class Keywords(Augmenter):
    """`What is the height of the tower?` becomes `height tower`."""

    @override
    def vary(self, example: Example, generator: random.Random) -> Example:
        words = [word for word in _typed(example.question).split() if not _FILLER.fullmatch(word)]
        if len(words) < _FEWEST_KEYWORDS:
            return example
        return replace(example, question=" ".join(words))


@Augmenter.register("qa_vague")
class Vague(Augmenter):
    """`In 1990, what did Acme sell at the fair?` becomes `What did they sell?`.

    People leave out what their document makes obvious. An unanswerable question is left alone,
    since the detail that it would lose may be the one that the passage lacks.
    """

    @override
    def vary(self, example: Example, generator: random.Random) -> Example:
        if not example.answers:
            return example
        question = _OPENING.sub("", example.question)
        heads = [question[: cut.start()] for cut in _QUALIFIER.finditer(question)]
        if heads := [head for head in heads if len(head.split()) >= _FEWEST_VAGUE_WORDS]:
            question = generator.choice(heads) + "?"
        for name, without in _UNNAMED.items():
            question = name.sub(without, question, count=1)
        return replace(example, question=question[:1].upper() + question[1:])


@Augmenter.register("qa_synonyms")
class Synonyms(Augmenter):
    """Swaps words for others on their line of `path`, where commas part them."""

    def __init__(self, share: float = 1.0, path: str | None = None) -> None:
        super().__init__(share)
        lines = Path(path or _SYNONYMS).read_text("utf-8").lower().splitlines()
        groups = [re.split(r"\s*,\s*", line.strip()) for line in lines if not line.startswith(";")]
        self._others = {word: [w for w in group if w != word] for group in groups for word in group}
        words = sorted(filter(self._others.get, self._others), key=len, reverse=True)
        self._known = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b", re.I)

    @override
    def vary(self, example: Example, generator: random.Random) -> Example:
        def other(match: re.Match[str]) -> str:
            return generator.choice(self._others.get(match[0].lower()) or [match[0]])

        return replace(example, question=self._known.sub(other, example.question))


def _typed(question: str) -> str:
    return question.lower().rstrip("?. ").strip() or question
