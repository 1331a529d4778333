"""Find a model on the Hub or on disk, and choose the device to run it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import fingerprint
from geo_env.models.adapters import adapter_digests, base_remedy, lineage


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report a failure to load `name` as a ModelError."""
    try:
        yield
    except (OSError, ValueError) as error:
        if adapters := lineage(name).adapters:
            raise ModelError(
                f"Cannot load the adapter {name!r}: {error}\n{base_remedy(adapters[0])}"
            ) from error
        raise ModelError(
            f"Cannot load the model {name!r}: {error}\nGive a name on the Hugging Face Hub or a "
            "folder with a transformers model, and check the connection on first use."
        ) from error


def revision(name: str) -> str:
    """Changes whenever the weights do: the Hub's commit, or a hash of a folder's listing.

    An adapter is small, so its files' content counts, beside the revision of its base.
    """
    base, adapters = lineage(name)
    with loading(name):
        whole = _whole_revision(base)
        return fingerprint(whole, *map(adapter_digests, adapters)) if adapters else whole


def _whole_revision(name: str) -> str:
    folder = Path(name)
    if folder.is_dir():
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return fingerprint([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    from transformers.utils import cached_file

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


def weight_type(device: Any, dtype: str = "auto", tuned: bool = False) -> Any:
    """A torch.dtype. "auto" is float32, or on CUDA the 16-bit type that the GPU computes in.

    A model that is `tuned` does not get float16, in which its gradients would underflow.
    """
    import torch

    if dtype != "auto":
        return getattr(torch, dtype)
    if device.type != "cuda":
        return torch.float32
    # `is_bf16_supported` counts the slow emulation on a T4 or V100, and asks the current GPU.
    if torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.bfloat16
    return torch.float32 if tuned else torch.float16
