import json
from dataclasses import asdict

import pytest
import yaml

import scripted


@pytest.fixture(scope="session")
def config_file(tmp_path_factory, tiny_model, call_cache):
    folder = tmp_path_factory.mktemp("inputs")
    rows = [json.dumps(asdict(task)) for task in scripted.make_tasks()]
    (folder / "tasks.jsonl").write_text("\n".join(rows))
    config = {
        "dataset": str(folder / "tasks.jsonl"),
        "train_tasks": 6,
        "validation_tasks": 2,
        "engine": "scripted:noisy_engine",
        "rewriter": "scripted:Rewriter",
        "metric": "word",
        "cache": str(call_cache),
        "critic": {"model": tiny_model},
        "evolver": {"model": tiny_model, "phrase_tokens": 2},
        "evolution": {"iterations": 4, "parents": 2, "critic_updates": 1, "evolver_updates": 1},
        "regret_every": 2,
    }
    (folder / "run.yaml").write_text(yaml.safe_dump(config))
    return str(folder / "run.yaml")
