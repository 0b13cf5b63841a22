"""AllenNLP's Predictor interface to the reader."""

from typing import Any

import torch
from allennlp.data import DatasetReader, Instance
from allennlp.models import Model
from allennlp.predictors import Predictor
from overrides import override
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from qa_plugins.answering.answers import DEFAULT_THRESHOLD
from qa_plugins.answering.reader import Row
from qa_plugins.answering.windows import NO_ANSWER, Window
from qa_plugins.backends.gradients import embedding_gradients
from qa_plugins.backends.opening import reader_for
from qa_plugins.data.batching import to_tensors
from qa_plugins.datasets.layouts import example_from
from qa_plugins.errors import InputError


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
        self._reader = reader_for(model, dataset_reader)
        self._top_k, self._threshold = top_k, no_answer_threshold
        self._probe = torch.nn.Identity()

    def predict(self, question: str, passage: str) -> dict[str, Any]:
        return self.predict_json({"question": question, "passage": passage})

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

    def _answering_window(self, inputs: dict[str, Any]) -> Window:
        """The window that holds the answer, with that answer as its target."""
        answer = self.predict_json(inputs)
        if "error" in answer:
            raise InputError(answer["error"])
        (windows,) = self._dataset_reader.windower.windows([example_from(inputs)])
        windows.sort(key=lambda window: -window.log_prior)
        windows[0].target = NO_ANSWER
        for window in windows if answer["start"] is not None else ():
            here = window.context_index == (answer.get("context_index") or 0)
            if here and (span := window.covering(answer["start"], answer["end"])):
                window.target = span
                return window
        return windows[0]

    @override(check_signature=False)
    def _json_to_instance(self, json_dict: dict[str, Any]) -> Instance:
        return self._dataset_reader.instance(self._answering_window(json_dict), labelled=False)

    @override
    def json_to_labeled_instances(self, inputs: dict[str, Any]) -> list[Instance]:
        return [self._dataset_reader.instance(self._answering_window(inputs))]

    @override
    def get_interpretable_layer(self) -> torch.nn.Module:
        return self._probe

    @override
    def get_interpretable_text_field_embedder(self) -> torch.nn.Module:
        return self._probe

    @override(check_signature=False)
    def get_gradients(self, instances: list[Instance]) -> tuple[dict[str, Any], dict[str, Any]]:
        """`grad_input_1` is the passage's and `grad_input_2` the question's, as in stock BiDAF."""
        gradients, outputs, model = [], [], self._model
        for instance in instances:
            if "span" not in instance.fields:
                raise InputError("gradients need a label: use json_to_labeled_instances")
            tensors = to_tensors([instance], self._dataset_reader, model.vocab, model.device)
            (window,) = tensors.pop("metadata")  # with it, the model would score the question
            found, output = embedding_gradients(model, window, tensors, self._probe)
            gradients.append({"grad_input_1": found["passage"], "grad_input_2": found["question"]})
            outputs.append({name: value.squeeze(0) for name, value in output.items()})
        stacked = _stacked(outputs, torch.finfo(torch.float32).min)
        arrays = {name: value.cpu().numpy() for name, value in _stacked(gradients, 0).items()}
        return arrays, stacked | {"loss": stacked["loss"].mean()}


def _stacked(rows: list[dict[str, Tensor]], padding: float) -> dict[str, Tensor]:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {
        name: pad_sequence(column, True, padding) if column[0].dim() else torch.stack(column)
        for name, column in columns.items()
    }
