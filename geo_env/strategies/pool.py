"""The strategies that an environment offers as actions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.storage import read_versioned
from geo_env.strategies.released import is_released, released_strategies
from geo_env.strategies.seeds import SEED_POOLS
from geo_env.strategies.strategy import Strategy

ARCHIVE_FILE = "archive.json"
ARCHIVE_FORMAT = ("geo-archive", 1)

PoolSource = str | os.PathLike[str] | Sequence[Strategy]


def load_pool(source: PoolSource = "seeds", size: int | None = None) -> tuple[Strategy, ...]:
    """Return a pool of strategies, from a name, a list or a stored archive.

    `source` is `"seeds"`, `"edits"` for the seed rules, a list of strategies, a run folder or an
    archive file. The file may be the `strategies.json` that AgenticGEO's authors released.

    `size` keeps the first so many. For an archive it defaults to the size that its run used.
    """
    if isinstance(source, str | os.PathLike):
        if isinstance(source, str) and source in SEED_POOLS:
            return SEED_POOLS[source][:size]
        path = Path(source).expanduser()
        path = path / ARCHIVE_FILE if path.is_dir() else path
        with read_versioned(path, *ARCHIVE_FORMAT, _as_archive) as file:
            ranked = file["elites"][: size or file["settings"]["pool_size"]]
            return tuple(Strategy.model_validate(elite["strategy"]) for elite in ranked)
    pool: tuple[Any, ...] = tuple(source) if isinstance(source, Sequence) else ()
    if not pool or not all(isinstance(strategy, Strategy) for strategy in pool):
        raise ConfigError(
            'strategies must be "seeds", "edits", a run folder, an archive file, '
            "or a list of at least one Strategy."
        )
    return pool[:size]


def pool_fingerprint(pool: Sequence[Strategy]) -> str:
    """Return a short hash of a pool's strategies and their order."""
    return fingerprint([strategy.id for strategy in pool])[:16]


def _as_archive(document: Any) -> Any:
    if not is_released(document):
        return document
    elites = [{"strategy": strategy} for strategy in released_strategies(document)]
    header = dict(zip(("format", "version"), ARCHIVE_FORMAT, strict=True))
    return header | {"settings": {"pool_size": len(elites)}, "elites": elites}
