"""The results that users get, and the rule that chooses between answering and abstaining."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from qa_plugins.answering.calibration import Calibration, CalibrationFeatures
from qa_plugins.answering.nbest import NBest
from qa_plugins.datasets.examples import Id

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Candidate:
    answer: str
    start: int
    end: int
    probability: float
    context_index: int | None = None  # None unless the question came with `contexts`


@dataclass(frozen=True, slots=True)
class Answer:
    """`context[start:end] == answer`. With no answer, it is "" and both offsets are None."""

    id: Id
    answer: str
    start: int | None
    end: int | None
    confidence: float
    no_answer_probability: float
    context_index: int | None = None
    candidates: tuple[Candidate, ...] | None = None  # None unless `top_k` was given
    listed_contexts: bool = False

    def to_json(self) -> dict[str, Any]:
        row = asdict(self)
        listed, candidates = row.pop("listed_contexts"), row.pop("candidates")
        if candidates is not None:
            row["candidates"] = list(candidates)
        if not listed:
            for part in (row, *(candidates or ())):
                del part["context_index"]
        return row


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands in the place of a row that could not be answered."""

    id: Id
    error: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def answers(features: CalibrationFeatures, calibration: Calibration, threshold: float) -> bool:
    doubt = calibration.no_answer_probability(features.score)
    return features.score > -math.inf and doubt <= threshold


def decide(
    nbest: NBest, calibration: Calibration, threshold: float, with_candidates: bool
) -> Answer:
    example, features = nbest.example, nbest.features
    doubt = calibration.no_answer_probability(features.score)
    candidates = tuple(
        Candidate(
            nbest.text(place),
            place.start,
            place.end,
            (1 - doubt) * share,
            place.context_index if example.listed_contexts else None,
        )
        for place, share in nbest.entries
    )
    best = candidates[0] if answers(features, calibration, threshold) else None
    return Answer(
        id=example.id,
        answer=best.answer if best else "",
        start=best.start if best else None,
        end=best.end if best else None,
        confidence=calibration.confidence(features, best is not None),
        no_answer_probability=doubt,
        context_index=best.context_index if best else None,
        candidates=candidates if with_candidates else None,
        listed_contexts=example.listed_contexts,
    )
