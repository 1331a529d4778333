import pytest
import yaml


@pytest.fixture(scope="session")
def config_file(tmp_path_factory, task_file, tiny_model, call_cache):
    folder = tmp_path_factory.mktemp("inputs")
    config = {
        "dataset": task_file,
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
