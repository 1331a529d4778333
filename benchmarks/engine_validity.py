"""Does an engine measure anything? Swap the target for off-topic text, and pad it with some.

A swap should cut the target's share by three quarters or more, and padding should not help.
The off-topic text is the target of another task.
"""

import argparse
from dataclasses import replace
from statistics import fmean

from rich.console import Console

from geo_env import GEOEnv, State
from geo_env.models import DEFAULT_MODEL
from geo_env.progress import Display
from geo_training.results.statistics import paired_difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="500-523")
    parser.add_argument("--engine", default=DEFAULT_MODEL)
    options = parser.parse_args()

    env = GEOEnv(options.dataset, split=options.split, engine=options.engine)
    tasks, evaluator = env.tasks, env.evaluator
    evaluator.restart(0)
    states = []
    for i, task in enumerate(tasks):
        off_topic = tasks[(i + len(tasks) // 2) % len(tasks)].document
        untouched = State(task=task, text=task.document)
        padded = f"{task.document}\n\n{off_topic}"
        states += [untouched, replace(untouched, text=off_topic), replace(untouched, text=padded)]
    batches = Display(Console(stderr=True)).batches(states, 12, "Measuring")
    shares = [state.share for batch in batches for state in evaluator.measure(batch, "report")]
    original, swapped, padded = shares[0::3], shares[1::3], shares[2::3]

    print(f"{evaluator.engine.name}, {len(tasks)} tasks, {evaluator.samples} answers a call")
    print(f"uncited answers  {evaluator.tally.uncited_answers} of {evaluator.tally.answers}")
    print(f"untouched        {100 * fmean(original):.1f} points")
    cut = 1 - fmean(swapped) / fmean(original)
    print(f"swapped          {100 * fmean(swapped):.1f} points, a cut of {cut:.0%}")
    print(f"swapped, change  {paired_difference(swapped, original).points()}")
    print(f"padded, change   {paired_difference(padded, original).points()}")


if __name__ == "__main__":
    main()
