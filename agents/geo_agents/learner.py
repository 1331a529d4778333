"""Updating, saving and loading a network of which only a small part is trained."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import safetensors.torch
import torch

from geo_agents.backbone_settings import BackboneSettings
from geo_env.errors import ModelError, StorageError
from geo_env.models.checkpoint import choose_device
from geo_env.storage import read_versioned, write_file, write_versioned

_SETTINGS = "settings.json"
_WEIGHTS = "weights.safetensors"


@contextmanager
def torch_seeded(rng: np.random.Generator) -> Iterator[None]:
    """Initialisation and dropout take no generator, so borrow torch's own and put it back."""
    # Left to itself, torch 2.6 takes any accelerator for CUDA.
    devices, kind = range(torch.accelerator.device_count()), choose_device("auto").type
    with torch.random.fork_rng(devices if kind != "cpu" else (), device_type=kind):
        torch.manual_seed(int(rng.integers(2**31)))
        yield


class Snapshot(NamedTuple):
    """All that decides a learner's next update: tensors, and values that JSON can hold."""

    tensors: dict[str, torch.Tensor]
    values: dict[str, Any]


class Learner(torch.nn.Module):
    """The base of the models that are tuned with LoRA.

    A subclass takes its settings as keyword arguments.
    """

    settings: BackboneSettings
    _rng: np.random.Generator
    file_format: ClassVar[tuple[str, int]]

    def trained_parameters(self) -> dict[str, torch.nn.Parameter]:
        """Return the parameters that training changes, by name."""
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    @cached_property
    def _optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.trained_parameters().values(), self.settings.learning_rate)

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Take one optimizer step on the gradients that a `with` block accumulates."""
        self._optimizer.zero_grad()
        self.train()
        try:
            with torch_seeded(self._rng):
                yield
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"Tuning {self.settings.model} ran out of memory. Set its gradient_checkpointing "
                "to true, or give it a device of its own, and run the same command again."
            ) from error
        finally:
            self.eval()
        parameters = self.trained_parameters().values()
        torch.nn.utils.clip_grad_norm_(parameters, self.settings.max_gradient_norm)
        self._optimizer.step()

    def snapshot(self) -> Snapshot:
        """Return the trained weights, the optimizer's state and the random state."""
        tensors = {}
        for name, parameter in self.trained_parameters().items():
            tensors[name] = parameter.detach().cpu()
            for key, moment in self._optimizer.state.get(parameter, {}).items():
                tensors[f"{name}:{key}"] = moment.cpu()
        return Snapshot(tensors, {"rng": self._rng.bit_generator.state})

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to the state that `snapshot` returned."""
        names = list(self.trained_parameters())
        self.load_state_dict({name: snapshot.tensors[name] for name in names}, strict=False)
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for label, tensor in snapshot.tensors.items():
            name, _, key = label.partition(":")
            if key:
                moments.setdefault(names.index(name), {})[key] = tensor.clone()
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        self._rng.bit_generator.state = snapshot.values["rng"]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Store the settings and the trained weights. The base model is only named."""
        weights = {name: p.detach().cpu() for name, p in self.trained_parameters().items()}
        write_file(Path(folder) / _WEIGHTS, safetensors.torch.save(weights))
        settings = self.settings.model_dump(exclude={"device"})
        if Path(self.settings.model).is_dir():
            settings["model"] = str(Path(self.settings.model).resolve())
        write_versioned(Path(folder) / _SETTINGS, *self.file_format, {"settings": settings})

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "auto") -> Self:
        """Read a model from the folder that `save` wrote."""
        with read_versioned(Path(folder) / _SETTINGS, *cls.file_format) as saved:
            settings = dict(saved["settings"], device=device)
        path = Path(folder) / _WEIGHTS
        try:
            weights = safetensors.torch.load_file(path)
        except (OSError, safetensors.SafetensorError) as error:
            raise StorageError(f"Cannot read {path}: {error}. Restore it from a copy.") from error
        learner = cls(**settings)
        expected = {name: p.shape for name, p in learner.trained_parameters().items()}
        if {name: tensor.shape for name, tensor in weights.items()} != expected:
            raise StorageError(
                f"{path} does not fit {learner.settings.model}. Restore the model and the "
                "settings that it was trained with."
            )
        learner.load_state_dict(weights, strict=False)
        return learner
