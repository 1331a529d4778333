"""`geo calibrate`: fit the calibrated engine to the answers of a user's own engine."""

import io
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from geo_env import ConfigError, load_recording, predict_shares
from geo_env.engines import CalibratedEngine, CalibratedSettings, open_engine
from geo_env.engines.calibrated import CalibratedModel
from geo_env.hashing import derive_seed
from geo_env.progress import Display
from geo_env.storage import write_file
from geo_training.calibrate import agreement
from geo_training.calibrate.answers import Example, ask, read_answers, recorded_answers
from geo_training.calibrate.fitting import refit
from geo_training.config import CalibrateConfig
from geo_training.results.statistics import Estimate, estimate
from geo_training.results.tables import Table, markdown
from geo_training.resuming.folder import claim, continued
from geo_training.world import World

_FEWEST_TASKS = 10
_CONFIG_FILE, _ANSWERS_FILE = "calibration.yaml", "answers.jsonl"
# With these a folder can be fitted again, to the same answers or to more.
_FREE = {"held_out", "train_tasks"}


@dataclass(frozen=True)
class Calibration:
    """The result of `calibrate`, which says how well the fit does on held-out queries."""

    tables: list[Table]
    improvement: Estimate
    """How far the error of the shares is below the shipped engine's, on held-out tasks."""

    @property
    def verdict(self) -> str:
        """A few sentences that say whether the fit is better than the shipped engine."""
        better, fall = self.improvement.sign > 0, self.improvement.points()
        return (
            f"The fit is {'better' if better else 'no better'} than the shipped engine. On "
            f"{self.improvement.tasks} held-out queries, the shipped engine's error minus the "
            f"fit's is {fall} points."
            f"{'' if better else ' Give more answers, or use engine=calibrated.'}"
        )


def calibrate(
    answers: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    config: CalibrateConfig | None = None,
    display: Display | None = None,
) -> Calibration:
    """Fit the calibrated engine to another engine's answers, and save it in `out`.

    `answers` is a JSON Lines file or a recording with texts. Without it, the config's engine is
    asked. `out` can then be the `engine` of any environment or command.
    """
    folder, config, display = (
        Path(out).expanduser(),
        config or CalibrateConfig(),
        display or Display(),
    )
    config = continued(folder, config, _CONFIG_FILE)
    with closing(World(config)) as world:
        if answers is not None:
            examples, name = _read(Path(answers).expanduser(), config), Path(answers).name
            _split(examples, config)
        elif isinstance(config.engine, CalibratedSettings):
            raise ConfigError(
                "The calibrated engine cannot be its own teacher. Name another engine."
            )
        else:
            _require(len(world.tasks("train")))
            name = world.engine().name
        with claim(folder, config, _CONFIG_FILE, _FREE):
            if answers is None:
                with world.journaled(folder / "resume"):
                    ask(world, config.edits, folder / _ANSWERS_FILE, display)
                examples = read_answers(folder / _ANSWERS_FILE, config.metric)
            fitting, held_out = _split(examples, config)
            shipped = CalibratedEngine(CalibratedModel.load(), world.cache)
            model = refit(shipped, fitting, name, config.seed, display)
            model.save(folder)
            engines = {"This fit": CalibratedEngine(model, world.cache), "Shipped": shipped}
            rivals = {**engines, "Extractive": open_engine("extractive", world.cache)}
            predicted = {
                key: [
                    predict_shares(e.task.query, e.task.sources, engine)
                    for e in display.track(held_out, key, len(held_out))
                ]
                for key, engine in rivals.items()
            }
            return _report(
                held_out,
                predicted,
                f"Fitted to {len(fitting)} pages of {name}, and tested on {len(held_out)}.",
                folder,
            )


def _read(path: Path, config: CalibrateConfig) -> list[Example]:
    if path.is_dir() or path.suffix == ".npz":
        return recorded_answers(load_recording(path), config.metric)
    return read_answers(path, config.metric)


def _split(
    examples: Sequence[Example], config: CalibrateConfig
) -> tuple[list[Example], list[Example]]:
    """By query, so that no edit of a held-out page is fitted to."""
    queries = sorted({e.task.query for e in examples}, key=lambda q: derive_seed(config.seed, q))
    _require(len(queries))
    held = set(queries[: max(2, round(config.held_out * len(queries)))])
    return [e for e in examples if e.task.query not in held], [
        e for e in examples if e.task.query in held
    ]


def _require(queries: int) -> None:
    if queries < _FEWEST_TASKS:
        raise ConfigError(
            f"There are {queries} queries whose answers cite a source, as [1] does. The fit needs "
            f"{_FEWEST_TASKS}, and better a few hundred. Give more tasks or answers."
        )


def _report(
    examples: Sequence[Example],
    predicted: Mapping[str, Sequence[Sequence[float]]],
    caption: str,
    folder: Path,
) -> Calibration:
    found = {name: agreement.agreement(examples, shares) for name, shares in predicted.items()}
    found["BM25"] = agreement.agreement(examples, [agreement.bm25(e.task) for e in examples])
    seen, nearer = [each.shares.mean(axis=0) for each in examples], dict[str, list[float]]()
    for each, truth, *both in zip(
        examples, seen, predicted["Shipped"], predicted["This fit"], strict=True
    ):
        before, after = np.sqrt(np.nanmean(np.square(np.array(both) - truth), axis=1))
        nearer.setdefault(each.task.query, []).append(before - after)
    tables = agreement.tables(found, agreement.observed(examples), caption)
    result = Calibration(tables, estimate([np.mean(values) for values in nearer.values()]))
    write_file(
        folder / "agreement.md", "\n".join([f"{result.verdict}\n", *map(markdown, tables)]).encode()
    )

    figure, image = Figure((10, 3.5), layout="constrained"), io.BytesIO()
    for axes, (name, shares) in zip(
        figure.subplots(1, len(predicted), sharey=True), predicted.items(), strict=True
    ):
        axes.scatter(100 * np.concatenate(shares), 100 * np.concatenate(seen), s=8, alpha=0.3)
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.7)
        axes.set(title=name, xlabel="Predicted share, in points", ylabel="The answers' share")
        axes.label_outer()
    figure.savefig(image, format="png", dpi=120)
    write_file(folder / "agreement.png", image.getvalue())
    return result
