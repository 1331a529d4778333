"""Make the rewrites that fidelity_accuracy.py scores, without their labels."""

import argparse
import json

from geo_env import GEOEnv, State


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["train", "test"])
    parser.add_argument("--tasks", type=int, default=16)
    parser.add_argument("--each", type=int, default=8, help="strategies for each task, in rotation")
    options = parser.parse_args()

    env = GEOEnv(split=options.split, engine="extractive", rewriter={"batch_size": 5})
    env.evaluator.restart(0)
    pairs = [
        (State(task=task, text=task.document), env.pool[(i * options.each + n) % len(env.pool)])
        for i, task in enumerate(env.tasks[: options.tasks])
        for n in range(options.each)
    ]
    for (state, strategy), outcome in zip(pairs, env.evaluator.rewrite(pairs), strict=True):
        if outcome.state.text != state.text:
            row = {"task": state.task.id, "strategy": strategy.name, "rewrite": outcome.state.text}
            print(json.dumps({"split": options.split} | row, ensure_ascii=False))


if __name__ == "__main__":
    main()
