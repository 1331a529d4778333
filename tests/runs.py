"""Run `geo train`, in this process or in one that a test can kill."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from itertools import count

from typer.testing import CliRunner

import geo_agents.agenticgeo.method
from geo_agents import LMCritic, baselines
from geo_training.cli import app

# Its children start with torch imported, which saves seconds each.
_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(
    ["geo_training.train", "geo_agents.agenticgeo.lm_critic", "sentence_transformers"]
)

# Those that can be made for any environment.
BASELINES = {
    kind.kind: kind
    for kind in (getattr(baselines, name) for name in baselines.__all__)
    if kind.kind not in ("best_sequence", "greedy", "optimal", "most_relevant", "swap")
}


def geo_train(*arguments, out):
    return CliRunner().invoke(app, ["train", *arguments, "--out", str(out)], catch_exceptions=False)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def start_train(*arguments, out, kill_at_critic_step=None, largest_file=None):
    """The process exits with 70 if anything but the command's own errors is raised."""
    command = ["train", *arguments, "--out", str(out)]
    process = _FORKING.Process(target=_train, args=(command, kill_at_critic_step, largest_file))
    process.start()
    return process


def _train(command, kill_at_critic_step, largest_file):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    geo_agents.agenticgeo.method._SECONDS_BETWEEN_CHECKPOINTS = 0
    if largest_file:  # writes past it fail as on a full disk
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    steps, step = count(1), LMCritic._step

    def step_or_die(*arguments):
        if next(steps) == kill_at_critic_step:
            os.kill(os.getpid(), signal.SIGKILL)
        return step(*arguments)

    LMCritic._step = step_or_die
    result = CliRunner().invoke(app, command)
    sys.exit(result.exit_code if isinstance(result.exception, SystemExit | None) else 70)
