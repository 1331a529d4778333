"""The scripts in examples/ work as written, with real models."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from events import read_curves

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "run", "tag"),
    [
        ("custom_agent", "custom", "regret/cumulative"),
        ("ppo_sim_to_live", "ppo", "regret/predicted_cumulative"),
        ("text_agent", None, None),
    ],
)
def test_an_example_prints_its_gain_and_logs_its_regret(name, run, tag, tmp_path):
    result = subprocess.run(
        [sys.executable, EXAMPLES / f"{name}.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"Gain on .*: [+-]\d+\.\d.* points", result.stdout)
    if run:
        assert max(read_curves(tmp_path / "runs" / run)[tag]) >= 10_000
