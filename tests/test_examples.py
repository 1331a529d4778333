"""The scripts in examples/ work as written, with real models, and so do the release's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from events import read_curves
from geo_env import GEOEnv

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def gains_printed_by(script, folder, *arguments):
    settings = {"MINARI_DATASETS_PATH": str(folder / "minari"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    result = subprocess.run(
        [sys.executable, script, *arguments],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    gains = re.findall(r"Gain on .*: ([+-]\d+\.\d).* points", result.stdout)
    assert gains, result.stdout
    return list(map(float, gains))


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["examples", "tests/release/e20f817/examples"])
@pytest.mark.parametrize(
    ("name", "run", "tag"),
    [
        ("custom_agent", "custom", "regret/cumulative"),
        ("ppo_sim_to_live", "ppo", "regret/predicted_cumulative"),
        ("text_agent", None, None),
    ],
)
def test_an_example_prints_its_gain_and_logs_its_regret(folder, name, run, tag, tmp_path):
    gains_printed_by(ROOT / folder / f"{name}.py", tmp_path)
    if run:
        assert max(read_curves(tmp_path / "runs" / run)[tag]) >= 10_000


def test_the_gain_falls_with_every_rival_who_adopts_the_policy(tmp_path):
    gains = gains_printed_by(EXAMPLES / "rivals.py", tmp_path)
    assert (len(gains), gains) == (5, sorted(gains, reverse=True))


def test_stored_episodes_keep_the_agents_gain(tmp_path):
    assert gains_printed_by(EXAMPLES / "offline.py", tmp_path)[0] > 15


@pytest.mark.slow
def test_edits_gain_behind_a_retriever(tmp_path):
    assert sum(gains_printed_by(EXAMPLES / "retrieval.py", tmp_path)) > 0


@pytest.mark.slow
def test_trl_trains_on_the_text_reward_and_the_result_is_a_rewriter(tmp_path, call_cache):
    gains_printed_by(EXAMPLES / "grpo.py", tmp_path, "--steps", "1", "--tokens", "8")
    rewriter = {"model": str(tmp_path / "runs" / "grpo"), "backend": "transformers"}
    rewriter |= {"max_growth": 1, "extra_tokens": 4}
    env = GEOEnv("builtin-facts", engine="calibrated", rewriter=rewriter, cache=call_cache)
    env.reset(seed=0)
    env.step(1)
    assert env.evaluator.tally.rewrites == 1
    assert "grpo" in env.evaluator.rewriter.name
