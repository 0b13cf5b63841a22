"""How likely each window of a long document is to be the one that a question is about.

A reader is trained on passages that are on topic, so among a thousand windows that are not, some
span always looks good. This prior, from the words that question and window share, is added to
each window's scores. It is zero for a question with one window.
"""

from collections.abc import Sequence

import numpy as np

from qa_plugins.answering.text import Memo, Segment

_STEM_LENGTH = 5
# Both were chosen on the development articles, read whole and hidden among 2,000 paragraphs.
_WEIGHT = 0.2  # of a shared word's inverse frequency, beside the reader's log-odds
_ON_TOPIC = 0.7  # the share of the question that a window must hold to escape all suspicion
_ASKING = frozenset({"who", "whom", "whose", "what", "which", "when", "where", "why", "how"})

_STEMS: Memo[str, str] = Memo(lambda word: word.lower()[:_STEM_LENGTH])


def log_priors(question: Segment, passages: Sequence[Segment]) -> tuple[list[float], float]:
    """Each window's prior beside the likeliest, and a suspicion from 0 to 1 that all are off topic.

    At 1, no window stands out, and each has one chance in N of being the one.
    """
    if len(passages) == 1:
        return [0.0], 0.0
    terms = sorted({_STEMS[word] for word in question.words if word[:1].isalnum()})
    present = np.zeros((len(passages), len(terms)), bool)
    for row, passage in zip(present, passages, strict=True):
        stems = set(map(_STEMS.__getitem__, passage.real_words))
        row[:] = [term in stems for term in terms]
    rarity = np.log((len(passages) + 2) / (present.sum(0) + 1))
    fit = present @ rarity
    share = fit.max() / rarity.sum() if terms else 0.0
    # In a question as short as "Who won?", the word that asks would be half of what is missing.
    topic = [column for column, term in enumerate(terms) if term not in _ASKING]
    if topic and present[:, topic].all(1).any():
        share = 1.0
    return (_WEIGHT * (fit - fit.max())).tolist(), float(max(0.0, 1 - share / _ON_TOPIC))
