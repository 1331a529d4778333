"""Folders that hold a LoRA adapter, as PEFT writes it, in place of a whole model."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from geo_env.errors import ModelError

_CONFIG = "adapter_config.json"
_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_WHOLE_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
# Beside the weights, they hold the adapter's settings, the tokenizer and the chat template.
_READ_SUFFIXES = (".json", ".jinja", ".model", ".txt")


class Lineage(NamedTuple):
    """A whole model, and the adapters on top of it in the order in which they were trained."""

    base: str
    adapters: tuple[Path, ...]

    def holder(self, file: str) -> str:
        """The last adapter that brings its own `file`, or else the base."""
        return str(next((a for a in self.adapters[::-1] if (a / file).exists()), self.base))


def lineage(name: str) -> Lineage:
    """Follow each adapter to the model that it names. A whole model has no adapters."""
    adapters: list[Path] = []
    while (Path(name) / _CONFIG).is_file():
        if (folder := Path(name).resolve()) in adapters:
            raise ModelError(f"The adapter {folder} is its own base. {base_remedy(folder)}")
        adapters.insert(0, folder)
        name = adapter_settings(folder)["base_model_name_or_path"]
    return Lineage(name, tuple(adapters))


def adapter_settings(folder: Path) -> dict[str, Any]:
    """The content of the adapter's config. A folder that cannot be used is refused."""
    try:
        settings = dict(json.loads((folder / _CONFIG).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"Cannot read {folder / _CONFIG}: {error}. Save it again.") from error
    if settings.get("peft_type") != "LORA" or settings.get("alora_invocation_tokens"):
        raise ModelError(f"{folder} holds no plain LoRA adapter. Give a whole model, or LoRA.")
    if not any((folder / file).is_file() for file in _WEIGHTS):
        raise ModelError(f"The adapter {folder} lacks {_WEIGHTS[0]}. Save or copy it again.")
    if any(any(folder.glob(pattern)) for pattern in _WHOLE_WEIGHTS):
        raise ModelError(
            f"{folder} holds both a whole model and an adapter, which may be merged into it "
            "already. Give each a folder of its own."
        )
    if not (isinstance(base := settings.get("base_model_name_or_path"), str) and base):
        raise ModelError(f"The adapter {folder} names no base model. {base_remedy(folder)}")
    return settings


def base_remedy(folder: Path) -> str:
    """What to do about an adapter whose base cannot be found."""
    return f"Set base_model_name_or_path in {folder / _CONFIG} to the model that it was trained on."


def adapter_digests(folder: Path) -> dict[str, str]:
    """A hash of each file that decides the replies. A trainer's checkpoints are left out."""
    digests = {}
    for path in folder.iterdir():
        if path.is_file() and (path.name in _WEIGHTS or path.suffix in _READ_SUFFIXES):
            with path.open("rb") as file:
                digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
