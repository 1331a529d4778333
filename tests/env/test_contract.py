"""What every environment keeps to, alone and in its vector forms."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.env_util import make_vec_env

import scripted
from geo_agents import SB3VecEnv
from geo_env import ConfigError, load_tasks

NUMERIC = ["live", "sim", "sim with a rewriter", "sim with a long episode", "replay"]
EDITS = ["packaged edits", "edits", "edits with any engine"]
ALL = [*NUMERIC, *EDITS, "text"]
everywhere = pytest.mark.parametrize("world", ALL, indirect=True)
numeric = pytest.mark.parametrize("world", NUMERIC, indirect=True)


@pytest.fixture
def world(request, recording, call_cache):
    """An id and its arguments."""
    texts = {"dataset": scripted.make_tasks(), "cache": call_cache}
    engine, rewriter = {"engine": "scripted:noisy_engine"}, {"rewriter": "scripted:Rewriter"}
    facts = {"dataset": load_tasks("builtin-facts")[:4], "cache": call_cache}
    return {
        "packaged edits": ("GEO-Edit-v0", {"noise": 1}),
        "edits": ("GEO-Edit-v0", facts),
        "edits with any engine": ("GEO-Edit-v0", facts | {"engine": "scripted:Quoting"}),
        "live": ("GEO-v0", texts | engine | rewriter),
        "sim": ("GEO-Sim-v0", {"recording": recording}),
        "sim with a rewriter": ("GEO-Sim-v0", texts | rewriter | {"critic": "scripted:Critic"}),
        "sim with a long episode": ("GEO-Sim-v0", {"recording": recording, "max_rewrites": 9}),
        "replay": ("GEO-Replay-v0", {"recording": recording, "max_rewrites": 3}),
        "text": ("GEO-Text-v0", texts | engine),
    }[request.param]


def make(world, **changes):
    return gym.make(f"geo_env:{world[0]}", **world[1] | changes).unwrapped


def make_vec(world, count, **changes):
    return gym.make_vec(world[0], count, **world[1] | changes)


def move(info, rng):
    if "action_mask" not in info:
        return f"{info['document']} {rng.choice(['ASSERTIVE', 'SIMPLE', 'größer 検索'])}"
    allowed = np.flatnonzero(info["action_mask"])
    return rng.choice(allowed[1:]) if len(allowed) > 1 else 0


def stop(env):
    return "" if env.action_space.dtype == str else 0


def episode(env, seed):
    rng, steps = np.random.default_rng(seed), []
    _, info = env.reset(seed=seed)
    while not (steps and steps[-1][2]):
        steps.append(env.step(move(info, rng)))
        info = steps[-1][4]
    return steps


@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
@pytest.mark.parametrize("world", [*NUMERIC, *EDITS], indirect=True)
def test_sb3_makes_it_from_its_id(world):
    envs = make_vec_env(world[0], 2, env_kwargs=world[1])
    assert envs.reset().shape == (2, *envs.observation_space.shape)
    assert envs.step(np.array([0, 0]))[2].all()
    with pytest.raises(ConfigError, match='render_mode="ansi"'):
        make(world, render_mode="rgb_array")


@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
@pytest.mark.parametrize("name", ["GEO-Edit-v0", "GEO-Sim-v0", "GEO-Replay-v0"])
def test_ppo_learns_from_an_id_alone(name):
    assert PPO("MlpPolicy", name, n_steps=8, batch_size=8).learn(8).num_timesteps == 8


@everywhere
def test_it_passes_gymnasiums_checker(world):
    env = make(world, render_mode="ansi")
    check_env(env)
    env.reset(seed=0)
    assert "baseline" in env.render()


@numeric
def test_it_passes_sb3s_checker_and_has_the_live_spaces(world, make_env):
    env, live = make(world), make_env()
    sb3_check_env(env)
    assert (env.observation_space, env.action_space) == (live.observation_space, live.action_space)
    assert env.layout == live.layout


@pytest.mark.parametrize("world", EDITS, indirect=True)
def test_an_edit_world_passes_sb3s_checker_and_ignores_a_masked_action(world):
    sb3_check_env(env := make(world))
    assert (env.observation_space.shape, env.action_space.n) == ((147,), 17)
    action = np.flatnonzero(env.reset(seed=0)[1]["action_mask"])[1]
    before, *_ = env.step(action)
    after, reward, _, _, info = env.step(action)
    assert (reward, info["masked_action"], info["applied"]) == (0, True, (f"add_{action}",))
    assert np.flatnonzero(before != after).tolist() == [145]


@everywhere
def test_a_seed_repeats_an_episode(world):
    env = make(world)
    assert data_equivalence(episode(env, 1), episode(env, 1))
    assert len({episode(env, seed)[-1][4]["task_id"] for seed in range(5)}) > 1


@everywhere
@pytest.mark.parametrize("reward", ["step", "final"])
def test_rewards_add_up_to_final_minus_baseline(world, reward):
    env = make(world, reward=reward)
    for seed in range(8):
        steps = episode(env, seed)
        info, rewards = steps[-1][4], [step[1] for step in steps]
        assert sum(rewards) == pytest.approx(info["impression"] - info["baseline"])
        assert all(step[0] in env.observation_space and not step[3] for step in steps)
        assert len(steps) <= env.settings.max_rewrites
        if reward == "final":
            assert not any(rewards[:-1])
            assert info["engine_calls"] == 2
            assert all(step[4]["impression"] == info["baseline"] for step in steps[:-1])


@everywhere
def test_stopping_ends_the_episode_and_mistakes_change_nothing(world):
    env = make(world)
    with pytest.raises(ConfigError, match="reset"):
        env.step(stop(env))
    _, first = env.reset(seed=0, options={"task": 2})
    assert first["task_id"] == env.tasks[2].id
    for action in (-1, getattr(env.action_space, "n", 10), 1.5, None, [1], b"text", "\ud800"):
        with pytest.raises(ConfigError):
            env.step(action)
    with pytest.raises(ConfigError, match="from 0 to"):
        env.reset(options={"task": 999})
    _, reward, ended, _, info = env.step(stop(env))
    assert (reward, ended, info["engine_calls"]) == (0, True, 1)
    assert info["impression"] == first["baseline"]
    with pytest.raises(ConfigError, match="has ended"):
        env.step(stop(env))
    with pytest.raises(ConfigError, match="did you mean 'max_rewrites'"):
        make(world, max_rewrite=1)


@numeric
def test_a_masked_action_uses_up_a_step_and_pays_nothing(world):
    env = make(world)
    env.reset(seed=0, options={"task": 0})
    before, *_ = env.step(4)
    assert not env.action_masks()[4]
    after, reward, _, _, info = env.step(4)
    assert (reward, info["masked_action"], info["applied"]) == (0, True, ("authoritative",))
    assert before[-2] - after[-2] == pytest.approx(1 / env.settings.max_rewrites)
    assert after[-11:-2].tolist() == [0, 0, 0, 1, 0, 0, 0, 0, 0]


@numeric
def test_probing_finds_the_tasks_preference_without_advancing(world):
    env = make(world)
    for task, best in ((0, "authoritative"), (1, "easy_to_understand")):
        env.reset(seed=0, options={"task": task})
        assert env.pool[env.probe(env.pool).argmax()].name == best
        assert env.state.applied == ()


@everywhere
def test_the_native_vector_form_of_one_is_the_single_environment(world):
    single, vector, rng = make(world), make_vec(world, 1), np.random.default_rng(0)
    (observation, info), ended = single.reset(seed=3), False
    observations, infos = vector.reset(seed=3)
    while not ended:
        action = move(info, rng)
        observation, reward, ended, _, info = single.step(action)
        observations, rewards, all_ended, _, infos = vector.step([action])
        (first,) = gym.vector.utils.iterate(vector.observation_space, observations)
        assert data_equivalence(first, observation)
        assert (rewards.tolist(), all_ended.tolist()) == ([reward], [ended])
        assert data_equivalence(vector.episodes[0].info(), info)
        assert all(np.all(infos[key][0] == info[key]) for key in infos if key[0] != "_")


@everywhere
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_vector_episodes_begin_anew_and_keep_their_own_accounts(world, mode):
    envs = gym.wrappers.vector.DictInfoToList(make_vec(world, 5, autoreset_mode=mode))
    rng, totals, finished = np.random.default_rng(0), np.zeros(5), 0
    envs.reset(seed=0)
    for _ in range(12):
        episodes, idle = envs.unwrapped.episodes, stop(envs.unwrapped.single)
        actions = [move(episodes[i].info(), rng) if rng.random() < 0.7 else idle for i in range(5)]
        observations, rewards, ended, _, infos = envs.step(actions)
        assert observations in envs.observation_space
        totals += rewards
        for i in np.flatnonzero(ended):
            last = infos[i]["final_info"] if mode == "SameStep" else infos[i]
            assert totals[i] == pytest.approx(last["impression"] - last["baseline"])
            totals[i], finished = 0, finished + 1
    assert finished > 8


@numeric
def test_sb3s_adapter_resets_in_the_same_step(world):
    envs = SB3VecEnv(make_vec(world, 2))
    envs.seed(0)
    first = envs.reset()
    observations, _, ended, infos = envs.step(np.array([0, 4]))
    assert ended.tolist() == [True, False]
    assert np.array_equal(infos[0]["terminal_observation"][:-2], first[0][:-2])
    assert (infos[0]["terminal_observation"][-2], observations[0][-2]) == (0, 1)
    assert "terminal_observation" not in infos[1]
    assert [mask[4] for mask in envs.env_method("action_masks")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("world", ["live", "sim", "replay", "text", "edits"], indirect=True)
def test_it_works_in_a_spawned_process(world):
    single, rng = make(world), np.random.default_rng(0)
    action = move(single.reset(seed=5)[1], rng)
    build = partial(gym.make, f"geo_env:{world[0]}", **world[1])
    envs = gym.vector.AsyncVectorEnv(
        [build], context="spawn", shared_memory=world[0] != "GEO-Text-v0"
    )
    try:
        envs.reset(seed=5)
        observations, rewards, *_ = envs.step([action])
    finally:
        envs.close()
    observation, reward, *_ = single.step(action)
    assert data_equivalence(
        next(gym.vector.utils.iterate(envs.observation_space, observations)), observation
    )
    assert rewards.tolist() == [reward]


copying = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)


@everywhere
@copying
def test_a_copy_goes_on_as_the_original_would(world, copied):
    def carry_on(env):
        rng, info, seen = np.random.default_rng(1), env.unwrapped.episode.info(), []
        for _ in range(7):
            *step, info = env.step(move(info, rng))
            seen.append((*step, info["task_id"], info["applied" if "applied" in info else "query"]))
            info = env.reset()[1] if step[2] else info
        return seen

    env, untouched = (gym.make(world[0], **world[1]) for _ in range(2))
    env = copied(env)
    for each in (env, untouched):
        each.step(move(each.reset(seed=0)[1], np.random.default_rng(0)))
    other, expected = copied(env), carry_on(untouched)
    assert data_equivalence(carry_on(other), expected, exact=True)
    other.close()
    assert data_equivalence(carry_on(env), expected, exact=True)


@everywhere
@copying
def test_a_copy_of_a_vector_form_goes_on_too(world, copied):
    def carry_on(envs, steps):
        rng, episodes = np.random.default_rng(steps), lambda: envs.unwrapped.episodes
        return [
            envs.step([move(episodes()[i].info(), rng) for i in range(2)])[:4] for _ in range(steps)
        ]

    envs = make_vec(world, 2)
    envs.reset(seed=0)
    carry_on(envs, 1)
    assert data_equivalence(carry_on(copied(envs), 6), carry_on(envs, 6), exact=True)
