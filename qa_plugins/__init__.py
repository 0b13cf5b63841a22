"""Extractive question answering as an AllenNLP plugin.

`qa_plugins.pth` imports this module whenever Python starts, so it must stay light: the public
names load on first use, and so do the registrables (see `registry`).
"""

from qa_plugins import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from qa_plugins.answering.answers import Answer, Candidate, Excerpt, Failure
    from qa_plugins.answering.reader import Reader
    from qa_plugins.documents.collection import Documents
    from qa_plugins.errors import InputError
    from qa_plugins.loading import load
    from qa_plugins.pipelines import pipeline

__all__ = [
    "Answer",
    "Candidate",
    "Documents",
    "Excerpt",
    "Failure",
    "InputError",
    "Reader",
    "load",
    "pipeline",
]

_HOMES = {
    "Answer": "answering.answers",
    "Candidate": "answering.answers",
    "Documents": "documents.collection",
    "Excerpt": "answering.answers",
    "Failure": "answering.answers",
    "InputError": "errors",
    "Reader": "answering.reader",
    "load": "loading",
    "pipeline": "pipelines",
}

hook.install()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
