"""The slot where passage and question meet."""

from allennlp.common import Registrable
from torch import nn

from qa_plugins.modules.pair import Pair


class Interaction(nn.Module, Registrable):
    """Built with `input_dim`, the width of both sides of the pair that it gets."""

    def get_output_dim(self) -> int:
        """The width of the passage that it returns."""
        raise NotImplementedError

    def get_question_dim(self) -> int:
        """The width of the question that it returns."""
        raise NotImplementedError

    def forward(self, pair: Pair) -> Pair:
        """Both sides keep their lengths and masks."""
        raise NotImplementedError
