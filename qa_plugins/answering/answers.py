"""The results that users get, and the rule that chooses between answering and abstaining."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from qa_plugins.answering.calibration import Calibration, CalibrationFeatures
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.retrieval import Retrieved
from qa_plugins.answering.spans import CharSpan
from qa_plugins.datasets.examples import Example, Id
from qa_plugins.documents.passages import Hit

DEFAULT_THRESHOLD = 0.5
_NEAREST = 3
_CITATION = ("source", "page", "context", "stale")


@dataclass(frozen=True, slots=True)
class Candidate:
    """The fields after `probability` are as in Answer."""

    answer: str
    start: int
    end: int
    probability: float
    context_index: int | None = None
    source: str | None = None
    page: int | None = None
    context: str | None = None
    stale: bool | None = None


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A passage of a document."""

    source: str
    page: int | None
    context: str
    stale: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """`context[start:end] == answer`. With no answer, it is "" and both offsets are None."""

    id: Id
    answer: str
    start: int | None
    end: int | None
    confidence: float
    no_answer_probability: float
    context_index: int | None = None  # None unless the question came with `contexts`
    source: str | None = None  # the document's file, or the `source` of that one of `contexts`
    page: int | None = None  # in a PDF, from 1
    context: str | None = None  # the document's passage
    stale: bool | None = None  # whether the file has changed or gone since it was read
    nearest: tuple[Excerpt, ...] | None = None  # when documents gave no answer
    candidates: tuple[Candidate, ...] | None = None  # None unless `top_k` was given
    place_keys: tuple[str, ...] = field(default=(), repr=False, metadata={"json": False})

    def to_json(self) -> dict[str, Any]:
        """Of the keys that say where an answer is, it has those that suit the question."""
        row = asdict(self)
        unused = {"context_index", *_CITATION} - set(row.pop("place_keys"))
        for name in ("nearest", "candidates"):
            if (listed := row.pop(name)) is not None:
                row[name] = list(listed)
        for part in (row, *row.get("candidates", ())):
            for key in unused:
                del part[key]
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
            nbest.text(place), place.start, place.end, (1 - doubt) * share, **_where(example, place)
        )
        for place, share in nbest.entries
    )
    best = candidates[0] if answers(features, calibration, threshold) else None
    where = _where(example, nbest.entries[0].place if best else CharSpan(0, 0, 0))
    nearest = None
    if isinstance(example, Retrieved) and not best:
        nearest = tuple(_excerpt(hit, hit.passage.body) for hit in example.hits[:_NEAREST])
    return Answer(
        id=example.id,
        answer=best.answer if best else "",
        start=best.start if best else None,
        end=best.end if best else None,
        confidence=calibration.confidence(features, best is not None),
        no_answer_probability=doubt,
        nearest=nearest,
        candidates=candidates if with_candidates else None,
        place_keys=tuple(where),
        **(where if best else {}),
    )


def _where(example: Example, place: CharSpan) -> dict[str, Any]:
    index = place.context_index
    if isinstance(example, Retrieved):
        excerpt = _excerpt(example.hits[index], place.start)
        return {key: getattr(excerpt, key) for key in _CITATION}
    where: dict[str, Any] = {"context_index": index} if example.listed_contexts else {}
    return where | {"source": example.sources[index]} if example.sources else where


def _excerpt(hit: Hit, offset: int) -> Excerpt:
    return Excerpt(hit.source, hit.passage.page_at(offset), hit.passage.text, hit.stale)
