import numpy as np

from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.reader import Reader
from qa_plugins.answering.spans import AnswerLength, Logits
from qa_plugins.answering.windower import Windower
from qa_plugins.answering.words import WordSplitter


class MadeUpBackend:
    """Scores each word by itself, as a start and as an end. Padding gets absurd scores."""

    calibration = Calibration()

    def __init__(self, score_word, answer_length):
        self._score_word, self.answer_length = score_word, answer_length

    def logits(self, windows, batch_size):
        for window in reversed(windows):
            scores = [(99, 99), *map(self._score_word, window.passage.real_words), (99, 99)]
            yield window, Logits(*np.array(scores, np.float32).T, 0.0)


def made_up_reader(score_word, length=None, splitter=None, **windows):
    backend = MadeUpBackend(score_word, length or AnswerLength())
    return Reader(backend, Windower(splitter or WordSplitter(), **windows))
