"""The errors that users can put right, and the limits past which input is refused."""

MAX_QUESTION_CHARACTERS = 100_000  # one question in SQuAD is padded to 25,651
MAX_CONTEXT_CHARACTERS = 50_000_000  # all of one question's passages together
MAX_ROW_CHARACTERS = 500_000_000  # one line, or a file that is a single JSON value
MAX_TOP_K = 1_000
SECOND_LINE = "pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1"


class InputError(ValueError):
    """Bad data, a bad setting or a bad archive. Commands print it without a traceback."""


class OtherModelError(InputError):
    """The archive holds an AllenNLP model that is not one of this package's readers."""


class NotInstalledError(ModuleNotFoundError):
    """Says which of the two lines of a full install is missing."""

    def __init__(self, name: str) -> None:
        from importlib.util import find_spec

        if name.startswith("allennlp") and find_spec("torch"):
            problem, lines = f"{name} is not installed", [SECOND_LINE]
        else:
            needed = "torch and AllenNLP" if name.startswith("allennlp") else name
            problem = f"this needs {needed}, which the light install leaves out"
            lines = [
                "pip install WHEEL_OR_GIT_URL  # this package again, without --no-deps",
                SECOND_LINE,
            ]
        steps = "\n    ".join(lines)
        super().__init__(f"{problem}. Finish the set-up with:\n\n    {steps}\n", name=name)


def require(module: str) -> None:
    """Call it before using a library that `requirements-answer.txt` leaves out."""
    try:
        __import__(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise NotInstalledError(module) from None
