"""The tutorials and the README's Python work as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from events import read_curves
from geo_training.benchmark import load_results
from mock_server import MockServer, engine_and_rewriter

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?:Save this as\s`(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
# These would run for ever.
SERVERS = ("tensorboard ", "vllm serve ")


def follow(tutorial, folder, url="http://127.0.0.1:8000/v1"):
    """Save its files and run its commands, in their order. Return what they print, on one line."""
    page = (ROOT / "docs" / "tutorials" / f"{tutorial}.md").read_text(encoding="utf-8")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for name, language, code in BLOCK.findall(page.replace("http://127.0.0.1:8000/v1", url)):
        assert name or language == "sh", f"The reader is not told what to do with: {code}"
        if name:
            (folder / name).write_text(code)
        elif not code.startswith(SERVERS):
            result = subprocess.run(
                ["bash", "-ec", code],
                cwd=folder,
                env=os.environ | path,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stdout + result.stderr
            printed += result.stdout.split()
    return " ".join(printed)


@pytest.mark.slow
def test_a_first_agent_learns_and_is_compared_with_agenticgeo(tmp_path):
    printed = follow("first-agent", tmp_path)
    assert float(re.search(r"mine:Learner (\+[\d.]+) \(", printed)[1]) == pytest.approx(22, abs=1)
    exponents = read_curves(tmp_path / "runs/mine/tensorboard")["regret/exponent"]
    assert exponents[max(exponents)] < 0.9

    printed = follow("compare", tmp_path)
    (arena,) = load_results(tmp_path / "runs" / "compared" / "results.json").arenas
    added = {"noop", "best_sequence", "greedy", "optimal"}
    assert set(arena.runs) == {"mine:Learner", "agenticgeo", "swap"} | added
    assert re.search(r"Against agenticgeo.* leads on \d+ of 200 tasks", printed)


@pytest.mark.slow
def test_an_engine_on_a_scripted_server_is_calibrated_and_judges_a_policy(tmp_path):
    with MockServer(engine_and_rewriter) as server:
        printed = follow("own-engine", tmp_path, server.url)
    assert re.search(r"Real gain on 12 held-out tasks: [+-]\d", printed)
    assert 60 < len(server.requests) < 200


def test_the_bakerys_page_gets_the_facts_about_bread(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "bakery", tmp_path / "bakery")
    follow("improve-a-page", folder)
    page = (folder / "better" / "optimized.html").read_text()
    facts = (folder / "facts.txt").read_text().splitlines()
    assert [fact in page for fact in facts] == [True, True, True, False, False]
    assert (folder / "audit" / "report.html").exists()


def test_the_readmes_python_gains(capsys):
    blocks = BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    (code,) = (code for _, language, code in blocks if language == "python")
    exec(code, {})
    assert sum(map(float, re.findall(r"reward (\S+),", capsys.readouterr().out))) > 0
