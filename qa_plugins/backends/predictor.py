"""AllenNLP's Predictor interface to the reader."""

from typing import Any

from allennlp.data import DatasetReader, Instance
from allennlp.models import Model
from allennlp.predictors import Predictor
from overrides import override

from qa_plugins.answering.answers import DEFAULT_THRESHOLD
from qa_plugins.answering.reader import Row
from qa_plugins.backends.pytorch import torch_reader


@Predictor.register("qa_reader")
class ReaderPredictor(Predictor):
    """Takes and returns the rows of `allennlp predict`."""

    def __init__(
        self,
        model: Model,
        dataset_reader: DatasetReader,
        frozen: bool = True,
        top_k: int | None = None,
        no_answer_threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        super().__init__(model, dataset_reader, frozen)
        self._reader = torch_reader(model, dataset_reader)
        self._top_k, self._threshold = top_k, no_answer_threshold

    def _predict(self, rows: list[Any] | list[Row]) -> list[dict[str, Any]]:
        results = self._reader.stream(rows, top_k=self._top_k, no_answer_threshold=self._threshold)
        return [result.to_json() for result in results]

    @override
    def predict_json(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return self._predict([inputs])[0]

    @override
    def predict_batch_json(self, inputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return self._predict(inputs)

    @override
    def predict_instance(self, instance: Instance) -> dict[str, Any]:
        return self.predict_batch_instance([instance])[0]

    @override
    def predict_batch_instance(self, instances: list[Instance]) -> list[dict[str, Any]]:
        """The answer to each instance's question, from all of that question's windows."""
        return self._predict([instance["metadata"].metadata.example for instance in instances])
