import gymnasium as gym
import numpy as np
import pytest

from geo_env import ConfigError, Recording, StorageError, Task, load_recording, seed_strategies
from geo_env.storage import write_arrays
from geo_env.surrogate import RecordedTask, Trial, save_recording


def trial(*shares, failure=None):
    return Trial(np.repeat(np.float32(shares)[:, None], 3, axis=1), "", 0, failure)


@pytest.fixture
def small():
    """One task. Alone, the second strategy is best. The first leads to a better chain."""
    task = RecordedTask(Task("only", "", ("", ""), 0), "train", "", np.zeros(10, np.float32))
    task.untouched = [trial(0.25, 0.25), trial(0.125, 0.375)]
    task.rewritten = {
        (0,): trial(0, 0.25),
        (1,): trial(0.25, 0.75),
        (2,): trial(failure="cut_off"),
        (0, 1): trial(0.75, 1),
    }
    return Recording({"samples": 2}, "none", 1, seed_strategies()[:3], np.zeros((3, 1)), [task])


def replay(recording, **arguments):
    env = gym.make("GEO-Replay-v0", recording=recording, **arguments).unwrapped
    env.reset(seed=0)
    return env


def test_it_knows_each_actions_regret(small):
    assert replay(small).regrets().tolist() == [0.25, 0.375, 0, 0.25]
    assert replay(small).step(1)[4]["regret"] == 0.375
    env = replay(small, max_rewrites=2)
    assert env.regrets().tolist() == [0.625, 0, 0.375, 0.625]
    env.step(1)
    assert env.action_masks().tolist() == [True, False, True, False]
    assert env.regrets().tolist() == [0.75, 0.75, 0, 0.75]
    assert env.step(3)[4]["masked_action"]


def test_it_draws_the_recorded_samples(small):
    env, seen = replay(small, samples=1), []
    for _ in range(200):
        env.reset()
        info = env.step(2)[4]
        seen.append((info["baseline"], info["impression"]))
    baselines, shares = np.transpose(seen)
    assert (set(baselines), set(shares)) == ({0.125, 0.25, 0.375}, {0.25, 0.75})
    assert (baselines.mean(), shares.mean()) == pytest.approx((0.25, 0.5), abs=0.05)


def test_a_failed_rewrite_pays_nothing_as_it_does_live(small):
    _, reward, _, _, info = replay(small).step(3)
    assert (reward, info["rewrite_failure"], info["engine_calls"]) == (0, "cut_off", 1)


def test_it_offers_any_of_the_recorded_strategies_and_no_other(small):
    seeds = seed_strategies()
    assert replay(small, strategies=seeds[1::-1]).regrets().tolist() == [0.25, 0, 0.375]
    with pytest.raises(ConfigError, match="lacks the strategy 'authoritative'"):
        replay(small, strategies="seeds")
    with pytest.raises(ConfigError, match="not recorded"):
        replay(small).probe(seeds[3:4])
    with pytest.raises(ConfigError, match="longest chain has 2"):
        replay(small, max_rewrites=3)
    with pytest.raises(ConfigError, match="no tasks in split 'test'"):
        replay(small, split="test")


def test_features_of_another_version_are_refused(small):
    small.features_version = 0
    with pytest.raises(ConfigError, match="made with the features 0"):
        replay(small)


def test_a_recording_survives_its_file(small, tmp_path):
    save_recording(small, tmp_path / "small.npz")
    loaded = load_recording(tmp_path / "small.npz")
    assert list(loaded.labels()) == list(small.labels())
    assert [labelled.gains for labelled in loaded.labels()] == [(-0.125, 0.25, 0), (0.75,)]


def test_a_damaged_or_later_file_is_a_clear_error(small, tmp_path):
    path = tmp_path / "small.npz"
    save_recording(small, path)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-40], whole[:100] + bytes(20) + whole[120:]):
        path.write_bytes(damaged)
        with pytest.raises(StorageError, match="Cannot read"):
            load_recording(path)
    write_arrays(path, "geo-recording", 2, {}, {})
    with pytest.raises(StorageError, match="Upgrade"):
        load_recording(path)
