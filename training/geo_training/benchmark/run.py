"""Train and evaluate every entrant with every seed in every arena, keeping each finished piece."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from geo_agents.registry import find
from geo_env.progress import Display
from geo_env.wrappers.events import EventWriter
from geo_training.benchmark.config import BenchmarkConfig
from geo_training.benchmark.entrants import Entrant
from geo_training.benchmark.parallel import require_room, side_by_side, workers_for
from geo_training.benchmark.pieces import RESUME, Piece, Pieces, Rows
from geo_training.benchmark.workers import Workers
from geo_training.results.analyses import learning_curves
from geo_training.results.report import write_report
from geo_training.results.schema import NOOP, ArenaResults, Results, row_of
from geo_training.results.standings import by_gain
from geo_training.resuming.folder import BENCHMARK_FILE, claim, continued
from geo_training.world import World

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
_PLACES = {"gpus_per_job", "jobs", "ray"}


def benchmark(
    config: BenchmarkConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Results:
    """Compare agents, and write the results, tables and report to the folder `out`.

    Only the work that the folder does not hold yet is done.
    """
    folder = Path(out).expanduser()
    config, display = continued(folder, config, BENCHMARK_FILE), display or Display()
    with (
        workers_for(config) as workers,
        closing(World(config, workers=workers.count if workers else None)) as shared,
    ):
        require_room(pieces := Pieces(shared, folder, display), workers)
        return _Benchmark(pieces, workers, display).run()


class _Benchmark:
    def __init__(self, pieces: Pieces, workers: Workers | None, display: Display) -> None:
        self._pieces, self._workers, self._display = pieces, workers, display
        self._shared, self._folder, config = pieces.shared, pieces.folder, pieces.shared.config
        self._field = list(pieces.field.values())
        self._seeds = list(range(config.seed, config.seed + config.seeds))

    def run(self) -> Results:
        config, sweeps = self._shared.config, dict[str, dict[str, float]]()
        for entrant in self._field:
            if entrant.sweep:
                sweeps.setdefault(entrant.sweep[0], {})[entrant.name] = entrant.sweep[1]
        arenas = [arena.results for arena in self._pieces.arenas.values()]
        rewriter, reference = self._pieces.rewriter, row_of(config.reference)
        results = Results(
            config.judged_in, rewriter, config.metric, self._seeds, arenas, sweeps, reference
        )
        with claim(self._folder, config, BENCHMARK_FILE, _FREE | _PLACES):
            with self._shared.journaled(self._folder / RESUME):
                for arena in arenas:
                    self._hold(arena, self._admitted(arena, results))
            self._log_gains(results)
            write_report(results, self._folder)
        return results

    def _hold(self, arena: ArenaResults, field: Sequence[Entrant]) -> None:
        arena.unranked.extend(e.name for e in field if e.config.judged_in in find(e.agent).knows)
        # Pieces that run together then differ in their seeds, so they seldom make the same call.
        own = {Piece(arena.name, seed, e.name): e.agent for e in field for seed in self._seeds}
        due = [piece for piece in own if not self._pieces.is_made(piece)]
        shared = [
            Piece(arena.name, seed, None, tuple(own[p] for p in due if p.seed == seed))
            for seed in self._seeds
        ]
        controls = self._made(shared)  # first, so that all entrants meet the same baselines
        for rows in (*self._made(list(own)), *controls):
            for row, run in rows.items():
                arena.runs.setdefault(row, []).append(run)

    def _made(self, wanted: Sequence[Piece]) -> list[Rows]:
        pieces, made = self._pieces, dict[Piece, Rows]()
        if self._workers and (due := [piece for piece in wanted if not pieces.is_made(piece)]):
            made = side_by_side(pieces, due, self._workers, self._display)
        return [made[piece] if piece in made else pieces.make(piece) for piece in wanted]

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
