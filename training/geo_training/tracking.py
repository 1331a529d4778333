"""What a run logs to TensorBoard. Gains and regrets are in points."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from geo_agents import Archive
from geo_agents.critic.objective import Loss
from geo_agents.evolution import Iteration, Round
from geo_training.events import EventWriter
from geo_training.intervals import Estimate
from geo_training.regret import RegretCurves


class Tracker:
    def __init__(self, folder: Path) -> None:
        # A resumed run draws its curves from the start again.
        self._events = EventWriter(folder, replace=True)
        self._log = self._events.log
        self._curves = RegretCurves(self._events, "", "estimated_")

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

    def round(self, number: int, report: Round) -> None:
        self._log("gain/evaluated_mean", 100 * fmean(report.measured.gains), number)
        self._log("racing/surprise", report.surprise, number)
        self._log("racing/discounted", report.discounted, number)

    def episode(self, gain: float, engine_calls: int, regret: float | None) -> None:
        """An iteration, as an episode that took the critic's favourite. The calls are a total."""
        self._curves.add(gain, engine_calls - self._curves.engine_calls, regret)

    def held_out(self, iteration: int, gains: Mapping[str, Estimate]) -> None:
        for agent, gain in gains.items():
            self._log(f"gain/held_out_{agent}", 100 * gain.mean, iteration)

    def close(self) -> None:
        self._curves.flush()
        self._events.close()

    def _means(self, prefix: str, rows: Sequence[Mapping[str, float]], step: int) -> None:
        for name in rows[0] if rows else ():
            self._log(prefix + name, fmean(row[name] for row in rows), step)
