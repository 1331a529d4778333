"""Run every entrant with every seed in every arena, keeping each finished piece."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_training import run_folder
from geo_training.benchmark.config import BenchmarkConfig, load_benchmark_config
from geo_training.benchmark.entrants import Entrant, entrants
from geo_training.benchmark.live import LiveJudge
from geo_training.benchmark.report import write_report
from geo_training.benchmark.results import NOOP, ArenaResults, Results, Run, kept
from geo_training.benchmark.stage import Stage
from geo_training.benchmark.standings import by_gain
from geo_training.benchmark.tabled import TabledJudge
from geo_training.events import EventWriter
from geo_training.progress import Display

log = logging.getLogger(__name__)

# These only add or leave out pieces, so a benchmark can grow in its folder.
_FREE = {"agents", "arenas", "released_archive", "seeds", "sweep_agent", "sweeps", "variants"}
_FOLDER = run_folder.Kind("benchmark.yaml", load_benchmark_config, frozenset(_FREE))


def benchmark(
    config: BenchmarkConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Results:
    """Run what `out` does not hold yet, and write the results, tables and report there."""
    folder, display, field = Path(out).expanduser(), display or Display(), entrants(config)
    seeds = list(range(config.seed, config.seed + config.seeds))
    with ExitStack() as stack:
        judge: LiveJudge | TabledJudge
        if config.env == "live":
            cache = stack.enter_context(closing(CallCache(config.cache)))
            judge = LiveJudge(Stage(config, cache, folder, display), field)
        else:
            judge = TabledJudge(field[0], display)
        stack.enter_context(run_folder.claim(folder, config, _FOLDER))
        for arena in judge.arenas:
            _hold(judge, arena, _admitted(field, arena, judge.arenas[0], config), seeds, folder)
        sweeps: dict[str, dict[str, float]] = {}
        for entrant in field:
            if entrant.sweep:
                sweeps.setdefault(entrant.sweep[0], {})[entrant.name] = entrant.sweep[1]
        results = Results(config.env, judge.rewriter, config.metric, seeds, judge.arenas, sweeps)
        _log_gains(results, field, folder / "tensorboard")
        write_report(results, folder)
    return results


def _hold(
    judge: LiveJudge | TabledJudge,
    arena: ArenaResults,
    field: Sequence[Entrant],
    seeds: Sequence[int],
    folder: Path,
) -> None:
    """Fill in the arena's runs."""
    name = f"scores-{fingerprint(judge.key(arena.name))[:8]}.json"
    for seed in seeds:
        pieces = [(e, folder / "agents" / e.folder_name / f"seed-{seed}" / name) for e in field]
        if isinstance(judge, LiveJudge):
            judge.rewrite_ahead([e for e, path in pieces if not path.exists()], seed, arena.name)
        for entrant, path in pieces:
            log.info("%s, with seed %d in the arena %s", entrant.name, seed, arena.name)
            run = kept(path, Run, partial(judge.run, entrant, seed, arena.name, path.parent))
            arena.runs.setdefault(entrant.name, []).append(run)
        controls = judge.controls(seed, arena.name, folder / "controls" / f"seed-{seed}")
        for control, run in controls.items():
            arena.runs.setdefault(control, []).append(run)


def _admitted(
    field: Sequence[Entrant], arena: ArenaResults, main: ArenaResults, config: BenchmarkConfig
) -> Sequence[Entrant]:
    settings = config.arenas.get(arena.name)
    if not (settings and settings.leading):
        return field
    leaders = [name for name in by_gain(main, config.metric) if name != NOOP][: settings.leading]
    return [entrant for entrant in field if entrant.name in (NOOP, *leaders)]


def _log_gains(results: Results, field: Sequence[Entrant], folder: Path) -> None:
    """Each entrant's held-out gain, at the engine calls that its training took."""
    for entrant in field:
        with closing(EventWriter(folder / entrant.folder_name, replace=True)) as events:
            for arena in (arena for arena in results.arenas if entrant.name in arena.runs):
                calls = arena.conduct(entrant.name, "training_calls")
                gain = 100 * arena.gains(entrant.name, results.metric).mean()
                step = 0 if calls is None else round(calls.mean())
                events.log(f"gain/held_out_{arena.name}", gain, step)
