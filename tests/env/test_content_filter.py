"""What a provider's content filter refuses is never a score, and is paid for once."""

import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
import scripted
from geo_agents.rewriters.autogeo import AutoGEOSettings, learn_rules
from geo_agents.rewriters.sft import best_rewrites
from geo_agents.sb3 import SB3VecEnv
from geo_agents.search.labelling import label
from geo_env import (
    Evaluator,
    FilteredError,
    ModelError,
    TextReward,
    predict_shares,
    seed_strategies,
)
from geo_env.engines import EngineRequest, GenerativeEngine, GenerativeSettings
from geo_env.models import Account, CallCache, Ledger, ModelClient, Reply
from geo_env.rewriting import LMRewriter, RewriterSettings
from geo_env.wrappers import VectorRegretLogger

FILTERED = Reply("", cut_off=False, filtered=True)
TASKS = scripted.make_tasks()[:3]
TASKS[1] = replace(TASKS[1], query="Why is it FORBIDDEN?")
SEEDS = seed_strategies()
# The scripted rewriter puts this word into a text for the strategy `authoritative`.
WORD, ACTION = "ASSERTIVE", 1 + [seed.name for seed in SEEDS].index("authoritative")


def filtering(*words, reply="It is so [1]. And thus [2]."):
    return scripted.Model(lambda r: FILTERED if any(w in r.text for w in words) else reply)


def engine_of(model, cache=None, account=None):
    client = ModelClient(model, cache or CallCache(False), account)
    return GenerativeEngine(client, GenerativeSettings(citations="native"))


@pytest.fixture
def arguments(call_cache):
    def make(*words):
        models = {"engine": engine_of(filtering(*words)), "rewriter": scripted.Rewriter()}
        return {"dataset": TASKS, "cache": call_cache, **models}

    return make


@pytest.mark.parametrize("store", ["cache", "journal"])
def test_a_filtered_prompt_is_stored_with_its_flag(tmp_path, store):
    model, request = filtering("Why"), EngineRequest("Why?", ("A.", "B."), 2, 0)
    for _ in range(2):
        ledger = Ledger()
        if store == "journal":
            ledger.journal.open(tmp_path / "journal.jsonl")
        cache = CallCache(store == "cache" and tmp_path)
        ((answer,),) = engine_of(model, cache, Account("", ledger)).answer([request])
        ledger.journal.close()
        assert answer.filtered
        with pytest.raises(FilteredError):
            answer.impressions  # noqa: B018
    assert len(model.requests) == 1


def test_a_filtered_rewrite_fails_and_keeps_the_document(make_env):
    client = ModelClient(filtering(""), CallCache(False))
    env = make_env(rewriter=LMRewriter(client, RewriterSettings()))
    env.reset(seed=0)
    _, reward, _, truncated, info = env.step(1)
    assert (reward, truncated, info["rewrite_failure"]) == (0, False, "filtered")
    assert info["document"] == env.state.task.document
    assert env.evaluator.tally.failed_rewrites == {"filtered": 1}


def test_a_caller_gets_an_error_unless_it_asks_to_go_past():
    model = filtering("FORBIDDEN")
    evaluator = Evaluator(engine_of(model))
    with pytest.raises(FilteredError, match="FORBIDDEN"):
        predict_shares(TASKS[1].query, TASKS[1].sources, engine_of(filtering("FORBIDDEN")))
    with pytest.raises(FilteredError, match="FORBIDDEN"):
        evaluator.start(TASKS[1:2], with_features=False)
    with evaluator.past_filters():
        states = evaluator.start(TASKS, with_features=False)
    assert [(s.filtered, math.isnan(s.share)) for s in states] == [(i == 1,) * 2 for i in range(3)]
    assert evaluator.tally.filtered_tasks == [TASKS[1].id]
    assert sum("FORBIDDEN" in request.text for request in model.requests) == 1


def test_reset_passes_over_a_filtered_task_unless_it_is_asked_for(arguments, caplog):
    env = gym.make("GEO-v0", **arguments("FORBIDDEN"))

    def drawn():
        return [env.reset(seed=None if i else 0)[1]["task_id"] for i in range(20)]

    first = drawn()
    assert set(first) == {TASKS[0].id, TASKS[2].id}
    assert drawn() == first
    assert caplog.text.count(f"refused a prompt of task {TASKS[1].id!r}") == 1
    with pytest.raises(FilteredError):
        env.reset(options={"task": 1})


