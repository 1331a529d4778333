"""Refuse work whose models cannot fit this machine, before anything is paid for."""

import logging
import math
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import psutil

from geo_agents.backbone_settings import BackboneSettings
from geo_env import ConfigError, ModelError
from geo_env.models import ModelSettings
from geo_env.models.opening import sharing_key
from geo_env.models.settings import is_server_url
from geo_env.settings import Settings
from geo_training.config import RunConfig

if TYPE_CHECKING:
    from geo_training.footprint import Footprint

log = logging.getLogger(__name__)

_TIGHT = 0.9  # of a device's memory; above it, the activations of long texts may not fit
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
_OVERRIDE = "Nothing was paid for. To try all the same, set check_capacity=false."

Local = ModelSettings | BackboneSettings
_Models = dict[str, tuple[Local, "Footprint"]]


class Load(NamedTuple):
    """Models that are in use at the same time, each under the name of its settings."""

    models: Mapping[str, Settings | None]
    # A name for each run that needs them. Each has its own copy, and stores what it has tuned.
    runs: frozenset[str] = frozenset({""})

    @property
    def is_local(self) -> bool:
        return bool(_in_process(self.models))


def loads_of(config: RunConfig) -> list[Load]:
    """The models of the agent and of its environments."""
    models: dict[str, Settings | None] = {}
    if config.asks_an_engine(config.env):
        models |= {"engine": config.engine, "rewriter": config.rewriter}
    if config.asks_an_engine(config.judged_in):
        role = "report_engine" if config.report_engine else "engine"
        models |= {role: getattr(config, role), "rewriter": config.rewriter}
    own = {name: settings for name, settings in config.method().models().items() if settings}
    tuned = {name: own.pop(name) for name in list(own) if isinstance(own[name], BackboneSettings)}
    # Agents that tune nothing often find their calls in the cache, and then load nothing.
    runs = frozenset({f"{config.agent if tuned else ''} {config.seed}"})
    # A model that only advises the training may be gone before the rewriter is loaded.
    advisers = [Load({"engine": models.get("engine"), **own}, runs)] if own else []
    return [Load(models | tuned, runs), *advisers]


def require_capacity(loads: Iterable[Load], out: Path, jobs: int = 1) -> list[str]:
    """Each load must fit the memory by itself, and the files of all must fit the disks.

    Only what is all but certain to be needed counts, so that no work is refused that would fit.
    The result says what is needed of each memory and disk.
    """
    known: dict[str, Footprint] = {}
    files: dict[tuple[Path, str], float] = {}
    demands: dict[str, list[_Demand]] = defaultdict(list)
    for load in _merged(loads):
        by_device: dict[str, _Models] = defaultdict(dict)
        for name, settings in _in_process(load.models).items():
            if (key := repr(settings)) not in known:
                known[key] = _footprint(name, settings)
            need = known[key]
            by_device[_memory_of(need.device)][name] = settings, need
            files |= {(folder, ""): size for folder, size in need.shared_files.items()}
            files |= {(out, f"{run} {name}"): need.saved for run in load.runs}
        for device, models in by_device.items():
            demands[device].append(_Demand(models, min(jobs, len(load.runs))))
    memories = [_require_memory(device, each, jobs) for device, each in demands.items()]
    return memories + _require_disk((folder, size) for (folder, _), size in files.items() if size)


class _Demand(NamedTuple):
    """What a load takes of one memory, in so many processes at once."""

    models: _Models
    copies: int

    @property
    def each(self) -> float:
        return sum(need.memory for _, need in self.models.values())


def _merged(loads: Iterable[Load]) -> Iterable[Load]:
    found: dict[str, Load] = {}
    for load in loads:
        same = found.get(key := repr(load.models), load)
        found[key] = Load(load.models, same.runs | load.runs)
    return found.values()


def _in_process(models: Mapping[str, Settings | None]) -> dict[str, Local]:
    """Those that share a loaded model count once. vLLM spreads and checks its own memory."""
    found: dict[str, tuple[str, Local]] = {}
    for name, settings in models.items():
        if isinstance(settings, BackboneSettings):
            found[name] = name, settings
        elif isinstance(settings, ModelSettings) and not (
            is_server_url(settings.model) or settings.backend == "vllm"
        ):
            found.setdefault(sharing_key(settings), (name, settings))
    return dict(found.values())


