"""The models that a benchmark will load, for the check of memory and disk."""

from collections.abc import Iterator, Sequence

from geo_env.settings import Settings
from geo_training.benchmark.config import BenchmarkConfig
from geo_training.benchmark.entrants import entrants
from geo_training.benchmark.pieces import Piece, Pieces
from geo_training.capacity import Load, loads_of
from geo_training.results.schema import NOOP


def benchmark_loads(config: BenchmarkConfig, held: Pieces | None = None) -> list[Load]:
    """Of all its work, or of what the folder of `held` still lacks."""
    field = list(held.field.values()) if held else entrants(config)
    seeds, loads = range(config.seed, config.seed + config.seeds), list[Load]()
    for entrant in (entrant for entrant in field if entrant.name != NOOP):
        for seed in seeds:
            if not (held and held.is_trained(Piece("main", seed, entrant.name))):
                loads += loads_of(entrant.run_config(seed))
    if field[0].run_config(config.seed).asks_an_engine(config.judged_in):
        # An arena's engine stays loaded after its turn, and so does the rewriter.
        rewriter: dict[str, Settings] = {"rewriter": config.rewriter} if loads else {}
        for seed in seeds:
            judges = dict(_judges(config, [entrant.name for entrant in field], seed, held))
            loads.append(Load(judges | rewriter, frozenset({str(seed)})))
    return [load for load in loads if load.is_local]


def _judges(
    config: BenchmarkConfig, field: Sequence[str], seed: int, held: Pieces | None
) -> Iterator[tuple[str, Settings]]:
    for name, arena in {"main": None, **{n: a for n, a in config.arenas.items() if a}}.items():
        sure = [NOOP] if arena and arena.leading else field
        if not (held and all(held.is_made(Piece(name, seed, entrant)) for entrant in sure)):
            own = arena and arena.engine
            yield (f"arenas.{name}.engine", own) if own else ("engine", config.engine)
