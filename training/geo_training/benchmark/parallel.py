"""Make a benchmark's pieces in other processes, which share its folder, journal and limits."""

import logging
import os
import socket
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, cast

from joblib import Parallel, delayed

from geo_env import ConfigError, GEOError
from geo_env.models.shared_ledger import SharedLedger
from geo_env.progress import Display
from geo_training.benchmark.config import BenchmarkConfig
from geo_training.benchmark.loads import benchmark_loads
from geo_training.benchmark.pieces import RESUME, Piece, Pieces, Rows
from geo_training.benchmark.workers import LocalWorkers, RayWorkers, WorkerLostError, Workers
from geo_training.capacity import Load, require_capacity
from geo_training.resuming.folder import is_held
from geo_training.world import JOURNAL_FILE, World

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    """What a worker needs to open the benchmark. It names API keys, and holds none."""

    id: str
    config: BenchmarkConfig
    folder: Path
    start: Path
    workers: int
    release: str
    inputs: str


# A worker keeps its tasks and models open from one piece to the next.
_opened: dict[str, Pieces] = {}


@contextmanager
def workers_for(config: BenchmarkConfig) -> Iterator[Workers | None]:
    """Those that `jobs` and `ray` ask for, or None for a run in this process."""
    workers: Workers | None = None
    if config.ray:
        workers = RayWorkers(config.ray, config.jobs, config.gpus_per_job)
    elif config.jobs and config.jobs > 1:
        workers = LocalWorkers(config.jobs)
    try:
        yield workers
    finally:
        if workers:
            workers.close()


def require_room(pieces: Pieces, workers: Workers | None) -> None:
    """Check memory and disk where the pieces will be made. Of a cluster, one node is asked."""
    config = pieces.shared.config
    if not (config.check_capacity and (loads := benchmark_loads(config, pieces))):
        return
    if not (workers and config.ray):
        require_capacity(loads, pieces.folder, workers.count if workers else 1)
        return
    with suppress(WorkerLostError):
        if error := workers.call(_refusal, loads, pieces.folder.resolve(), Path.cwd()):
            raise error


def side_by_side(
    pieces: Pieces, due: Sequence[Piece], workers: Workers, display: Display
) -> dict[Piece, Rows]:
    """A piece whose worker dies is tried once more. After an error, no further piece begins."""
    ledger, count = cast(SharedLedger, pieces.shared.ledger), min(workers.count, len(due))
    place = pieces.folder.resolve(), Path.cwd()
    job = _Job(
        uuid.uuid4().hex, pieces.shared.config, *place, count, version("geo-gym"), pieces.inputs
    )
    made, errors = dict[Piece, Rows](), list[Exception]()

    def attempt(piece: Piece) -> None:
        if errors:
            return
        holder = uuid.uuid4().hex
        try:
            if isinstance(outcome := workers.call(_make, job, piece, holder), GEOError):
                raise outcome
            made[piece] = outcome
        except WorkerLostError:
            log.warning("The worker of %s has died.", piece)
            ledger.release(holder)
        except Exception as error:  # noqa: BLE001 (raised when the pieces under way are done)
            errors.append(error)

    ledger.release()
    # The threads only wait for their workers.
    threads = Parallel(count, backend="threading", batch_size=1, return_as="generator_unordered")
    for title in ("Pieces", "Lost pieces"):
        if due := [piece for piece in due if piece not in made]:
            list(display.track(threads(map(delayed(attempt), due)), title, len(due)))
        if errors:
            raise errors[0]
    if lost := [str(piece) for piece in due if piece not in made]:
        raise GEOError(
            f"The worker died twice on {'; '.join(lost)}. The other pieces are kept, and the same "
            "command goes on from here. If memory ran out, lower jobs."
        )
    return made


def _make(job: _Job, piece: Piece, holder: str) -> Rows | GEOError:
    """It runs in a worker. An error is returned, since Ray would wrap one that is raised."""
    try:
        if job.id not in _opened:
            pieces = _open(job)  # before the last ones go, so that their models stay loaded
            while _opened:
                _opened.popitem()[1].shared.close()
            _opened[job.id] = pieces
        cast(SharedLedger, _opened[job.id].shared.ledger).holder = holder
        return _opened[job.id].make(piece)
    except GEOError as error:
        return type(error)(f"On {socket.gethostname()}: {error}") if job.config.ray else error


def _refusal(loads: Sequence[Load], folder: Path, start: Path) -> GEOError | None:
    """It runs on a node."""
    with suppress(OSError):
        os.chdir(start)
    try:
        require_capacity(loads, folder)
    except GEOError as error:
        return type(error)(f"On {socket.gethostname()}: {error}")
    return None


def _open(job: _Job) -> Pieces:
    if version("geo-gym") != job.release:
        raise ConfigError(f"This node has another geo-gym. Install {job.release} on every node.")
    if not is_held(job.folder):
        raise ConfigError(
            f"This node does not share {job.folder}, or its file locks. Give an --out that every "
            "node has at the same path, such as on NFS with locking on."
        )
    with suppress(OSError):  # only relative paths need it, and those report what they lack
        os.chdir(job.start)
    shared = World(job.config, workers=job.workers)
    shared.ledger.journal.open(job.folder / RESUME / JOURNAL_FILE)
    pieces = Pieces(shared, job.folder, Display())
    if pieces.inputs != job.inputs:
        raise ConfigError(
            "This node finds other tasks or models under the same names. Give every node the same "
            "files."
        )
    return pieces
