"""The pieces of a benchmark. Each is kept in its folder, and any process can make any of them."""

import logging
from collections.abc import Sequence, Set
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from geo_agents.method import Player
from geo_env import SpendingLimitError
from geo_env.hashing import fingerprint
from geo_env.progress import Display
from geo_env.storage import kept, read_piece
from geo_training.benchmark.arenas import LiveArena, TabledArena
from geo_training.benchmark.config import Arena, BenchmarkConfig
from geo_training.benchmark.entrants import entrants
from geo_training.config import RunConfig
from geo_training.results.schema import Learned, Run
from geo_training.results.summary import Paused, load_results
from geo_training.resuming.folder import changes_from
from geo_training.train import Trainer, train
from geo_training.world import RunWorld, World

log = logging.getLogger(__name__)

RESUME, _TRAINING = "resume", "training.json"
Rows = dict[str, Run]


class Piece(NamedTuple):
    """An entrant with one seed in one arena, or without one, what all entrants there share."""

    arena: str
    seed: int
    entrant: str | None = None
    # For the shared piece: the agents that are still to play.
    ahead: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.entrant or 'the controls'}, with seed {self.seed} in the arena {self.arena}"


class Pieces:
    """Making one tries whatever can be refused. It pays for nothing, and writes nothing."""

    def __init__(self, shared: World[BenchmarkConfig], folder: Path, display: Display) -> None:
        self.shared, self.folder, self._display, config = shared, folder, display, shared.config
        self.field = {entrant.name: entrant for entrant in entrants(config)}
        worlds = [RunWorld(e.run_config(config.seed), shared) for e in self.field.values()]
        for world in worlds:
            if world.config.budget:
                world.training_stages()
        self.rewriter, self._trained_on = (
            worlds[0].source(worlds[0].report)[1],
            worlds[0].train_tasks,
        )
        named = {"main": Arena()} | {name: arena for name, arena in config.arenas.items() if arena}
        arenas: Sequence[LiveArena | TabledArena] = (
            [LiveArena(name, arena, shared, worlds, display) for name, arena in named.items()]
            if config.judged_in == "live"
            else [TabledArena(worlds[0], display)]
        )
        self.arenas = {arena.results.name: arena for arena in arenas}

    @cached_property
    def inputs(self) -> str:
        """A fingerprint of what the config only names, which may differ between machines."""
        tasks = self._trained_on if isinstance(self._trained_on, list) else ()
        keys = [arena.key for arena in self.arenas.values()]
        return fingerprint(keys, self.rewriter, [task.content for task in tasks])

    def is_made(self, piece: Piece) -> bool:
        """Whether nothing is left of it that would be worth a worker."""
        if piece.entrant is None:
            return not (piece.ahead and isinstance(self.arenas[piece.arena], LiveArena))
        return self._path(piece, piece.entrant).exists()

    def is_trained(self, piece: Piece) -> bool:
        """Whether its entrant has finished learning with that seed, for any arena."""
        folder = self._path(piece, piece.entrant or "").parent
        return any(any(folder.glob(name)) for name in (_TRAINING, "drafts-*.json", "scores-*.json"))

    def make(self, piece: Piece) -> Rows:
        """Its rows of the results, which are only read if they are stored."""
        arena = self.arenas[piece.arena]
        if piece.entrant is None:
            arena.prepare(piece.ahead, piece.seed)
            return arena.controls(piece.seed, self.folder / "controls" / f"seed-{piece.seed}")
        path, config = self._path(piece, piece.entrant), self.field[piece.entrant].run_config

        def compete() -> Run:
            log.info("%s", piece)
            world = RunWorld(config(piece.seed), self.shared)
            return arena.run(world, partial(self._trained, world, path.parent), path.parent)

        return {piece.entrant: kept(path, Run, compete)}

    def _path(self, piece: Piece, entrant: str) -> Path:
        folder = self.folder / "agents" / self.field[entrant].folder_name / f"seed-{piece.seed}"
        return folder / f"scores-{fingerprint(self.arenas[piece.arena].key)[:8]}.json"

    def _trained(self, world: RunWorld, folder: Path) -> tuple[Player, Learned]:
        """An agent is read back where it can be, so that it meets every arena in one state."""
        config, method, record = world.config, world.method, folder / _TRAINING
        learned = read_piece(record, Learned) if record.exists() else None
        if method.only_for_playing:
            run, folder = self._shared_run(config, method.only_for_playing)
            with FileLock(self.folder / RESUME / f"{folder.name}.lock"):  # one worker trains it
                ended = train(run, folder, self._display, self.shared)
            if isinstance(ended, Paused):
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
        given = self.shared.config.model_dump(include={"stop", "max_rewrites"}, exclude_unset=True)
        given = {k: v for k, v in given.items() if v is not None}
        ours, plain = (RunConfig.parse(each, "config") for each in (values | given, values))
        runs = self.folder / "runs"
        for run, stored in product((ours, plain), sorted(runs.glob("*/config.yaml"))):
            if not changes_from(stored.parent, run):
                return run, stored.parent
        return ours, runs / f"{ours.agent}-{fingerprint(ours.model_dump(mode='json'))[:8]}"