def _footprint(name: str, settings: Local) -> "Footprint":
    from geo_training.footprint import footprint

    try:
        return footprint(settings)
    except ModelError as error:
        raise ModelError(f"{error}\nThe setting is {name}.model.") from error


def _memory_of(device: Any) -> str:
    """A Mac's GPU uses the main memory."""
    return "cpu" if device.type in ("cpu", "mps") else f"{device.type}:{device.index or 0}"


def _available_memory(device: str) -> float:
    """A GPU's other users, such as a server, keep their part. Main memory can be swapped."""
    if device == "cpu":
        limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
        total = min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))])
        return float(total + psutil.swap_memory().total)
    import torch

    try:
        module = torch.get_device_module(torch.device(device))
        return float(module.mem_get_info(device)[0] + module.memory_reserved(device))
    except (AttributeError, RuntimeError) as error:
        # A full GPU has no room even for the question, and some accelerators cannot tell.
        return 0 if "out of memory" in str(error) else math.inf


def _require_memory(device: str, demands: Sequence[_Demand], jobs: int) -> str:
    """Refuse the largest if it cannot fit, and warn if it barely does."""
    available, single = _available_memory(device), max(demands, key=lambda d: d.each)
    # If even one process is too much, fewer jobs are no remedy.
    demand = max(demands, key=lambda d: d.each * d.copies) if single.each <= available else single
    models, need = demand.models, demand.each * demand.copies
    place = "main memory" if device == "cpu" else f"memory on {device}"
    listed = ", ".join(f"{n} ({s.model}) {_gigabytes(f.memory)}" for n, (s, f) in models.items())
    listed += f", in each of {demand.copies} jobs" if demand.copies > 1 else ""
    sizes = (
        f"The models need at least {_gigabytes(need)} of {place}, and {_gigabytes(available)} is "
        f"available: {listed}."
    )
    if need > available:
        remedies = (
            f"Set jobs={int(available // single.each)}."
            if single.each <= available
            else _remedies(models)
        )
        raise ConfigError(f"{sizes} {remedies} {_OVERRIDE}")
    if need > _TIGHT * available:
        log.warning("%s Long texts may not fit.", sizes)
    elif jobs * single.each > available:
        log.warning("Each job has its own models, so the %s may run out with jobs=%d.", place, jobs)
    return sizes


def _remedies(models: _Models) -> str:
    name = max(models, key=lambda name: models[name][1].memory)
    settings, largest = models[name]
    remedies = [f"Name a smaller {name}.model", f"set {name}.device to a GPU with more free memory"]
    if largest.is_float32:
        remedies.append(f"halve it with {name}.dtype=bfloat16")
    if isinstance(settings, ModelSettings):
        remedies.append(f"serve it and give the URL as {name}.model")
    return f"{', or '.join(remedies)}."


def _require_disk(files: Iterable[tuple[Path, float]]) -> list[str]:
    disks: dict[int, dict[Path, float]] = defaultdict(lambda: defaultdict(float))
    for folder, size in files:
        disks[_nearest(folder).stat().st_dev][folder] += size
    found = []
    for folders in disks.values():
        usage, need = shutil.disk_usage(_nearest(next(iter(folders)))), sum(folders.values())
        if not usage.total:  # a mounted bucket may not know its size
            continue
        listed = ", ".join(f"{_gigabytes(size)} in {path}" for path, size in folders.items())
        found.append(
            f"The models need at least {_gigabytes(need)} of disk, and {_gigabytes(usage.free)} is "
            f"free: {listed}."
        )
        if need > usage.free:
            raise ConfigError(
                f"{found[-1]} Free some space, or choose another disk with HF_HOME for downloads, "
                f"GEO_CACHE for converted models and --out for runs. {_OVERRIDE}"
            )
    return found


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size >= 1e8 else 3}f} GB"
