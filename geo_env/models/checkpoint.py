"""Find a model on the Hub or on disk, and choose the device to run it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import fingerprint


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report a failure to load `name` as a ModelError."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the model {name!r}: {error}\nGive a name on the Hugging Face Hub or a "
            "folder with a transformers model, and check the connection on first use."
        ) from error


def revision(name: str) -> str:
    """Changes whenever the weights do: the Hub's commit, or a hash of a folder's listing."""
    folder = Path(name)
    if folder.is_dir():
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return fingerprint([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    from transformers.utils import cached_file

    with loading(name):
        return Path(cached_file(name, "config.json")).parent.name


def choose_device(device: str) -> Any:
    """A torch.device. "auto" takes CUDA, then MPS, then the CPU."""
    import torch

    accelerator = (
        torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    )
    if device == "auto":
        return accelerator or torch.device("cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ConfigError(f"Unknown device {device!r}. Use auto, cpu, mps or cuda:N.") from error
    if chosen.type != "cpu" and not (
        accelerator
        and accelerator.type == chosen.type
        and (chosen.index or 0) < torch.accelerator.device_count()
    ):
        raise ConfigError(f"This machine has no device {device!r}. Use auto or cpu.")
    return chosen


def weight_type(device: Any) -> Any:
    """bfloat16 on CUDA devices that have it, float32 elsewhere."""
    import torch

    on_cuda = device.type == "cuda" and torch.cuda.is_bf16_supported()
    return torch.bfloat16 if on_cuda else torch.float32
