"""How likely each window of a long document is to be the one that a question is about.

A reader is trained on passages that are on topic, so among a thousand windows that are not, some
span always looks good. This prior, from the words that question and window share, is added to
each window's scores. It is zero for a question with one window.
"""

from collections.abc import Sequence

import numpy as np

from qa_plugins.data.text import Memo, Segment

_STEM_LENGTH = 5
_RECALL = 0.6  # the chance that a question's word is in the window that it is about
_BACKGROUND_WINDOWS = 10  # smooths word frequencies, so that a short document has a flat prior

_STEMS: Memo[str, str] = Memo(lambda word: word.lower()[:_STEM_LENGTH])


def log_priors(question: Segment, passages: Sequence[Segment]) -> list[float]:
    if len(passages) == 1:
        return [0.0]
    terms = sorted({_STEMS[word] for word in question.words if word[:1].isalnum()})
    present = np.zeros((len(passages), len(terms)), bool)
    for row, passage in zip(present, passages, strict=True):
        stems = set(map(_STEMS.__getitem__, passage.real_words))
        row[:] = [term in stems for term in terms]
    frequency = (present.sum(0) + _BACKGROUND_WINDOWS / 2) / (len(passages) + _BACKGROUND_WINDOWS)
    fit = present @ np.log1p(_RECALL / (1 - _RECALL) / frequency)
    return (fit - fit.max()).tolist()
