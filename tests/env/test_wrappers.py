"""The environments under Gymnasium's standard wrappers, and its ways to reset."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.wrappers import vector

import geo_agents
from geo_agents import PPO, LinUCB, SB3VecEnv
from geo_env import ConfigError, FastCritic, SimEnv
from geo_env.wrappers import VectorRegretLogger

IDS = ["GEO-Edit-v0", "GEO-Sim-v0", "GEO-Replay-v0"]


def first_five(env):
    space = gym.spaces.Box(-1, 1, (5,), np.float32)
    if isinstance(env, gym.vector.VectorEnv):
        return vector.TransformObservation(
            env, lambda rows: rows[:, :5], single_observation_space=space
        )
    return wrappers.TransformObservation(env, lambda row: row[:5], space)


@pytest.mark.parametrize("name", IDS)
def test_every_standard_wrapper_that_applies_plays_an_episode(name):
    for wrap in (
        wrappers.NormalizeObservation,
        wrappers.NormalizeReward,
        wrappers.FlattenObservation,
        wrappers.TimeAwareObservation,
        lambda env: wrappers.FrameStackObservation(env, 2),
        lambda env: wrappers.RescaleObservation(env, np.float32(0), np.float32(1)),
        lambda env: wrappers.ClipReward(env, 0, 1),
        wrappers.Autoreset,
    ):
        env = wrappers.RecordEpisodeStatistics(wrap(gym.make(name, max_episode_steps=5)))
        assert env.reset(seed=0)[0] in env.observation_space
        observation, _, ended, _, info = env.step(0)
        assert (ended, info["episode"]["l"]) == (True, 1)
        assert observation in env.observation_space


def test_sb3s_adapter_keeps_episode_statistics_right():
    recording = vector.RecordEpisodeStatistics(gym.make_vec("GEO-Sim-v0", 2))
    envs = SB3VecEnv(recording)
    envs.reset()
    steps = [envs.step(np.array([0, action])) for action in (1, 2, 3)]
    assert list(recording.length_queue) == [1, 1, 1, 3]
    statistics = steps[-1][3][1]["episode"]
    assert statistics["l"] == 3
    assert statistics["r"] == pytest.approx(sum(step[1][1] for step in steps), abs=1e-6)
    assert "episode" not in steps[0][3][1]


def test_the_last_observation_passes_through_every_observation_wrapper():
    def last(envs):
        envs = SB3VecEnv(envs)
        envs.seed(0)
        envs.reset()
        return envs.step(np.array([0, 1]))[3][0]["terminal_observation"]

    raw = last(gym.make_vec("GEO-Sim-v0", 2))
    normalised = vector.NormalizeObservation(gym.make_vec("GEO-Sim-v0", 2))
    normalised.update_running_mean = False
    normalised.obs_rms.mean, normalised.obs_rms.var = np.float32(1), np.float32(4)
    assert last(normalised) == pytest.approx((raw - 1) / 2)
    rescaled = vector.RescaleObservation(
        first_five(gym.make_vec("GEO-Sim-v0", 2)), np.float32(0), np.float32(1)
    )
    assert last(rescaled) == pytest.approx((raw[:5] + 1) / 2)
    with pytest.raises(ConfigError, match="DictInfoToList"):
        SB3VecEnv(vector.DictInfoToList(gym.make_vec("GEO-Sim-v0", 2)))


@pytest.mark.parametrize("name", IDS)
def test_a_list_of_seeds_gives_the_tasks_of_gymnasiums_own_form(name):
    native, looped = gym.make_vec(name, 3), gym.make_vec(name, 3, vectorization_mode="sync")
    ours, theirs = (envs.reset(seed=[5, 0, 9])[1]["task_id"] for envs in (native, looped))
    assert ours.tolist() == theirs.tolist()

    def later_tasks():
        native.reset(seed=[5, None, 9])
        return [native.step(np.zeros(3, int))[4]["task_id"].tolist() for _ in range(4)]

    assert later_tasks() == later_tasks()
    for wrong in ([1, 2], [1, 2, -3], "123"):
        with pytest.raises(ConfigError, match="list of 3"):
            native.reset(seed=wrong)


def test_a_reset_mask_begins_only_those_episodes_anew(tmp_path):
    native = gym.make_vec("GEO-Sim-v0", 2, autoreset_mode="Disabled")
    envs = VectorRegretLogger(vector.RecordEpisodeStatistics(native), tmp_path)
    envs.reset(seed=0)
    before, _, ended, _, first = envs.step(np.array([0, 1]))
    with pytest.raises(ConfigError, match="reset_mask"):
        envs.step(np.array([0, 2]))
    after, infos = envs.reset(options={"reset_mask": ended, "task": 7})
    assert infos["task_id"][0] == native.single.tasks[7].id
    assert infos["_task_id"].tolist() == [True, False]
    assert np.array_equal(after[1], before[1])
    *_, last = envs.step(np.array([0, 0]))
    assert last["episode"]["l"].tolist() == [1, 2]
    assert envs.curves.cumulative == pytest.approx(100 * sum(first["regret"] + last["regret"]))
    with pytest.raises(ConfigError, match="2 booleans"):
        native.reset(options={"reset_mask": np.array([1, 0])})
    envs.close()


@pytest.mark.parametrize("name", ["GEO-Edit-v0", "GEO-Sim-v0"])
@pytest.mark.parametrize("kind", [LinUCB, PPO])
def test_an_agent_learns_and_is_judged_on_the_wrapped_observation(name, kind, tmp_path):
    envs = first_five(gym.make_vec(name, 4))
    geo_agents.train(agent := kind(envs), envs, 40)
    agent.save(tmp_path)
    env = first_five(gym.make(name, split="test"))
    gains = geo_agents.evaluate(geo_agents.load(tmp_path), env)
    (observation, info), total, ended = env.reset(options={"task": 3}), 0, False
    while not ended:
        observation, reward, ended, _, info = env.step(agent.act(observation, info))
        total += reward
    assert (len(gains), gains[3]) == (len(env.unwrapped.tasks), pytest.approx(total))


def test_the_fast_critic_fills_a_table_as_it_would_state_by_state():
    critic = FastCritic.load()

    class Plain:
        def predict(self, states, strategies):
            assert isinstance(states, list)
            return critic.predict(states, strategies)

    def outcome(critic):
        env = SimEnv(critic=critic, max_rewrites=4)
        env.reset(options={"task": 1})
        return [env.step(action)[4][key] for action, key in ((3, "regret"), (1, "impression"))]

    assert outcome(critic) == pytest.approx(outcome(Plain()), abs=1e-9)
