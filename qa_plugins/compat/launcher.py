"""The `allennlp` script, for environments where AllenNLP's own has not been installed over it."""

import sys

from qa_plugins.errors import NotInstalledError


def run() -> None:
    try:
        from allennlp.__main__ import run as run_allennlp
    except NotInstalledError as error:
        sys.exit(str(error))
    run_allennlp()
