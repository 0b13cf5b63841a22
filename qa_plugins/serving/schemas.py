"""The rows of `POST /answer`, for the OpenAPI schema. `squad.layouts` does the reading."""

from pydantic import BaseModel, Field


class Question(BaseModel):
    id: str | int | None = None
    question: str
    context: str | None = Field(None, description="`passage` may stand for it")
    contexts: list[str] | None = Field(None, description="several passages, in place of `context`")


class Candidate(BaseModel):
    answer: str
    start: int
    end: int
    probability: float
    context_index: int | None = None


class Answer(BaseModel):
    id: str | int | None
    answer: str = Field(description="context[start:end] in code points, or empty for no answer")
    start: int | None
    end: int | None
    confidence: float
    no_answer_probability: float
    context_index: int | None = None
    candidates: list[Candidate] | None = None


class Error(BaseModel):
    id: str | int | None
    error: str
