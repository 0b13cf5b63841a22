"""The span model: embed, encode, interact, point."""

import math
from pathlib import Path
from typing import Any, Self

import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.params import remove_keys_from_params
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import Seq2SeqEncoder, TextFieldEmbedder
from allennlp.nn import InitializerApplicator, RegularizerApplicator
from allennlp.nn.util import get_text_field_mask
from overrides import override
from torch import Tensor

from qa_plugins.answering.calibration import Calibration
from qa_plugins.answering.evaluation import Evaluation
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.spans import AnswerLength, WindowSpans, best_spans
from qa_plugins.answering.windows import Window
from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.packing import whole_weights
from qa_plugins.datasets.examples import Example
from qa_plugins.device import autocast
from qa_plugins.errors import InputError
from qa_plugins.models.losses import Targets, span_loss
from qa_plugins.models.metric import SquadMetric
from qa_plugins.models.scores import Scores
from qa_plugins.modules.encoders.base import build_encoder, encode_pair
from qa_plugins.modules.heads.base import Head
from qa_plugins.modules.interactions.base import Interaction
from qa_plugins.modules.masking import mask_bias
from qa_plugins.modules.pair import Pair


@Model.register("qa_span")
class SpanModel(Model):
    """Each slot is handed the width of the one before it.

    Without an `interaction`, the embedder must read the question and the passage together, as a
    transformer does. `no_answer_factor` fixes s, which is otherwise fitted on validation data.
    `no_answer_weight` scales the loss of unanswerable windows. `max_answer_length` is a hard
    cap; without it, training finds the usual length in its data, and a clear answer may be longer.
    """

    default_predictor = "qa_reader"
    export: tuple[Path, Any] | None = None  # the export that it equals, and the overrides on that

    def __init__(
        self,
        vocab: Vocabulary,
        embedder: TextFieldEmbedder,
        head: Lazy[Head],
        encoder: Lazy[Seq2SeqEncoder] | None = None,
        interaction: Lazy[Interaction] | None = None,
        max_answer_length: int | None = None,
        abstains: bool = True,
        no_answer_factor: float | None = None,
        no_answer_weight: float = 1.0,
        initializer: InitializerApplicator | None = None,
        regularizer: RegularizerApplicator | None = None,
        serialization_dir: str | None = None,
    ) -> None:
        super().__init__(vocab, regularizer, serialization_dir)
        if max_answer_length is not None and max_answer_length < 1:
            raise ConfigurationError("max_answer_length must be at least 1")
        if no_answer_factor is not None and no_answer_factor <= 0:
            raise ConfigurationError("no_answer_factor must be above 0")
        self.max_answer_length, self.abstains = max_answer_length, abstains
        self.no_answer_factor, self.no_answer_weight = no_answer_factor, no_answer_weight

        self.embedder = embedder
        self.encoder = build_encoder(encoder, embedder.get_output_dim()) if encoder else None
        width = (self.encoder or embedder).get_output_dim()
        self.interaction = interaction.construct(input_dim=width) if interaction else None
        self.question_dim = self.interaction.get_question_dim() if self.interaction else width
        width = self.interaction.get_output_dim() if self.interaction else width
        self.head = head.construct(input_dim=width, question_dim=self.question_dim)
        self.register_buffer("calibration_values", torch.tensor(Calibration().flat()).double())
        self.register_buffer("usual_length", torch.tensor(float(AnswerLength().units)))
        if initializer:
            initializer(self)

        self.fits_calibration = False  # only a trainer turns it on, so test data never tunes it
        self._metric = SquadMetric()
        self._unfinished: dict[Example, list[WindowSpans]] = {}

    @property
    def device(self) -> torch.device:
        return self.calibration_values.device

    @property
    def calibration(self) -> Calibration:
        stored = Calibration.from_flat(self.calibration_values.tolist())
        if not self.abstains:
            return stored._replace(log_factor=-math.inf)
        fixed = self.no_answer_factor
        return stored if fixed is None else stored._replace(log_factor=math.log(fixed))

    @property
    def answer_length(self) -> AnswerLength:
        cap = self.max_answer_length
        return AnswerLength(int(self.usual_length)) if cap is None else AnswerLength(cap, True)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        self.export = None
        state.setdefault(f"{prefix}usual_length", self.usual_length)  # formats 1 and 2 lack it
        super()._load_from_state_dict(state, prefix, *args)

    @override(check_signature=False)
    def train(self, mode: bool = True) -> Self:
        self.export = None if mode else self.export
        return super().train(mode)

    def calibrate(self, metric: Evaluation, factor: float | None = None) -> None:
        """Fits `confidence`, and s too unless it is given here or fixed by the config."""
        start = self.calibration
        if factor is not None:
            if self.no_answer_factor is not None or not self.abstains:
                raise InputError("this model's config fixes when it abstains, so s cannot be set")
            start = start._replace(log_factor=math.log(factor))
        fitted = metric.fit(start, fit_factor=factor is None and self.no_answer_factor is None)
        if not self.abstains:
            fitted = fitted._replace(log_factor=0.0)
        self.calibration_values.copy_(torch.tensor(fitted.flat(), dtype=torch.float64))

    def forward(
        self,
        question: TextFieldTensors,
        passage: TextFieldTensors,
        metadata: list[Window] | None = None,
        **labels: Tensor,
    ) -> dict[str, Tensor]:
        with autocast(self.device):
            scores, loss = self.scores(question, passage, **labels)
        if labels and metadata and not self.training:
            self._record(scores, metadata)
        return scores._asdict() | ({} if loss is None else {"loss": loss})

    def scores(
        self, question: TextFieldTensors, passage: TextFieldTensors, **labels: Tensor
    ) -> tuple[Scores, Tensor | None]:
        """The network alone, and its loss if there are labels."""
        scores, loss = self._scores_and_loss(question, passage, labels)
        if not self.abstains:  # position 0 was never trained, so it is no yardstick
            scores = scores._replace(no_answer=torch.zeros_like(scores.no_answer))
        return scores, loss

    def _scores_and_loss(
        self, question: TextFieldTensors, passage: TextFieldTensors, labels: dict[str, Tensor]
    ) -> tuple[Scores, Tensor | None]:
        pair = self._read(question, passage)
        targets = Targets.of(pair.passage_mask, self.no_answer_weight, **labels) if labels else None
        return self._score(pair, targets)

    def _read(self, question: TextFieldTensors, passage: TextFieldTensors) -> Pair:
        states, mask = self.embedder(passage), get_text_field_mask(passage)
        if self.interaction is None:  # the first state has seen the question, and stands for it
            states = self.encoder(states, mask) if self.encoder else states
            return Pair(states[:, :1], mask[:, :1], states, mask)
        pair = Pair(self.embedder(question), get_text_field_mask(question), states, mask)
        return self.interaction(encode_pair(self.encoder, pair) if self.encoder else pair)

    def _score(self, pair: Pair, targets: Targets | None) -> tuple[Scores, Tensor | None]:
        start, end, _ = self.head(pair)
        return self._span_scores(start, end, pair.passage_mask, targets)

    @staticmethod
    def _span_scores(
        start: Tensor, end: Tensor, mask: Tensor, targets: Targets | None
    ) -> tuple[Scores, Tensor | None]:
        bias = mask_bias(mask, torch.float32)
        start, end = start + bias, end + bias
        loss = None if targets is None else span_loss(start, end, targets)
        return Scores(start, end, start[:, 0] + end[:, 0]), loss

    def _record(self, scores: Scores, windows: list[Window]) -> None:
        length = self.answer_length
        for window, logits in zip(windows, scores.rows(), strict=True):
            found = self._unfinished.setdefault(window.example, [])
            found.append(best_spans(window, logits, length))
            if len(found) == window.siblings:
                self._score_question(window.example)

    def _score_question(self, example: Example) -> None:
        golds = [gold.text for gold in example.answers or ()]
        self._metric(NBest.of(self._unfinished.pop(example)), golds)

    @override
    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        if self.training or not reset:
            return {}
        for example in list(
            self._unfinished
        ):  # a loader's limit can cut a question's windows short
            self._score_question(example)
        if self.fits_calibration:
            self.calibrate(self._metric)
        scores = self._metric.get_metric(True, self.calibration)
        return scores | {"no_answer_factor": math.exp(min(self.calibration.log_factor, 700))}

    @classmethod
    @torch.inference_mode(False)  # its tensors could never be trained, or even loaded into
    @override(check_signature=False)
    def _load(
        cls, config: Params, serialization_dir: Any, weights_file: Any = None, cuda_device: int = -1
    ) -> Model:
        folder = Path(serialization_dir)
        weights_path = Path(weights_file or folder / BEST_WEIGHTS)
        if not weights_path.exists():
            raise InputError(f"there is no {weights_path.name} yet: no epoch has finished")
        remove_keys_from_params(config["model"])
        tokens = [config.get("vocabulary", {}).get(key) for key in ("padding_token", "oov_token")]
        vocab = Vocabulary.from_files(folder / "vocabulary", *tokens)
        model = Model.from_params(config["model"], vocab=vocab, serialization_dir=str(folder))
        try:
            model.load_state_dict(whole_weights(weights_path, folder))
        except RuntimeError as error:
            raise InputError(f"the weights do not fit the model's config: {error}") from error
        return model.cuda(cuda_device) if cuda_device >= 0 else model
