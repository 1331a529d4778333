"""The ablations and sweeps in the tests' synthetic world, with a tiny random decoder as critic.

The world's preferences are known and simple, so this shows what each part can do, and says
nothing of real engines. It resumes.
"""

import argparse
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console

from geo_training.benchmark import benchmark, load_benchmark_config, print_results

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import scripted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    model, dataset = options.out / "model", options.out / "synthetic.jsonl"
    if not dataset.exists():
        model.mkdir(parents=True, exist_ok=True)
        scripted.save_tiny_model(model)
        # The held-out tasks are the last 8 subjects, each with the target in every place.
        tasks = scripted.make_tasks()
        tasks[16:] = [replace(t, id=f"{t.id}-{n}", target=n) for t in tasks[16:] for n in range(5)]
        dataset.write_text("\n".join(json.dumps(asdict(task)) for task in tasks))
    settings = {
        "dataset": str(dataset),
        "train_split": "0-15",
        "test_split": "16-55",
        "validation_tasks": 0,
        "seeds": options.seeds,
        "engine": "scripted:realistic_engine",
        "rewriter": "scripted:Rewriter",
        "metric": "word",
        "fidelity": None,
        "critic": {"model": str(model), "epochs": 25, "learning_rate": 0.003},
        "evolver": {"model": str(model), "phrase_tokens": 2},
        "evolution.iterations": 25,
    }
    changes = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    shorter = {"engine_calls": ["sweeps.evolution.iterations=[0, 5, 10, 25, 50]"]}
    for preset in ("ablations", "sweeps", "engine_calls"):
        config = load_benchmark_config(preset, changes + shorter.get(preset, []))
        results = benchmark(config, options.out / "benchmark")
        (options.out / "benchmark" / "results.json").replace(options.out / f"{preset}.json")
        print_results(results, Console(markup=False, highlight=False))


if __name__ == "__main__":
    main()
