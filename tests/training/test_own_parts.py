"""A user's own agent, engine and rewriter, and a new entry in the registry."""

import re
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from typer.testing import CliRunner

import geo_agents
import scripted
from geo_agents import registry
from geo_env import ConfigError, StorageError
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_training.benchmark import benchmark, load_benchmark_config
from geo_training.cli import app
from geo_training.config import load_config
from geo_training.dry_run import plan
from runs import geo_train, summary_of

MINE = """
    import json
    import random
    from collections import defaultdict

    import numpy as np

    import scripted
    from geo_agents import LinUCB
    from geo_agents.baselines.fixed import OwnStrategy
    from geo_agents.method import Method, Player, Stage
    from geo_env.rewriting import Rewrite
    from geo_env.settings import Settings

    class Greedy:
        def __init__(self, envs, seed=0, epsilon=0.5):
            self.envs, self.epsilon, self.rng = envs, epsilon, np.random.default_rng(seed)
            self.totals, self.seen = np.zeros(envs.single_action_space.n), {}

        def act(self, observation, info):
            return int(self.totals.argmax())

        def explore(self, observation, info):
            wild = self.rng.random() + random.random() < 2 * self.epsilon
            return self.envs.single_action_space.sample() if wild else self.act(observation, info)

        def update(self, observation, action, reward, after, ended):
            self.totals[action] += reward
            self.seen[int(action), ended] = np.float64(reward)

    class Opaque(Greedy):
        def update(self, *step):
            self.table = defaultdict(float)

    class Saving(Opaque):
        def save(self, folder):
            (folder / "agent.json").write_text(json.dumps({"favourite": 4}))

        def load(self, folder):
            self.totals[json.loads((folder / "agent.json").read_text())["favourite"]] = 1

    class Bold(LinUCB):
        def __init__(self, envs):
            super().__init__(envs, exploration=1.0)

    class OwnLoop:
        def __init__(self, envs):
            pass

        def learn(self, envs, episodes):
            self.first = envs.reset()[1]["task_id"].tolist()
            for _ in range(4):
                envs.step(np.zeros(envs.num_envs, int))
            self.action = 4

        def act(self, observation, info):
            return self.action

    class NthSettings(Settings):
        n: int = 0

    class Nth(Method[NthSettings]):
        settings_type = NthSettings

        def train(self, training):
            training.curves.engine_calls = 7
            return Player(OwnStrategy(training.env.pool[self.settings.n]))

        def restore(self, *where):
            return None

        def cost(self, size):
            return [Stage("Thinking", 7, 0)]

        @classmethod
        def load(cls, folder, saved, device):
            raise NotImplementedError

    class Engine(scripted.Engine):
        made = 0

        def __init__(self, cache, account, noise=0.0, temperature=9):
            super().__init__(noise)
            self.cache, self.account, self.temperature = cache, account, temperature

        def answer(self, requests):
            def pay(missing):
                for _ in missing:
                    self.account.charge(tokens=10)
                    Engine.made += 1
                return [True] * len(missing)

            for request in requests:
                self.cache.compute_missing("mine", [vars(request)], pay)
            return super().answer(requests)

    class Rewriter:
        name = "mine"

        def __init__(self, stamp):
            self.stamp = stamp

        def rewrite(self, requests):
            return [Rewrite(f"{r.document} {self.stamp}") for r in requests]
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    """A module in the current folder, which is not on the path."""
    (tmp_path / "mine.py").write_text(textwrap.dedent(MINE))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def replay(recording):
    return ["env=replay", f"recording={recording}", "episodes=64", "metric=word"]


@pytest.fixture
def live(task_file, call_cache):
    return [f"dataset={task_file}", f"cache={call_cache}", "metric=word", "episodes=4"]


def test_an_agent_gets_its_seed_and_settings_repeats_itself_and_loads(replay, recording, tmp_path):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        changes = ["agent=mine:Greedy", f"seed={seed}", "agent_settings.epsilon=9e-1"]
        assert geo_train(*replay, *changes, out=out).exit_code == 0
    a, b, c = (geo_agents.load(out) for out in "abc")
    assert (type(a).__name__, a.epsilon) == ("Greedy", 0.9)
    assert a.totals.tolist() == b.totals.tolist() != c.totals.tolist()
    assert a.seen == b.seen != {}
    assert a.rng.random() == b.rng.random() != np.random.default_rng(1).random()
    gains = geo_agents.evaluate(
        a, gym.make("GEO-Replay-v0", split="test", recording=recording, metric="word")
    )
    assert gains.tolist() == pytest.approx(summary_of(tmp_path / "a")["gains_by_task"]["agent"])


def test_an_agent_with_a_loop_of_its_own_meets_the_seeds_tasks(replay):
    for out in "ab":
        assert geo_train(*replay, "agent=mine:OwnLoop", out=out).exit_code == 0
    assert geo_agents.load("a").first == geo_agents.load("b").first


def test_what_cannot_be_stored_needs_the_agents_own_save_and_load(replay):
    assert "table cannot be stored" in geo_train(*replay, "agent=mine:Opaque", out="a").output
    with pytest.raises(StorageError, match=r"lacks the agent's table.*load\(folder\)"):
        geo_agents.load("a")
    geo_train(*replay, "agent=mine:Saving", out="b")
    assert geo_agents.load("b").act(None, {}) == 4
    geo_train(*replay, "agent=mine:Bold", out="c")
    assert (type(bold := geo_agents.load("c")).__name__, bold.settings.exploration) == ("Bold", 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("agent=mine:Greedy agent_settings.epsilom=1", "unexpected keyword argument 'epsilom'"),
        ("agent=mine:NthSettings", "cannot be called with (envs"),
        ("agent=mine:Greedy agent_settings.api_key=sk-1", "read it from the environment"),
        ("agent=random env=live engine=mine:Engine engine.nosie=1", "argument 'nosie'"),
        ("agent=random env=live engine=mine:Engine engine.api_key=sk-1", "from the environment"),
        ("agent=random env=live engine=mine:Engine rewriter=mine:Rewriter", "argument: 'stamp'"),
    ],
)
def test_a_call_that_cannot_work_is_refused(replay, changes, message, tmp_path):
    result = geo_train(*replay, *changes.split(), out="run")
    assert (result.exit_code, message in result.output, "sk-1" in result.output) == (1, True, False)
    assert not (tmp_path / "run").exists()


def test_a_benchmark_sweeps_it_and_deals_out_the_settings(replay, tmp_path):
    changes = ["agents=linucb,mine:Greedy", "sweep_agent=mine:Greedy", "seeds=2"]
    changes += ["sweeps.agent_settings.epsilon=[0, 1.0]", "agent_settings.exploration=0.5"]
    results = benchmark(load_benchmark_config("default", [*replay, *changes]), "out")
    never, always = (
        results.arenas[0].gains(name, "word") for name in results.sweeps["agent_settings.epsilon"]
    )
    assert never.mean() == 0 != always.mean()
    (linucb,) = tmp_path.glob("out/agents/linucb-*/seed-0")
    assert geo_agents.load(linucb).settings.exploration == 0.5


def test_the_agents_option_finds_a_module_in_the_current_folder(recording):
    command = ["benchmark", "--env", "GEO-Replay-v0", "--agents", "mine:Greedy", "--out", "out"]
    result = CliRunner().invoke(app, [*command, f"recording={recording}", "episodes=8", "seeds=1"])
    assert (result.exit_code, "mine:Greedy" in result.output) == (0, True)


def test_one_entry_makes_an_agent_known_to_every_command(live, monkeypatch, tmp_path):
    monkeypatch.setitem(registry.AGENTS, "nth", "mine:Nth")
    world = [*live, "engine=scripted:Engine", "rewriter=scripted:Rewriter", "agent_settings.n=3"]
    assert plan(load_config("default", [*world, "agent=nth"]))[0].engine.calls == 7
    assert geo_train(*world, "agent=nth", out="run").exit_code == 0
    config = load_benchmark_config("default", [*world, "agents=nth", "fidelity=null"])
    (arena,) = benchmark(config, "out").arenas
    trained = summary_of(tmp_path / "run")["gains_by_task"]["agent"]
    assert arena.gains("nth", "word")[0].tolist() == trained
    assert trained == pytest.approx([-0.1, 0.2, -0.1, 0.2, -0.1], abs=0.01)
    assert arena.conduct("nth", "training_calls") == 7


def test_models_get_their_settings_the_cache_and_the_limits(live, tmp_path):
    models = [
        "engine=mine:Engine",
        "engine.noise=0.1",
        "rewriter=mine:Rewriter",
        "rewriter.stamp=BULLETS",
    ]
    command = [*live, *models, "agent=fluency", "comparator_tasks=1", f"cache={tmp_path / 'cache'}"]
    assert "Raise max_paid_calls" in geo_train(*command, "max_paid_calls=3", out="run").output
    engine = sys.modules["mine"].Engine
    assert (
        engine.made
        == summary_of(tmp_path / "run")["work"]["training"]["engine_model"]["paid_calls"]
        == 3
    )
    assert geo_train(*command, out="run").exit_code == 0
    gains = summary_of(tmp_path / "run")["gains_by_task"]
    assert gains["agent"] == pytest.approx([0.15] * 5, abs=0.08)
    assert all(gains["nothing"])
    paid = engine.made
    assert geo_train(*command, out="again").exit_code == 0
    assert engine.made == paid


def test_a_language_models_setting_is_passed_on_or_reported(caplog):
    cache = CallCache(False)
    assert open_engine("mine:Engine", cache).temperature == 9
    assert open_engine({"model": "mine:Engine", "temperature": 0.5}, cache).temperature == 0.5
    assert isinstance(
        open_engine({"model": "scripted:Engine", "max_tokens": 5}, cache), scripted.Engine
    )
    assert "scripted:Engine has no argument max_tokens" in caplog.text
    with pytest.raises(ConfigError, match="current folder"):
        open_engine("yours:Engine", cache)


def test_the_manuals_agent_and_engine_work(live, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    (tmp_path / "mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    world = [*live, "engine=mine:Longest", "engine.count=1", "rewriter=scripted:Rewriter"]
    assert geo_train(*world, "agent=mine:Taste", "agent_settings.tasks=3", out="run").exit_code == 0
    summary = summary_of(tmp_path / "run")
    assert summary["engine_calls"] == 30
    assert summary["gains"]["agent"]["mean"] > 0.5
    assert geo_agents.load("run").strategy.name == summary["best_fixed"]
