"""The scripts in examples/ work as written, with real models, and so do the release's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from events import read_curves

ROOT = Path(__file__).parents[1]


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
    result = subprocess.run(
        [sys.executable, ROOT / folder / f"{name}.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"Gain on .*: [+-]\d+\.\d.* points", result.stdout)
    if run:
        assert max(read_curves(tmp_path / "runs" / run)[tag]) >= 10_000
