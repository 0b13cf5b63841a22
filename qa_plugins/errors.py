"""The error that users can put right, and the limits past which input is refused."""

MAX_QUESTION_CHARACTERS = 100_000  # one question in SQuAD is padded to 25,651
MAX_CONTEXT_CHARACTERS = 50_000_000  # all of one question's passages together
MAX_ROW_CHARACTERS = 500_000_000  # one line, or a file that is a single JSON value
MAX_TOP_K = 1_000


class InputError(ValueError):
    """Bad data, a bad setting or a bad archive. Commands print it without a traceback."""
