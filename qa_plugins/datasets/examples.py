"""One question with its passages and, where it has them, its gold answers."""

from dataclasses import dataclass
from typing import NamedTuple

from qa_plugins.errors import MAX_CONTEXT_CHARACTERS, MAX_QUESTION_CHARACTERS, InputError

Id = str | int | None


class Gold(NamedTuple):
    text: str
    start: int | None = None  # as labelled, so possibly wrong; see `alignment`


class Alias(Gold):
    """Counts as right in scoring, but is never looked for in the passage, nor trained on."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Example:
    """`answers` is empty for an unanswerable question, and None for an unlabelled one."""

    question: str
    contexts: tuple[str, ...]
    answers: tuple[Gold, ...] | None = None
    plausible_answers: tuple[Gold, ...] = ()
    id: Id = None
    listed_contexts: bool = False  # given as `contexts`, so the answer says which one
    place: str = ""  # file and row, for messages
    label_problem: str | None = None  # why `answers` is None, if it is not simply missing
    sources: tuple[str | None, ...] = ()  # one for each passage, if any passage names its own
    labelling_task: bool = False  # from a tool that writes a row for each labeller, even to skip it

    def __post_init__(self) -> None:
        if not self.question.strip():
            raise InputError("the question is empty")
        for name, length, limit in (
            ("question", len(self.question), MAX_QUESTION_CHARACTERS),
            ("context", sum(map(len, self.contexts)), MAX_CONTEXT_CHARACTERS),
        ):
            if length > limit:
                raise InputError(f"the {name} has {length:,} characters; the limit is {limit:,}")


@dataclass(slots=True, eq=False)
class BadRow:
    """Stands in for a question that could not be read."""

    reason: str
    id: Id = None
    place: str = ""

    def __str__(self) -> str:
        where = [self.place, "" if self.id is None else f"question {self.id}"]
        return ": ".join(filter(None, [", ".join(filter(None, where)), self.reason]))