def test_a_filtered_step_is_undone_and_truncates(arguments):
    env = gym.make("GEO-v0", **arguments(WORD))
    before, first = env.reset(seed=0)
    with pytest.raises(FilteredError):
        env.unwrapped.probe(SEEDS)
    after, reward, terminated, truncated, info = env.step(ACTION)
    assert (reward, terminated, truncated, info["filtered"]) == (0, False, True, True)
    assert np.array_equal(before, after)
    assert info["document"] == first["document"]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_environment_goes_on_with_the_other_episodes(arguments, mode):
    envs = gym.make_vec("GEO-v0", 8, autoreset_mode=mode, **arguments("FORBIDDEN", WORD))
    seen = set(envs.reset(seed=0)[1]["task_id"])
    for step in range(4):
        observations, _, terminated, truncated, infos = envs.step(np.array([ACTION, 0] * 4))
        acted = mode == "SameStep" or step % 2 == 0
        assert truncated.tolist() == [acted, False] * 4
        assert terminated.tolist() == [False, acted] * 4
        assert np.isfinite(observations).all()
        seen |= set(infos["task_id"])
    assert seen == {TASKS[0].id, TASKS[2].id}
    with pytest.raises(FilteredError):
        envs.reset(options={"task": 1})


def test_no_learner_and_no_curve_takes_a_filtered_step_for_a_score(arguments, tmp_path):
    class Learner:
        def __init__(self):
            self.turn, self.updated = 0, []

        def act(self, observation, info):
            self.turn += 1
            return ACTION * (self.turn % 2)

        def update(self, observation, action, *rest):
            self.updated.append(action)

    envs = gym.make_vec("GEO-v0", 2, **arguments(WORD))
    logged = VectorRegretLogger(envs, tmp_path, comparator="authoritative", probe_every=1)
    geo_agents.train(agent := Learner(), logged, 6)
    assert agent.updated == [0, 0, 0]
    assert (logged.curves.episodes, logged.curves.engine_calls) == (3, 9)
    assert "regret/cumulative" not in logged.curves.points
    logged.close()

    adapted = SB3VecEnv(envs)
    adapted.reset()
    *_, ended, infos = adapted.step(np.array([ACTION, 0]))
    assert (ended.tolist(), [i["TimeLimit.truncated"] for i in infos]) == ([1, 1], [True, False])


def test_a_filtered_task_has_no_gain_and_no_label(arguments):
    env = gym.make("GEO-v0", **arguments("FORBIDDEN")).unwrapped
    for played in (env, gym.wrappers.TransformObservation(env, abs, None)):
        gains = geo_agents.evaluate(scripted.Assertive(env), played)
        assert np.isnan(gains).tolist() == [False, True, False]
    assert np.isnan(env.survey().gains).sum(axis=1).tolist() == [0, len(SEEDS), 0]
    assert [row.state.task for row in label(env.evaluator, TASKS, SEEDS)] == TASKS[::2]


def test_one_filtered_rewrite_takes_its_whole_task_from_the_labels(arguments):
    def reply(request):
        return FILTERED if WORD in request.text and "FORBIDDEN" in request.text else "So [1]."

    env = gym.make("GEO-v0", **arguments() | {"engine": engine_of(scripted.Model(reply))}).unwrapped
    assert [row.state.task for row in label(env.evaluator, TASKS, SEEDS)] == TASKS[::2]
    assert np.isnan(env.survey().gains).sum(axis=1).tolist() == [0, len(SEEDS), 0]


def test_fine_tuning_has_examples_of_the_other_tasks():
    def reply(request):
        if "FORBIDDEN" in request.text:
            return FILTERED
        return "So [1][2][3]." if WORD in request.text else "Nobody is cited."

    evaluator = Evaluator(engine_of(scripted.Model(reply)), scripted.Rewriter())
    examples = best_rewrites(evaluator, TASKS, SEEDS[ACTION - 1], 2)
    assert [example.request.query for example in examples] == [task.query for task in TASKS[::2]]


def test_autogeo_learns_from_what_is_not_filtered():
    def advise(request):
        assert "preferred to another:\n\n\n" not in request.prompt
        refused = TASKS[0].query in request.prompt or 'Answer early."' in request.prompt
        return FILTERED if refused else scripted.advise(request.prompt)

    evaluator = Evaluator(engine_of(filtering("FORBIDDEN")))
    client = ModelClient(scripted.Model(advise), CallCache(False))
    assert learn_rules(evaluator, TASKS, client, AutoGEOSettings()) == ["Lead with the answer."]


def test_text_reward_gives_none_for_what_is_filtered():
    reward = TextReward(dataset=TASKS, engine=engine_of(filtering("FORBIDDEN")), cache=False)
    texts, ids = ["New.", "FORBIDDEN.", "New.", ""], [TASKS[i].id for i in (0, 0, 1, 1)]
    assert reward(completions=texts, task_id=ids) == [0, None, None, None]


def test_everything_filtered_is_an_error(arguments):
    env, envs = gym.make("GEO-v0", **arguments("")), gym.make_vec("GEO-v0", 2, **arguments(""))
    reward = TextReward(dataset=TASKS, engine=engine_of(filtering("")), cache=False)
    for attempt in (
        env.reset,
        envs.reset,
        env.unwrapped.survey,
        lambda: geo_agents.evaluate(scripted.Assertive(env), env),
        lambda: reward(completions=["New."] * 3, task_id=[task.id for task in TASKS]),
    ):
        with pytest.raises(ModelError, match="content filter refused all tasks"):
            attempt()
