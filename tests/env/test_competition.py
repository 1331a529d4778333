import pytest

import scripted
from geo_env import ConfigError
from geo_env.rewriting import Rewrite


def edited(env):
    return {i: text for i, text in enumerate(env.state.task.sources) if "EDITED" in text}


def test_each_further_rival_leaves_the_others_rewrites_as_they_were(make_env):
    before = {}
    for count in range(6):
        env = make_env(competition=count)
        env.reset(seed=1, options={"task": 2})
        rivals = edited(env)
        assert len(rivals) == min(count, 4)
        assert env.state.task.target not in rivals
        assert before.items() <= rivals.items()
        before = rivals
    assert env.tasks == scripted.make_tasks()


def test_the_gain_is_measured_against_the_rewritten_rivals(make_env):
    class Assertive(scripted.Rewriter):
        def rewrite(self, requests):
            return [Rewrite(f"{request.document} ASSERTIVE") for request in requests]

    env = make_env(competition=4, rewriter=Assertive())
    _, info = env.reset(seed=0, options={"task": 0})
    # An assertive source gets 107 words, and a plain one 40.
    assert info["baseline"] == pytest.approx(40 / (40 + 4 * 107))
    _, reward, *_, info = env.step(1)
    assert (reward, info["engine_calls"]) == (pytest.approx(0.2 - 40 / 468), 2)


def test_a_negative_count_is_refused(make_env):
    with pytest.raises(ConfigError, match="competition"):
        make_env(competition=-1)
