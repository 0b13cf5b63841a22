"""The rows of `POST /answer`. Those that it returns are derived from the Python API's results."""

import dataclasses
from typing import Any, Literal, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qa_plugins.answering import answers
from qa_plugins.errors import MAX_TOP_K, InputError

Model = TypeVar("Model", bound=BaseModel)


class Options(BaseModel):
    """Given in the query for all rows, or in a row for that one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    top_k: int | None = Field(None, ge=1, le=MAX_TOP_K, description="list this many candidates")
    no_answer_threshold: float = Field(
        answers.DEFAULT_THRESHOLD, ge=0, le=1, description="abstain above it; 1 always answers"
    )

    def overridden_by(self, row: dict[str, Any]) -> "Options":
        """A row may hold any other key, but none that is an option in another spelling."""
        given = {}
        for key, value in row.items():
            name = _OPTIONS.get(key.lower().replace("_", "").replace("-", ""))
            if name and name != key:
                raise InputError(f"{key!r} must be spelt {name!r}")
            if name and value is not None:
                given[name] = value
        return validated(Options, dict(self) | given) if given else self


_OPTIONS = {name.replace("_", ""): name for name in Options.model_fields}


class Question(Options):
    """Only described here: `datasets.layouts` does the reading."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"description": "One row."})

    id: str | int | None = None
    question: str
    context: str | None = Field(None, description="`passage` may stand for it")
    contexts: list[str | dict[Literal["text", "source"], str]] | None = Field(
        None, description="in place of `context`; with neither, the server's documents are asked"
    )


def validated(model: type[Model], given: Any) -> Model:
    try:
        return model.model_validate(given, strict=True)
    except ValidationError as error:
        raise InputError(problems(error)) from None


def problems(error: ValidationError | RequestValidationError) -> str:
    return "; ".join(": ".join([*map(str, e["loc"][-1:]), e["msg"]]) for e in error.errors())


def without_private_fields(openapi: dict[str, Any]) -> dict[str, Any]:
    """Results have fields that `to_json` leaves out."""
    for name, schema in openapi["components"]["schemas"].items():
        if dataclasses.is_dataclass(result := getattr(answers, name, None)):
            for field in dataclasses.fields(result):
                if not field.metadata.get("json", True):
                    schema["properties"].pop(field.name, None)
    return openapi
