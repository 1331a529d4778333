"""Fit the shipped calibrated engine again, on the reference answers of MS MARCO rows 0-499.

With --growth it also fits to fewer answers, and prints their agreement on rows 500-699.
"""

import argparse
from pathlib import Path

from reference_answers import TEST, TRAINING, msmarco
from rich.console import Console

from geo_env.engines.calibrated import CalibratedEngine
from geo_env.engines.calibrated.model import SHIPPED
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_RANKER
from geo_env.progress import Display
from geo_training.calibrate.agreement import agreement
from geo_training.calibrate.fitting import fit_afresh
from geo_training.calibrate.probe import RememberedStates
from geo_training.results.tables import fraction

FITTED_TO = "model-written answers of one large model"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()

    states, display = RememberedStates(DEFAULT_RANKER), Display(Console(stderr=True))
    shipped = fit_afresh(msmarco(options.data, TRAINING), states, FITTED_TO, display)
    shipped.save(options.out)
    print("| Answers | Spearman | Pearson |\n|---|---|---|", flush=True)
    test = msmarco(options.data, TEST)
    for tasks in (17, 50, 167, 500) if options.growth else ():
        some = msmarco(options.data, range(tasks))
        model = (
            shipped if tasks == 500 else fit_afresh(some, states, FITTED_TO, display, tasks // 2)
        )
        engine = CalibratedEngine(model, CallCache(False), states)
        found = agreement(test, [engine.shares(e.task.query, e.task.sources) for e in test])
        answers = sum(len(each.shares) for each in some)
        print(f"| {answers} | {fraction(found.spearman)} | {fraction(found.pearson)} |", flush=True)


if __name__ == "__main__":
    main()
