"""What every augmenter is."""

import random

from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError

from qa_plugins.datasets.examples import Example


class Augmenter(Registrable):
    """Varies `share` of the examples, and leaves what the right answer is alone."""

    def __init__(self, share: float = 1.0) -> None:
        if not 0 <= share <= 1:
            raise ConfigurationError(f"an augmenter's share ({share}) must be from 0 to 1")
        self.share = share

    def __call__(self, example: Example, generator: random.Random) -> Example:
        return self.vary(example, generator) if generator.random() < self.share else example

    def vary(self, example: Example, generator: random.Random) -> Example:
        """A new example, or the same one if there is nothing to change."""
        raise NotImplementedError
