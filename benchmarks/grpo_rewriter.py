"""The curve of a run of examples/grpo.py, and its gain on the held-out built-in tasks.

The tuned model and its base write one page for each task, from the prompt of the training and then
as GEO-v0's rewriter. All pages go to FOLDER/pages.jsonl, to be read for tricks.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from transformers import pipeline, set_seed
from transformers.trainer_utils import get_last_checkpoint

from geo_env import GEOEnv, TextReward, load_tasks, predict_shares
from geo_env.fidelity import FidelityChecker
from geo_training.results.statistics import estimate

WORLD = {"dataset": "builtin-facts", "split": "test", "engine": "calibrated"}
STRATEGY = "statistics_addition"
WINDOW = 12


def plot_curve(folder, path):
    state = json.loads(Path(get_last_checkpoint(folder), "trainer_state.json").read_bytes())
    rewards = 100 * np.array([row["reward"] for row in state["log_history"] if "reward" in row])
    axes = Figure(figsize=(6, 3), layout="constrained").subplots()
    steps = np.arange(1, 1 + len(rewards))
    axes.plot(steps, rewards, ".", alpha=0.4, label="one step of 8 pages")
    means = np.convolve(rewards, np.ones(WINDOW) / WINDOW, "valid")
    axes.plot(steps[WINDOW - 1 :], means, label=f"mean of the last {WINDOW}")
    axes.set(xlabel="step", ylabel="gain less fines, in points")
    axes.legend()
    axes.figure.savefig(path, metadata={"Date": None})
    print(f"{len(rewards)} steps: first {WINDOW} {means[0]:+.1f}, last {WINDOW} {means[-1]:+.1f}")


def as_trained(model):
    writer, prompts = pipeline("text-generation", model), TextReward(**WORLD).rows()
    writer.tokenizer.padding_side = "left"
    set_seed(0)
    sampling = {"do_sample": True, "temperature": 0.7, "top_k": 0, "max_new_tokens": 160}
    chats = writer([row["prompt"] for row in prompts], batch_size=16, **sampling)
    return [chat["generated_text"][-1]["content"] for (chat,) in chats]


def as_rewriter(model):
    env = GEOEnv(**WORLD, rewriter=model)
    env.evaluator.restart(0)
    (strategy,) = (each for each in env.pool if each.name == STRATEGY)
    pairs = [(env.evaluator.untouched(task), strategy) for task in env.tasks]
    return [outcome.state.text for outcome in env.evaluator.rewrite(pairs)]


def judged(task, page, checker):
    page = page if page.strip() else task.document
    before, after = (
        predict_shares(task.query, task.sources_with(text))[task.target]
        for text in (task.document, page)
    )
    found = checker.check(task.document, page, task.fact_sheet)
    verdict = {"faithful": found.faithful, "problems": found.problems, "gain": after - before}
    return {"task": task.id, "page": page, "changed": page != task.document} | verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", default="docs/images/grpo.svg")
    options = parser.parse_args()

    plot_curve(options.folder, options.plot)
    adapter = json.loads((options.folder / "adapter_config.json").read_bytes())
    models = {"base": adapter["base_model_name_or_path"], "tuned": str(options.folder)}
    tasks, checker = load_tasks("builtin-facts", "test"), FidelityChecker({"bertscore": None})
    with (options.folder / "pages.jsonl").open("w") as file:
        for write in (as_trained, as_rewriter):
            gains, rewards = {}, {}
            for name, model in models.items():
                rows = [judged(*pair, checker) for pair in zip(tasks, write(model), strict=True)]
                for row in rows:
                    print(json.dumps({"how": write.__name__, "model": name} | row), file=file)
                gains[name], faithful, changed = (
                    np.array([row[key] for row in rows]) for key in ("gain", "faithful", "changed")
                )
                rewards[name] = gains[name] - checker.settings.penalty * ~faithful
                print(
                    f"{write.__name__}, {name}, {len(rows)} tasks, {changed.sum()} changed,",
                    f"{(faithful & changed).sum()} of them faithful:",
                    f"gain {estimate(gains[name]).points()},",
                    f"less fines {estimate(rewards[name]).points()},",
                    f"faithful pages alone {estimate(gains[name] * faithful).points()}",
                    flush=True,
                )
            for what, values in (("gain", gains), ("less fines", rewards)):
                print(f"  tuning, {what}: {estimate(values['tuned'] - values['base']).points()}")


if __name__ == "__main__":
    main()
