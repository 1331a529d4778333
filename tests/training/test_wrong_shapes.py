"""A user's own part or argument of the wrong shape gets an error that shows the right one."""

import sys

import gymnasium as gym
import pytest
from typer.testing import CliRunner

import geo_agents
import scripted
from geo_env import ConfigError, FastCritic, ModelError, load_recording, load_tasks
from geo_env.rewriting import Rewrite
from geo_training.cli import app

ENCODER = "geo_env.synthetic.noisy:WordEncoder"
ANSWERS = '[["Tides follow the moon [1]."]]'
REWRITES = 'Rewrite("The new text.")'
WRONG = """
class Silent:
    name = "silent"
    def answer(self, requests): pass

class Plain:
    name = "plain"
    def rewrite(self, requests): return [r.document + " More." for r in requests]

class OneByOne:
    name = "one by one"
    def answer(self, query, sources): pass

class Sized:
    def __init__(self, observations, actions): pass

class Blind:
    def __init__(self, envs): pass
    def act(self, observation): return 0

class Brief(Blind):
    def act(self, observation, info): return 0
    def update(self, reward): pass
"""


class Replying:
    """An engine and a rewriter that give the same reply to any requests."""

    name = "mine"

    def __init__(self, reply):
        self.answer = self.rewrite = lambda requests: reply


@pytest.mark.parametrize(
    "reply", [None, "So [1].", ["So [1]."], [None], [[None]], [[]], [{"a": 1}]]
)
def test_an_engines_reply(reply):
    with pytest.raises(ModelError, match="mine must return a list of answers") as error:
        gym.make("GEO-Text-v0", engine=Replying(reply), cache=False).reset(seed=0)
    assert ANSWERS in str(error.value)


@pytest.mark.parametrize("agent", [lambda observation, info: 0, scripted.Assertive])
def test_an_agent_that_is_a_function_or_a_class(agent):
    with pytest.raises(ConfigError, match=r"act\(observation, info\)"):
        geo_agents.evaluate(agent, gym.make("GEO-Replay-v0"))
    with pytest.raises(ConfigError, match=r"act\(observation, info\)"):
        geo_agents.train(agent, gym.make_vec("GEO-Replay-v0", 2), episodes=2)


@pytest.mark.parametrize("reply", [None, "Text.", ["Text."], [None], [Rewrite(None)], [], 5])
def test_a_rewriters_reply(reply, make_env):
    env = make_env(rewriter=Replying(reply), encoder=ENCODER)
    env.reset(seed=0)
    with pytest.raises(ModelError, match="mine must return one Rewrite") as error:
        env.step(1)
    assert REWRITES in str(error.value)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"engine": scripted.Engine}, r"Give Engine\(\), not the class"),
        ({"rewriter": scripted.Rewriter}, r"Give Rewriter\(\), not the class"),
        ({"engine": lambda requests: []}, r"a `name` and `answer\(requests\)`"),
        ({"rewriter": str.upper}, r"a `name` and `rewrite\(requests\)`"),
        ({"dataset": 5}, "dataset must be a name, a file, or a list of Task"),
        ({"dataset": iter(scripted.make_tasks())}, "or a list of Task"),
        ({"cache": 5}, "cache must be a name or a path"),
    ],
)
def test_an_argument_of_the_live_environment(argument, message, make_env):
    with pytest.raises(ConfigError, match=message):
        make_env(**argument, encoder=ENCODER)


@pytest.mark.parametrize("name", ["GEO-Edit-v0", "GEO-Sim-v0", "GEO-Replay-v0", "GEO-Text-v0"])
@pytest.mark.parametrize("argument", [{"dataset": 5}, {"split": ["train", "test"]}])
def test_an_argument_of_the_other_environments(name, argument):
    with pytest.raises(ConfigError, match=next(iter(argument))):
        gym.make(name, **argument)


@pytest.mark.parametrize("load", [load_tasks, load_recording, FastCritic.load, geo_agents.load])
def test_a_path_that_is_none(load):
    with pytest.raises(ConfigError, match="must be a name or a path, not None"):
        load(None)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train agent=random engine=wrong:Silent", ANSWERS),
        ("record engine=wrong:Silent", ANSWERS),
        ("check engine=wrong:Silent", ANSWERS),
        ("train agent=random rewriter=wrong:Plain", REWRITES),
        ("check rewriter=wrong:Plain", REWRITES),
        ("train agent=random engine=wrong:OneByOne", "is called as answer(requests)"),
        ("train agent=wrong:Sized", "cannot be called with (envs)"),
        ("train agent=wrong:Blind", "is called as act(observation, info)"),
        ("train agent=wrong:Brief", "update(observation, action, reward, next_observation, ended)"),
    ],
)
def test_a_part_that_a_command_names(command, message, task_file, tmp_path, monkeypatch):
    (tmp_path / "wrong.py").write_text(WRONG)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "wrong", raising=False)
    name, *changes = command.split()
    world = [f"dataset={task_file}", "engine=scripted:Engine", "rewriter=scripted:Rewriter"]
    world += ["cache=false", f"encoder={ENCODER}"]
    out = [] if name == "check" else ["--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, [name, *world, *changes, *out], catch_exceptions=False)
    assert result.exit_code == 1
    assert message in " ".join(result.output.split())
