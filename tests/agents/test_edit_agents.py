"""Every kind of agent in the edit world."""

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
from geo_agents import BestSequence, Greedy, MostRelevant, Optimal, RandomAgent, Swap, TabuPlanner
from geo_agents.loops import play
from geo_agents.search.labelling import label
from geo_agents.search.planner import STOP_RULES
from geo_agents.search.proposals import Move, Parents
from geo_agents.search.ranking import mean_gains, ranking_quality
from geo_env import ConfigError, EditEnv, edit_seeds, edit_strategy
from geo_env.envs.edit_rules import slot_rows
from geo_env.rewriting.page import ALLOWED, RELEVANCE
from geo_env.surrogate import EditCritic
from runs import BASELINES


@pytest.fixture(scope="module")
def env():
    return EditEnv(split="validation")


@pytest.fixture(scope="module")
def labels():
    fit = EditEnv()
    return label(fit.evaluator, fit.tasks[:100], fit.pool)


def test_the_ladder_from_chance_to_the_optimum(env):
    kinds = (RandomAgent, MostRelevant, Swap, Greedy, Optimal)
    chance, adding, swapping, greedy, best = (geo_agents.evaluate(kind(env), env) for kind in kinds)
    assert chance.mean() + 0.1 < adding.mean() < swapping.mean() < best.mean()
    assert greedy.min() >= 0
    assert (best >= np.max([chance, adding, swapping, greedy], axis=0)).all()
    assert not play(Optimal(env), env, range(100)).infos()["regret"].any()


def test_swap_drops_the_least_relevant_sentence_and_adds_the_most_relevant_fact(env):
    observation, info = env.reset(options={"task": 0})
    agent, rows = Swap(env), slot_rows(observation)
    action = agent.act(observation, info)
    assert action == 9 + np.where(rows[8:, ALLOWED], rows[8:, RELEVANCE], 9).argmin()
    observation, *_, info = env.step(action)
    rows = slot_rows(observation)[:8]
    assert (
        agent.act(observation, info)
        == 1 + np.where(rows[:, ALLOWED], rows[:, RELEVANCE], -9).argmax()
    )
    with pytest.raises(ConfigError, match="Use GEO-Edit-v0"):
        Swap(gym.make("GEO-Sim-v0"))


def test_the_best_sequence_of_rules_is_no_worse_than_swap_and_keeps_to_a_budget(env):
    few = EditEnv(env.tasks[:20])
    found, swapping = (geo_agents.evaluate(kind(few), few).mean() for kind in (BestSequence, Swap))
    assert found >= swapping
    assert 200 < BestSequence(EditEnv(budget=500)).engine_calls <= 500


@pytest.mark.parametrize("kind", BASELINES)
def test_an_agent_trains_and_reloads(kind, env, tmp_path):
    envs = gym.make_vec("GEO-Edit-v0", 4)
    agent = BASELINES[kind](envs, **{"strategy": "add_long"} if kind == "fixed" else {})
    geo_agents.train(agent, envs, 40)
    agent.save(tmp_path)
    loaded, few = geo_agents.load(tmp_path), EditEnv(env.tasks[:10])
    assert geo_agents.evaluate(loaded, few).tolist() == geo_agents.evaluate(agent, few).tolist()
    with pytest.raises(ConfigError, match="made with the pool"):
        loaded.act(*gym.make("GEO-Sim-v0").reset())


@pytest.mark.parametrize("kind", ["linucb", "maskable_ppo", "dqn"])
def test_a_learner_beats_chance_by_ten_points_on_other_tasks(kind, env):
    agent = BASELINES[kind](envs := gym.make_vec("GEO-Edit-v0", 16))
    geo_agents.train(agent, envs, 1000)
    ours, chance = (geo_agents.evaluate(each, env).mean() for each in (agent, RandomAgent(env)))
    assert ours > chance + 0.1


def test_a_slot_policy_does_not_care_for_the_order_of_slots(env):
    import torch

    from geo_agents.baselines.slot_policies import SlotNetwork

    observation = torch.tensor(env.reset(seed=0)[0])[None]
    order, network = [*range(7, -1, -1), *range(15, 7, -1)], SlotNetwork(8, 16)
    shuffled = torch.cat([slot_rows(observation)[:, order].flatten(1), observation[:, -3:]], dim=1)
    assert torch.allclose(
        network(shuffled)[:, 1:], network(observation)[:, 1:][:, order], atol=1e-6
    )


@pytest.mark.parametrize(
    ("move", "child"),
    [
        (Move("mut_E_prefer", "number"), "add_relevant_long_number"),
        (Move("mut_E_prefer", "short"), "add_relevant_short"),
        (Move("mut_E_forget", "long"), "add_relevant"),
        (Move("mut_E_reverse"), "drop_irrelevant_short"),
        (Move("cx_E_unite"), "add_relevant_long_thin"),
    ],
)
def test_rules_breed_rules(move, child):
    parents = Parents(
        edit_strategy("add", "relevant", "long"), edit_strategy("drop", "short", "thin")
    )
    assert parents.breed(move).child.name == child
    assert move in parents.moves()[move.operator_id]
    assert all("_E_" in name for name in parents.moves())


def test_the_critic_ranks_rules_better_than_their_means_do(env, labels, tmp_path):
    EditCritic.fit_labels(labels).save(tmp_path)
    unseen = label(env.evaluator, env.tasks, env.pool)
    quality = ranking_quality(EditCritic.load(tmp_path), unseen, mean_gains(labels))
    critic, blind, chance = (np.mean(cutoffs["ndcg@3"]) for cutoffs in quality.values())
    assert critic > blind > chance


def test_the_planner_uses_no_rule_twice_on_the_edit_world(env, labels):
    one = EditEnv(env.tasks[:10], strategies=[edit_strategy("add", "short")])
    episodes = play(TabuPlanner(EditCritic.fit_labels(labels), STOP_RULES["fixed"]), one, range(10))
    assert {len(episodes[i].state.steps) for i in range(10)} == {1}


def test_the_language_model_critic_reads_the_edit_that_a_rule_makes(tiny_model, call_cache):
    state = EditEnv("builtin-facts", cache=call_cache).reset(seed=0)[1]["state"]
    critic, rules = geo_agents.LMCritic(tiny_model, observes_edits=True), edit_seeds()
    (gains,) = critic.predict([state], rules)
    slots = [state.page.choose(rule.genotype.edit) for rule in rules]
    assert len(set(gains.round(7))) == len(set(slots)) < len(rules)
    assert len(critic.score("a query", "A page without slots.", rules)) == len(rules)
