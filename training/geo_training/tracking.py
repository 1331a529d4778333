"""What a run logs to TensorBoard. Gains and regrets are in points."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from geo_agents import Archive
from geo_agents.critic.objective import Loss
from geo_agents.evolution import Iteration
from geo_env import StorageError
from geo_training.intervals import Estimate


class Tracker:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._writing():
            # A resumed run draws its curves from the start again.
            for earlier in folder.glob("events.out.tfevents.*"):
                earlier.unlink()
            self._writer = SummaryWriter(str(folder), purge_step=0, flush_secs=10)
        self._regret = 0.0
        self._last_probe = 0

    def alignment(self, step: int, loss: Loss) -> None:
        self._means("loss/alignment_", [loss._asdict()], step)

    def ranking(self, iteration: int, ndcg: Mapping[str, Mapping[str, Estimate]]) -> None:
        for ranker, cutoffs in ndcg.items():
            for cutoff, value in cutoffs.items():
                self._log(f"ndcg/{ranker}_at_{cutoff.removeprefix('ndcg@')}", value.mean, iteration)

    def archive(self, iteration: int, archive: Archive, engine_calls: int) -> None:
        self._log("engine_calls", engine_calls, iteration)
        self._log("archive/size", len(archive), iteration)
        self._log("archive/coverage", archive.coverage, iteration)
        self._log("archive/qd_score", 100 * archive.qd_score, iteration)

    def iteration(self, number: int, report: Iteration) -> None:
        gains = [100 * gain for gain in report.measured.gains]
        series: dict[str, Sequence[float]] = {
            "gain/critic_choice": gains[:1],
            "gain/evaluated_mean": gains,
            "loss/evolver": report.evolver_losses,
            "evolver/loser_outranks_winner": report.inversions,
            "archive/admitted": [verdict == "admitted" for verdict in report.verdicts],
        }
        for tag, values in series.items():
            if values:
                self._log(tag, fmean(values), number)
        self._means("loss/critic_", [loss._asdict() for loss in report.critic_losses], number)
        self._means("pnd/", [terms._asdict() for terms in report.pnd], number)

    def regret(self, iteration: int, regret: float) -> None:
        """One probe stands for all the iterations since the last."""
        self._regret += 100 * regret * (iteration - self._last_probe)
        self._last_probe = iteration
        self._log("regret/estimated_instant", 100 * regret, iteration)
        self._log("regret/estimated_cumulative", self._regret, iteration)
        self._log("regret/estimated_average", self._regret / iteration, iteration)

    def held_out(self, iteration: int, gains: Mapping[str, Estimate]) -> None:
        for agent, gain in gains.items():
            self._log(f"gain/held_out_{agent}", 100 * gain.mean, iteration)

    def close(self) -> None:
        with self._writing():
            self._writer.close()

    def _means(self, prefix: str, rows: Sequence[Mapping[str, float]], step: int) -> None:
        for name in rows[0] if rows else ():
            self._log(prefix + name, fmean(row[name] for row in rows), step)

    def _log(self, tag: str, value: float, step: int) -> None:
        with self._writing():
            self._writer.add_scalar(tag, value, step)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self._folder}: {error}. Check space and permissions."
            ) from error
