"""The built-in recording, and the fast critic trained on it."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import geo_env
from geo_env import FastCritic, load_recording, seed_strategies


def test_the_recording_is_whole_small_and_without_text():
    recording = load_recording()
    assert Counter(task.split for task in recording.tasks) == {"train": 200, "test": 100}
    assert recording.pool == tuple(seed_strategies())
    chains = Counter(len(chain) for task in recording.tasks for chain in task.rewritten)
    assert chains == {1: 9 * 300, 2: 50, 3: 50}
    for recorded in recording.tasks:
        trials = [*recorded.untouched, *recorded.rewritten.values()]
        assert not any([recorded.task.query, *recorded.task.sources, *(t.text for t in trials)])
    files = Path(geo_env.__file__).parent.rglob("*.npz")
    assert sum(path.stat().st_size for path in files) < 5_000_000


def test_the_critic_is_the_one_that_the_recording_gives():
    recording = load_recording()
    states = [row.state for row in recording.select("test").labels()]
    shipped, refitted = (
        critic.predict(states, recording.pool)
        for critic in (FastCritic.load(), FastCritic.fit(recording))
    )
    assert np.abs(shipped - refitted).max() < 1e-4


@pytest.mark.parametrize("name", ["GEO-Sim-v0", "GEO-Replay-v0"])
def test_with_no_arguments_no_model_is_loaded(name):
    script = (
        f"import sys, gymnasium, geo_env; env = gymnasium.make({name!r}); env.reset(); env.step(1)"
        "\nprint(*{'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys(), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
