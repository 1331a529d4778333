import gymnasium as gym
import minari
import numpy as np
import pytest

import geo_agents
import scripted
from geo_agents import export_minari
from geo_env import ConfigError, extras


@pytest.fixture(autouse=True)
def minari_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def assert_replays(name):
    dataset = minari.load_dataset(name)
    env = dataset.recover_environment()
    seeds = [row["seed"] for row in dataset.storage.get_episode_metadata(range(len(dataset)))]
    for seed, episode in zip(seeds, dataset, strict=True):
        env.reset(seed=seed)
        played = [env.step(action) for action in episode.actions]
        assert [step[1] for step in played] == pytest.approx(episode.rewards)
        assert [step[2] for step in played] == episode.terminations.tolist()
        assert not episode.truncations.any()
    return dataset, episode, played[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("GEO-Edit-v0", geo_agents.Optimal),
        ("GEO-Replay-v0", geo_agents.RandomAgent),
        ("GEO-Sim-v0", lambda env: geo_agents.TabuPlanner(geo_agents.FastCritic.load())),
    ],
)
def test_minari_loads_the_episodes_and_recovers_their_environment(name, make):
    env = gym.make(name, split="test")
    export_minari(make(env), env, "geo/agent-v0", 5)
    dataset, episode, last = assert_replays("geo/agent-v0")
    assert dataset.total_episodes == 5
    assert np.array_equal(episode.observations[-1], last[0])
    assert all(episode.infos["action_mask"][n, action] for n, action in enumerate(episode.actions))


def test_a_writers_texts_are_stored_whole(task_file, tmp_path, monkeypatch):
    class Writer:
        def act(self, observation, info):
            return observation["document"] + " ASSERTIVE größer 検索"

    monkeypatch.chdir(task_file.rpartition("/")[0])
    env = gym.make("GEO-Text-v0", dataset="tasks.jsonl", engine="scripted:Engine", cache=False)
    export_minari(Writer(), env, "writer-v0", 2)
    monkeypatch.chdir(tmp_path)
    _, episode, last = assert_replays("writer-v0")
    assert episode.observations["document"][-1] == episode.actions[-1] == last[0]["document"]


def test_what_cannot_be_stored_is_refused_before_any_episode(monkeypatch):
    env = gym.make("GEO-Edit-v0")
    export_minari(geo_agents.Swap(env), env, "swap-v0", 1)
    objects = gym.make("GEO-Text-v0", dataset=scripted.make_tasks(), engine=scripted.Engine())
    for world, name, message in (
        (env, "swap-v0", "exists"),
        (env, "no version", "not a Minari id"),
        (objects, "other-v0", "names and paths"),
    ):
        with pytest.raises(ConfigError, match=message):
            export_minari(geo_agents.Swap(env), world, name, 1)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"\.\[minari\]"):
        export_minari(geo_agents.Swap(env), env, "other-v0", 1)
