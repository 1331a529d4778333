"""Train and evaluate every entrant with every seed in every arena, keeping each finished piece."""

import logging
import os
from collections.abc import Sequence, Set
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

from geo_agents.method import Player
from geo_agents.registry import find
from geo_env import SpendingLimitError
from geo_env.hashing import fingerprint
from geo_env.progress import Display
from geo_env.storage import kept, read_piece
from geo_env.wrappers.events import EventWriter
from geo_training.benchmark.arenas import LiveArena, TabledArena
from geo_training.benchmark.config import Arena, BenchmarkConfig
from geo_training.benchmark.entrants import Entrant, entrants
from geo_training.config import RunConfig
from geo_training.results.analyses import learning_curves
from geo_training.results.report import write_report
from geo_training.results.schema import NOOP, ArenaResults, Learned, Results, Run, row_of
from geo_training.results.standings import by_gain
from geo_training.results.summary import Paused, load_results
from geo_training.resuming.folder import BENCHMARK_FILE, changes_from, claim, continued
from geo_training.train import Trainer, train
from geo_training.world import RunWorld, World

log = logging.getLogger(__name__)

# These only add or leave out pieces, so a benchmark can grow in its folder.
_FREE = {
    "agents",
    "arenas",
    "reference",
    "released_archive",
    "seeds",
    "sweep_agent",
    "sweeps",
    "variants",
}


def benchmark(
    config: BenchmarkConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Results:
    """Run what `out` does not hold yet, and write the results, tables and report there."""
    folder = Path(out).expanduser()
    with closing(World(continued(folder, config, BENCHMARK_FILE))) as shared:
        return _Benchmark(shared, folder, display or Display()).run()


class _Benchmark:
    def __init__(self, shared: World[BenchmarkConfig], folder: Path, display: Display) -> None:
        self._shared, self._folder, self._display, config = shared, folder, display, shared.config
        self._field, self._seeds = (
            entrants(config),
            list(range(config.seed, config.seed + config.seeds)),
        )
        worlds = [RunWorld(e.run_config(config.seed), shared) for e in self._field]
        self._rewriter = worlds[0].source(worlds[0].report)[1]
        named = {"main": Arena()} | {name: arena for name, arena in config.arenas.items() if arena}
        self._arenas: Sequence[LiveArena | TabledArena] = (
            [LiveArena(name, arena, shared, worlds, display) for name, arena in named.items()]
            if config.judged_in == "live"
            else [TabledArena(worlds[0], display)]
        )

    def run(self) -> Results:
        config, sweeps = self._shared.config, dict[str, dict[str, float]]()
        for entrant in self._field:
            if entrant.sweep:
                sweeps.setdefault(entrant.sweep[0], {})[entrant.name] = entrant.sweep[1]
        arenas, reference = [arena.results for arena in self._arenas], row_of(config.reference)
        results = Results(
            config.judged_in, self._rewriter, config.metric, self._seeds, arenas, sweeps, reference
        )
        with claim(self._folder, config, BENCHMARK_FILE, _FREE):
            with self._shared.journaled(self._folder / "resume"):
                for arena in self._arenas:
                    self._hold(arena, self._admitted(arena.results, results))
            self._log_gains(results)
            write_report(results, self._folder)
        return results

    def _hold(self, arena: LiveArena | TabledArena, field: Sequence[Entrant]) -> None:
        results, name = arena.results, f"scores-{fingerprint(arena.key)[:8]}.json"
        results.unranked.extend(e.name for e in field if e.config.judged_in in find(e.agent).knows)
        for seed in self._seeds:
            paths = [self._folder / "agents" / e.folder_name / f"seed-{seed}" / name for e in field]
            pieces = list(zip(field, paths, strict=True))
            arena.rewrite_ahead([e.agent for e, path in pieces if not path.exists()], seed)
            runs = {
                e.name: kept(p, Run, partial(self._compete, arena, e, seed, p.parent))
                for e, p in pieces
            }
            runs |= arena.controls(seed, self._folder / "controls" / f"seed-{seed}")
            for row, run in runs.items():
                results.runs.setdefault(row, []).append(run)

    def _compete(
        self, arena: LiveArena | TabledArena, entrant: Entrant, seed: int, folder: Path
    ) -> Run:
        log.info("%s, with seed %d in the arena %s", entrant.name, seed, arena.results.name)
        world = RunWorld(entrant.run_config(seed), self._shared)
        return arena.run(world, partial(self._trained, world, folder), folder)

    def _trained(self, world: RunWorld, folder: Path) -> tuple[Player, Learned]:
        """An agent is read back where it can be, so that it meets every arena in one state."""
        config, method, record = world.config, world.method, folder / "training.json"
        learned = read_piece(record, Learned) if record.exists() else None
        if method.only_for_playing:
            run, folder = self._shared_run(config, method.only_for_playing)
            if isinstance(ended := train(run, folder, self._display, self._shared), Paused):
                raise SpendingLimitError(ended.reason)
            learned = Learned.of(load_results(folder))
        if learned and (player := method.restore(folder, config.seed, world.pool, world.cache)):
            return player, learned
        trainer = Trainer(world, folder, self._display, in_benchmark=True)
        with trainer.under_way():
            player = trainer.learn()
        learned = kept(record, Learned, trainer.learned)
        trainer.training.checkpoint.discard()
        return player, learned

    def _shared_run(self, config: RunConfig, playing: Set[str]) -> tuple[RunConfig, Path]:
        """It is found by its config, so that no later setting changes which one it is."""
        values = {k: v for k, v in config if k not in playing}
        # Its held-out curve is to follow the benchmark's own rules of play, if it has any.
        given = self._shared.config.model_dump(include={"stop", "max_rewrites"}, exclude_unset=True)
        given = {k: v for k, v in given.items() if v is not None}
        ours, plain = (RunConfig.parse(each, "config") for each in (values | given, values))
        runs = self._folder / "runs"
        for run, stored in product((ours, plain), sorted(runs.glob("*/config.yaml"))):
            if not changes_from(stored.parent, run):
                return run, stored.parent
        return ours, runs / f"{ours.agent}-{fingerprint(ours.model_dump(mode='json'))[:8]}"

    def _admitted(self, arena: ArenaResults, results: Results) -> Sequence[Entrant]:
        settings = self._shared.config.arenas.get(arena.name)
        if not (settings and settings.leading):
            return self._field
        leaders = [name for name in by_gain(results.arenas[0], results.metric) if name != NOOP]
        admitted = (NOOP, results.reference, *leaders[: settings.leading])
        return [entrant for entrant in self._field if entrant.name in admitted]

    def _log_gains(self, results: Results) -> None:
        """Each entrant's curves with their bands, and its held-out gain at its training calls."""
        curves = learning_curves(results.arenas[0], results.metric)
        for entrant in self._field:
            name, folder = entrant.name, self._folder / "tensorboard" / entrant.folder_name
            with closing(EventWriter(folder, replace=True)) as events:
                for arena in (arena for arena in results.arenas if name in arena.runs):
                    calls = arena.conduct(name, "training_calls")
                    gain = 100 * arena.gains(name, results.metric).mean()
                    events.log(
                        f"gain/held_out_{arena.name}",
                        gain,
                        0 if calls is None else round(calls.mean()),
                    )
                for tag, bands in curves.items():
                    for step, point in bands.get(name, {}).items():
                        for end in ("mean", "low", "high"):
                            if (value := getattr(point, end)) is not None:
                                events.log(f"over_seeds/{tag}/{end}", value, step)
