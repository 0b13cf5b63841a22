"""A Model that opens from this package's run folders, archives and exports."""

from pathlib import Path
from typing import Any, Self

import torch
from allennlp.common import Params
from allennlp.common.params import remove_keys_from_params
from allennlp.data import Vocabulary
from allennlp.models import Model
from overrides import override

from qa_plugins.archives.layout import BEST_WEIGHTS
from qa_plugins.archives.packing import whole_weights
from qa_plugins.errors import InputError


class StoredModel(Model):
    # The export that it was opened from, and the overrides, for as long as it still equals that.
    export: tuple[Path, Any] | None = None

    @override(check_signature=False)
    def train(self, mode: bool = True) -> Self:
        self.export = None if mode else self.export
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any) -> None:
        self.export = None
        super()._load_from_state_dict(*args)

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
