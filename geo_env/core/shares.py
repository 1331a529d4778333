"""One call that gives every source's share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, get_args

import numpy as np

from geo_env.core.evaluator import Evaluator
from geo_env.core.state import State
from geo_env.engines import Engine, EngineSpec, open_engine
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.models.cache import CacheLocation
from geo_env.scoring import Metric
from geo_env.tasks import Task


def predict_shares(
    query: str,
    sources: Sequence[str],
    engine: EngineSpec = "calibrated",
    *,
    metric: Metric = "overall",
    samples: int | None = None,
    seed: int = 0,
    cache: CacheLocation | CallCache = None,
) -> list[float]:
    """Return the share of an engine's answer that each source can expect.

    An engine that samples gives the mean over `samples` answers. An answer that cites nothing gives
    every source 0.
    """
    if isinstance(sources, str) or not all(isinstance(text, str) for text in (query, *sources)):
        raise ConfigError("Give the query as a string, and the sources as a list of strings.")
    if metric not in get_args(Metric):
        raise ConfigError(f"Unknown metric {metric!r}. Use {', '.join(get_args(Metric))}.")
    task = Task("predicted", query, tuple(sources), 0)
    # Only the shipped engine is kept open, since a folder or a server may change between calls.
    opening: Any = _open if engine == "calibrated" else _open.__wrapped__
    evaluator = Evaluator(opening(engine, cache), samples=samples)
    evaluator.restart(seed)
    (state,) = evaluator.measure([State(task=task, text=task.document)])
    answers = state.evaluation.answers if state.evaluation else ()
    scores = [getattr(a.impressions.among(len(task.sources), "zero"), metric) for a in answers]
    return list(np.mean(scores, axis=0).tolist())


@lru_cache(maxsize=2)
def _open(engine: Any, cache: CacheLocation | CallCache) -> Engine:
    return engine if isinstance(engine, Engine) else open_engine(engine, CallCache.at(cache))
