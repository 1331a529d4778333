import json
from dataclasses import asdict
from pathlib import Path

import gymnasium as gym
import pytest

import scripted

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def small_model():
    return SMALL_MODEL


@pytest.fixture(scope="session")
def call_cache(tmp_path_factory):
    """Shared, so that each text is embedded once in the whole suite."""
    return tmp_path_factory.mktemp("calls")


@pytest.fixture(scope="session")
def make_env(call_cache):
    """GEO-v0 in the scripted world."""

    def make(**changes):
        arguments = {
            "dataset": scripted.make_tasks(),
            "engine": scripted.Engine(),
            "rewriter": scripted.Rewriter(),
            "metric": "word",
            "cache": call_cache,
        }
        return gym.make("GEO-v0", **arguments | changes).unwrapped

    return make


@pytest.fixture(scope="session")
def task_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("tasks") / "tasks.jsonl"
    path.write_text("\n".join(json.dumps(asdict(task)) for task in scripted.make_tasks()))
    return str(path)


@pytest.fixture(scope="session")
def recording(tmp_path_factory, task_file, call_cache):
    """A file with the scripted world's 19 training and 5 test tasks, and no texts."""
    from geo_training.config import RecordConfig
    from geo_training.recording import record

    path = tmp_path_factory.mktemp("recording") / "scripted.npz"
    world = {"engine": "scripted:noisy_engine", "rewriter": "scripted:SigningRewriter"}
    record(RecordConfig(dataset=task_file, cache=str(call_cache), samples=8, **world), path)
    return str(path)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return scripted.save_tiny_model(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def tiny_chat_model(tmp_path_factory, tiny_model):
    """The same with an end token and a chat template."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = tmp_path_factory.mktemp("tiny-chat-model")
    tokenizer = AutoTokenizer.from_pretrained(
        tiny_model, eos_token="~", bos_token="^", unk_token="@"
    )
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}~{% endfor %}"
    tokenizer.save_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(tiny_model, eos_token_id=tokenizer.eos_token_id)
    model.save_pretrained(folder)
    return str(folder)
