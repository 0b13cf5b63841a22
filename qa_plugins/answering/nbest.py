"""One question's best answers, over all its windows and passages."""

import math
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qa_plugins.answering.calibration import CalibrationFeatures
from qa_plugins.answering.spans import CharSpan, WindowSpans
from qa_plugins.datasets.examples import Example

_RIVALRY = 2.0  # copies of an answer vote for it only if they score within this of the best
_MARGIN = 20  # characters
_ARTICLES = ("the ", "a ", "an ")


class Entry(NamedTuple):
    place: CharSpan
    share: float  # of the probability of all answers


class NBest(NamedTuple):
    """Answers that differ and do not overlap, best first.

    Odds are taken within a window, so they compare across windows and passages. A span that two
    windows see counts once, and the same words in several places count as one answer.
    """

    example: Example
    entries: tuple[Entry, ...]
    score: float  # the first one's log-odds against no answer

    @classmethod
    def of(cls, windows: Sequence[WindowSpans], top_k: int = 1) -> "NBest":
        example = windows[0].window.example
        # In the order of the text, so that ties do not follow the order of the batches.
        order = sorted(windows, key=lambda w: (w.window.context_index, w.window.passage.start))
        ballots = _once_each([_Ballot.of(each) for each in order if each.scores])
        if not ballots:
            return cls(example, (), -math.inf)
        winner = _winner(ballots)
        agreeing = [b for b in ballots if b.name == winner.name]
        # Windows that agree are as sure as the surest of them, and cast no suspicion on each other.
        others = len(windows) - len(agreeing)
        score = (
            max(ballot.score for ballot in agreeing)
            + max(ballot.log_prior for ballot in agreeing)
            - windows[0].window.suspicion * math.log1p(others)
        )
        log_total = _log_sum([ballot.log_mass for ballot in ballots])
        support = math.exp(_log_sum([ballot.log_mass for ballot in agreeing]) - log_total)
        own = max(ballot.shares[winner.name][0] for ballot in agreeing)
        best = Entry(winner.place, min(support * own, 1.0))
        rivals = _rivals(ballots, log_total, winner.name, best) if top_k > 1 else []
        return cls(example, (best, *rivals[: top_k - 1]), score)

    @property
    def features(self) -> CalibrationFeatures:
        share = self.entries[0].share if self.entries else 1.0
        return CalibrationFeatures(self.score, math.log(max(share, 1e-300)))

    def text(self, place: CharSpan) -> str:
        return self.example.contexts[place.context_index][place.start : place.end]

    @property
    def best_text(self) -> str:
        return self.text(self.entries[0].place) if self.entries else ""


class _Ballot(NamedTuple):
    """What one window says. An answer's name is its words."""

    name: str
    place: CharSpan
    score: float
    log_prior: float
    log_mass: float  # of all its spans, with the prior
    shares: dict[str, tuple[float, CharSpan]]  # by name, with the likeliest place
    at_cut: bool  # the window hides what is beside its answer

    @classmethod
    def of(cls, found: WindowSpans) -> "_Ballot":
        window, shares = found.window, dict[str, tuple[float, CharSpan]]()
        context = window.example.contexts[window.context_index]
        for place, score in found.scores.items():
            name = _name(context[place.start : place.end])
            share, likeliest = shares.get(name, (0.0, place))
            shares[name] = share + math.exp(score - found.log_total), likeliest
        name, (_, place) = next(iter(shares.items()))
        log_mass = found.log_total + window.log_prior
        passage, (first, last) = window.passage, window.characters(1, len(window.passage) - 1)
        at_cut = (passage.start > 0 and place.start - first < _MARGIN) or (
            passage.stop < len(passage.text) and last - place.end < _MARGIN
        )
        return cls(name, place, found.scores[place], window.log_prior, log_mass, shares, at_cut)

    @property
    def vote(self) -> float:
        return self.score + self.log_prior


def _name(answer: str) -> str:
    name = " ".join(answer.casefold().split()).rstrip(".,;")
    return name.partition(" ")[2] if name.startswith(_ARTICLES) else name


def _once_each(ballots: Sequence[_Ballot]) -> list[_Ballot]:
    """Of windows that answer from the same place, the best. A close cut counts against one."""
    by_place: dict[CharSpan, _Ballot] = {}
    for ballot in sorted(ballots, key=lambda each: _RIVALRY * each.at_cut - each.vote):
        by_place.setdefault(ballot.place, ballot)
    return [by_place[place] for place in _apart(by_place)]


def _winner(ballots: Sequence[_Ballot]) -> _Ballot:
    ranked = sorted(ballots, key=lambda ballot: -ballot.vote)
    close = [ballot for ballot in ranked if ballot.vote >= ranked[0].vote - _RIVALRY]
    totals: dict[str, float] = defaultdict(float)
    for ballot in close:
        totals[ballot.name] += math.exp(ballot.vote - ranked[0].vote)
    return max(close, key=lambda ballot: totals[ballot.name])


def _rivals(ballots: Sequence[_Ballot], log_total: float, name: str, best: Entry) -> list[Entry]:
    shares: dict[str, float] = defaultdict(float)
    likeliest: dict[str, Entry] = {}
    for ballot in ballots:
        weight = math.exp(ballot.log_mass - log_total)
        for each, (share, place) in ballot.shares.items():
            shares[each] += weight * share
            if each not in likeliest or weight * share > likeliest[each].share:
                likeliest[each] = Entry(place, weight * share)
    # The best answer may have been given more than its part, and all must still sum to 1 at most.
    scale = min((1 - best.share) / max(1 - shares.pop(name), 1e-300), 1.0)
    ranked = {
        likeliest[each].place: min(shares[each] * scale, best.share)
        for each in sorted(shares, key=lambda each: -shares[each])
        if not all(unicodedata.category(character)[0] in "PZ" for character in each)
    }
    return [Entry(place, ranked[place]) for place in _apart([best.place, *ranked])[1:]]


def _apart(places: Iterable[CharSpan]) -> list[CharSpan]:
    """Those that overlap no earlier one that was kept."""
    kept: list[CharSpan] = []
    in_order: list[CharSpan] = []
    for place in places:
        at = bisect(in_order, place)
        if not any(place.overlaps(other) for other in in_order[max(at - 1, 0) : at + 1]):
            kept.append(place)
            in_order.insert(at, place)
    return kept


def _log_sum(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))
