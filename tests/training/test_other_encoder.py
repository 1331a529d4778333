"""With another encoder, or a recording that was made with one, the usual one is never loaded."""

import pytest
from typer.testing import CliRunner

import geo_agents
from geo_env.models import encoders
from geo_training.cli import app

ENCODER = "geo_env.synthetic.noisy:WordEncoder"
LIVE = "dataset={tasks} engine=scripted:Engine rewriter=scripted:Rewriter cache=false"
FIELD = f"{LIVE} agents=linucb,racing racing.rounds=1 episodes=4 fidelity=null"


def geo(command, out, **names):
    arguments = [*command.format(**names).split(), "--out", str(out)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def recording(task_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("other-encoder") / "r.npz"
    geo(f"record {LIVE} encoder={ENCODER} chains=0 baselines=1", path, tasks=task_file)
    return path


@pytest.mark.parametrize(
    "command",
    [
        f"train agent=linucb episodes=4 encoder={ENCODER} {LIVE}",
        "train agent=linucb episodes=4 env=sim recording={recording}",
        "train agent=linucb episodes=4 env=replay recording={recording}",
        f"train agent=linucb episodes=4 env=sim report_env=live recording={{recording}} {LIVE}",
        f"benchmark --env GEO-v0 {FIELD} encoder={ENCODER}",
        f"benchmark --env GEO-v0 {FIELD} recording={{recording}} align_on_recording=true",
        f"benchmark --env GEO-v0 {FIELD} recording={{recording}} train_env=sim",
    ],
)
def test_no_second_encoder_is_loaded(command, recording, task_file, tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "revision", lambda name: pytest.fail(f"{name} is loaded"))
    result = geo(command, tmp_path, tasks=task_file, recording=recording)
    assert result.exit_code == 0, result.output
    if command.startswith("train"):
        geo_agents.load(tmp_path)


def test_an_encoder_that_is_not_the_recordings_is_refused(tmp_path):
    result = geo(f"train agent=linucb env=sim encoder={ENCODER}", tmp_path)
    assert (result.exit_code, "made with the encoder" in result.output) == (1, True)
