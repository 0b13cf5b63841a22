"""One training set from several files, each with its weight, negatives and augmenters."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError
from overrides import override

from qa_plugins.datasets.examples import Example
from qa_plugins.training.augmenters.base import Augmenter
from qa_plugins.training.negatives import NegativeMiner, negatives_lacking
from qa_plugins.training.templates import Templates

Read = Callable[[str | None], list[Example]]  # a file's examples; None is the loader's own file

_EVERYDAY = Path(__file__).parents[1] / "sample" / "everyday.txt"


class Source(Registrable):
    """A file in a loader's `mix`. Without a `path`, it is the loader's own file.

    At `weight` 0.1 a tenth of its questions are drawn, and at 2 each comes twice. Unanswerable
    ones can have a weight of their own. `negatives` are mined for each answerable one drawn.
    Answers of fewer than `min_answer_words` are left out.
    """

    default_implementation = "qa_file"

    def __init__(
        self,
        path: str | None = None,
        weight: float = 1.0,
        unanswerable_weight: float | None = None,
        negatives: float = 0.0,
        augmenters: list[Augmenter] | None = None,
        min_answer_words: int = 0,
    ) -> None:
        self.path, self._weight, self._negatives = path, weight, negatives
        self._unanswerable_weight = weight if unanswerable_weight is None else unanswerable_weight
        self._augmenters, self._min_words = augmenters or [], min_answer_words
        if min(weight, self._unanswerable_weight, negatives) < 0:
            raise ConfigurationError("a source's weights and negatives must be at least 0")

    def examples(self, read: Read, generator: random.Random) -> list[Example]:
        return read(self.path)

    def draw(self, read: Read, generator: random.Random) -> list[Example]:
        examples = [
            each
            for each in self.examples(read, generator)
            if not each.answers or len(each.answers[0].text.split()) >= self._min_words
        ]
        unanswerable = [each for each in examples if each.answers == ()]
        drawn = _sample([each for each in examples if each.answers != ()], self._weight, generator)
        drawn += _sample(unanswerable, self._unanswerable_weight, generator)
        if self._negatives:
            miner = NegativeMiner(examples)
            asked = _sample([each for each in drawn if each.answers], self._negatives, generator)
            drawn += filter(None, [miner.negative(each, generator) for each in asked])
        for augmenter in self._augmenters:
            drawn = [augmenter(each, generator) for each in drawn]
        return drawn


Source.register("qa_file")(Source)


@Source.register("qa_templates")
class TemplateSource(Source):
    """`count` questions made from the templates in `path`, or else from the package's own."""

    def __init__(self, count: int, unanswerable_share: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._count, self._unanswerable_share = count, unanswerable_share

    @override
    def examples(self, read: Read, generator: random.Random) -> list[Example]:
        templates = Templates(self.path or str(_EVERYDAY))
        return [
            templates.example(generator.random() >= self._unanswerable_share, generator)
            for _ in range(self._count)
        ]


def mixed(sources: Sequence[Source], read: Read, seed: int) -> list[Example]:
    """Each source draws on its own, so changing one leaves the others' examples as they were."""
    return [
        example
        for number, source in enumerate(sources)
        for example in source.draw(read, random.Random(f"{seed} {number}"))
    ]


def with_negatives(examples: list[Example]) -> list[Example]:
    """These, and as many mined negatives as they lack."""
    return mixed([Source(negatives=negatives_lacking(examples))], lambda _: examples, seed=0)


def _sample(examples: Sequence[Example], weight: float, generator: random.Random) -> list[Example]:
    """In the file's order, so that a passage's questions are tokenised together."""
    copies, rest = divmod(round(weight * len(examples)), len(examples) or 1)
    extra = set(generator.sample(range(len(examples)), rest))
    return [replace(e) for i, e in enumerate(examples) for _ in range(copies + (i in extra))]
