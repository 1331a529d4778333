"""Stores a tiny example of every format, and lists the public names.

It ran on the release e20f817, with that checkout's packages and `tests/` on PYTHONPATH:
`python store.py e20f817`. The tasks, engine and rewriter are the scripted ones. What it wrote is
never written again, since it stands for what users have on their disks.
"""

import importlib
import json
import os
import pkgutil
import shutil
import sys
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

import scripted
from geo_env import ModelError
from geo_env.models import CallCache, ModelClient, Request
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_training.cli import app
from mock_server import MockServer, chat

WORLD = """
dataset: tasks.jsonl
train_tasks: 3
test_tasks: 2
engine: scripted:noisy_engine
rewriter: scripted:SigningRewriter
metric: word
cache: false
regret_every: 2
racing: {rounds: 2, labelled_tasks: 2, entrants: 2, moves: 1}
critic: {model: model, lora_rank: 1, head_width: 4}
evolver: {model: model, lora_rank: 1, phrase_tokens: 2}
evolution: {iterations: 3, parents: 2, exploit: 2, explore: 1}
archive: {capacity: 10, pool_size: 10}
"""
AGENTICGEO = "train world.yaml agent=agenticgeo validation_tasks=1"
RACING = "train world.yaml agent=racing"
POLICY = "train world.yaml dataset=builtin recording=recording.npz episodes=32"
LIVE_POLICY = "train world.yaml agent=thompson episodes=8 comparator_tasks=1"
COMMANDS = {
    "recording.npz": "record world.yaml samples=2 baselines=2 chains=1",
    "agenticgeo": AGENTICGEO,
    "agenticgeo-interrupted": AGENTICGEO,
    "racing": RACING,
    "racing-interrupted": RACING,
    "thompson-interrupted": LIVE_POLICY,
    "linucb": f"{POLICY} agent=linucb env=replay agent_settings.dimensions=1",
    "planner": f"{POLICY} agent=planner env=sim",
    "ppo": f"{POLICY} agent=ppo env=sim agent_settings.policy_kwargs.net_arch=[]",
    "replay-benchmark": "benchmark base=world.yaml dataset=builtin recording=recording.npz "
    "episodes=32 seeds=2 --env GEO-Replay-v0 --agents random,best_fixed",
    "live-benchmark": "benchmark base=world.yaml validation_tasks=0 fidelity=null episodes=8 "
    "rewriter.extra_tokens=0 sft.model=model sft.candidates=2 sft.lora_rank=1 autogeo_model={url} "
    "--agents agenticgeo,autogeo,cite_sources_sft,best_fixed,authoritative,scripted:Assertive",
    "page": "optimize page.md --query law --rival rival.md --config world.yaml --run racing "
    "--set stop=fixed --set max_attempts=1 --set fidelity.entailment=null --set calls=2",
}
# The engine fails after so many calls.
INTERRUPTED = {"agenticgeo-interrupted": 49, "racing-interrupted": 23, "thompson-interrupted": 14}


def store_model():
    (folder := Path("model")).mkdir()
    scripted.save_tiny_model(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, eos_token="~", bos_token="^", unk_token="@")
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}~{% endfor %}"
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 4, "num_hidden_layers": 1}
    config = AutoConfig.from_pretrained(
        folder, eos_token_id=tokenizer.eos_token_id, tie_word_embeddings=True, **sizes
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)


@contextmanager
def engine_failing_after(calls):
    answer, asked = scripted.Engine.answer, []

    def failing(engine, requests):
        if calls and len(asked) >= calls:
            raise ModelError("The engine is down.")
        asked.extend(requests)
        return answer(engine, requests)

    scripted.Engine.answer = failing
    yield
    scripted.Engine.answer = answer


def store_runs():
    ran = {}
    with MockServer(lambda body: chat(scripted.advise(body["messages"][-1]["content"]))) as server:
        for out, command in COMMANDS.items():
            ran[out] = command.format(url=server.url)
            with engine_failing_after(INTERRUPTED.get(out)):
                result = CliRunner().invoke(
                    app, [*ran[out].split(), "--out", out], catch_exceptions=False
                )
            assert result.exit_code == (out in INTERRUPTED), result.output
    Path("commands.json").write_text(json.dumps(ran, indent=1) + "\n")


def store_cache():
    with closing(CallCache("cache")) as cache:
        request = Request(system="Be brief.", prompt="Why?", max_tokens=9, temperature=1, seed=3)
        ModelClient(scripted.Model(lambda request: "Because."), cache).generate([request])
        SentenceEncoder(DEFAULT_ENCODER, cache).encode(["law lease"])


def store_names():
    names = {}
    for package in map(importlib.import_module, ("geo_env", "geo_agents", "geo_training")):
        inner = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for module in (package, *(importlib.import_module(m.name) for m in inner if m.ispkg)):
            names[module.__name__] = " ".join(module.__all__)
    # What the docs and examples use, and what the public functions take and return.
    names["geo_training.config"] = "OptimizeConfig PolicyConfig RecordConfig RunConfig load_config"
    names["geo_training.intervals"] = "Estimate estimate paired_difference"
    names["geo_training.progress"] = "Display"
    names["geo_training.summary"] = "Paused PolicySummary Summary"
    names["geo_training.train"] = "train"
    Path("names.json").write_text(json.dumps(names, indent=1) + "\n")


def leave_out_the_machine():
    """Curves are named after the host, and a critic names its model by an absolute path."""
    for path in list(Path().rglob("tensorboard")):
        shutil.rmtree(path)
    for path in [*Path().rglob("*.lock"), *Path().rglob("*.svg"), *Path().rglob("report.html")]:
        path.unlink()
    for path in Path().rglob("*.json"):
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    tasks = scripted.make_tasks()[:10]
    Path("tasks.jsonl").write_text("".join(json.dumps(asdict(task)) + "\n" for task in tasks))
    Path("world.yaml").write_text(WORLD.lstrip())
    Path("page.md").write_text("# Leases\n\nThis page tells tenants what a lease may say.\n")
    Path("rival.md").write_text("A rival page on leases.\n")
    for step in (store_model, store_runs, store_cache, store_names, leave_out_the_machine):
        step()
