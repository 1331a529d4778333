"""Each part learns what the scripted world prefers, on a tiny model with random weights."""

from statistics import fmean

import numpy as np
import pytest

import scripted
from geo_agents import (
    Archive,
    CoEvolution,
    EvolutionSettings,
    Fixed,
    LMCritic,
    LMEvolver,
    TabuPlanner,
    evaluate,
)
from geo_agents.agenticgeo.advantage import sibling_advantages
from geo_agents.search import labelling
from geo_agents.search.proposals import Family, Move, Parents
from geo_agents.search.ranking import mean_gains, ranking_quality
from geo_env import State, seed_strategies
from geo_training.results.statistics import paired_difference

SEEDS = seed_strategies()
TRAIN, TEST = scripted.make_tasks()[:16], scripted.make_tasks()[16:]


def label(env):
    env.evaluator.restart(0)
    return labelling.label(env.evaluator, env.tasks, SEEDS)


@pytest.fixture(scope="module")
def noisy_env(make_env):
    return lambda tasks: make_env(dataset=tasks, engine=scripted.noisy_engine())


@pytest.fixture(scope="module")
def offline(noisy_env):
    return label(noisy_env(TRAIN))


@pytest.fixture(scope="module")
def critic(tiny_model, offline):
    critic = LMCritic(tiny_model, epochs=25, learning_rate=3e-3)
    list(critic.align(offline))
    return critic


def test_the_critic_learns_preferences_that_depend_on_the_task(critic, offline, noisy_env):
    quality = ranking_quality(critic, label(noisy_env(TEST)), mean_gains(offline))
    top = {ranker: fmean(values["ndcg@1"]) for ranker, values in quality.items()}
    assert top["critic"] > 0.95
    assert max(top["context_blind"], top["random"]) < 0.6
    best = [max(critic.score(task.query, task.document, SEEDS)) for task in TEST]
    assert fmean(best) == pytest.approx(0.2, abs=0.08)


def test_the_planner_beats_every_fixed_strategy(critic, noisy_env):
    env = noisy_env(TEST)
    planned = evaluate(TabuPlanner(critic), env)
    best_fixed = max((evaluate(Fixed(env, strategy=seed.name), env) for seed in SEEDS), key=fmean)
    assert fmean(planned) > fmean(best_fixed) + 0.1
    assert paired_difference(planned, best_fixed).sign == 1


@pytest.mark.slow
def test_evolution_finds_a_strategy_better_than_every_seed(
    critic, offline, noisy_env, tiny_model, tmp_path
):
    critic.save(tmp_path)
    env, archive = noisy_env(TRAIN), Archive()
    env.evaluator.restart(0)
    for seed, gain in mean_gains(offline).items():
        archive.add(seed, gain)
    settings = EvolutionSettings(iterations=15, neural_children=1, evolver_updates=1)
    evolver = LMEvolver(tiny_model, phrase_tokens=2)
    rng = np.random.default_rng(0)
    loop = CoEvolution(env, archive, LMCritic.load(tmp_path), evolver, settings, rng, offline)
    reports = list(loop.run())

    def value(strategy):
        return fmean(scripted.true_gain(task, strategy) for task in TEST)

    assert value(archive.pool()[0]) >= max(map(value, SEEDS)) + 0.1
    # The engine saw eight candidates an iteration; the evolver learns from all of them.
    assert sum(len(labelled.gains) for labelled in loop.true_buffer) == 15 * 8
    children = sum(len(family.moves) for family in loop.mixed_buffer)
    assert children == sum(len(report.verdicts) for report in reports) > 15 * 8
    assert not np.allclose(loop.critic.score("q", "d", SEEDS), critic.score("q", "d", SEEDS))


@pytest.mark.parametrize(("task", "better"), [(TRAIN[0], 0), (TRAIN[1], 1)])
def test_awr_raises_the_likelihood_of_the_better_child(tiny_model, task, better):
    state, parents = State(task=task, text=task.document), Parents(SEEDS[0], SEEDS[1])
    moves = (Move("mut_T_toggle_assertive"), Move("mut_T_toggle_simple"))
    deltas = [10 * scripted.true_gain(task, parents.breed(move).child) for move in moves]
    family = Family(state, parents, moves, tuple(sibling_advantages(deltas, [0, 0], 0.8)))
    evolver = LMEvolver(tiny_model, learning_rate=3e-3)
    before = evolver.log_likelihood(state, parents, moves)
    for _ in range(10):
        evolver.learn([family])
    change = evolver.log_likelihood(state, parents, moves) - before
    assert change[better] > max(0, change[1 - better]) + 0.1


class Blank:
    """A critic and an evolver that only note what they are taught."""

    def __init__(self):
        self.batches = []

    def predict(self, states, strategies):
        return np.array([[0.01 * len(scripted.traits(s)) for s in strategies]] * len(states))

    def propose(self, state, parents, count):
        return []

    def learn(self, batch):
        self.batches.append(batch)


def coevolution(env, offline, **settings):
    archive = Archive()
    for seed, gain in mean_gains(offline).items():
        archive.add(seed, gain)
    env.evaluator.restart(0)
    rng = np.random.default_rng(0)
    return CoEvolution(env, archive, Blank(), Blank(), EvolutionSettings(**settings), rng, offline)


@pytest.mark.parametrize("updates", [1, 2, 5])
def test_every_label_and_family_is_trained_on_in_its_own_iteration(noisy_env, offline, updates):
    loop = coevolution(noisy_env(TRAIN), offline, critic_updates=updates, evolver_updates=updates)
    for _ in range(4):
        known = len(loop.true_buffer), len(loop.mixed_buffer)
        loop.iterate()
        buffers = loop.true_buffer, loop.mixed_buffer
        for learner, buffer, older in zip((loop.critic, loop.evolver), buffers, known, strict=True):
            taught = [id(each) for batch in learner.batches[-updates:] for each in batch]
            assert {id(each) for each in buffer[older:]} <= set(taught)
            assert all(learner.batches)
    assert len(loop.critic.batches) == 4 * updates
    assert all(len(batch) == 2 for batch in loop.critic.batches[-updates:])


def test_centred_gains_leave_out_the_tasks_luck(noisy_env, offline, monkeypatch):
    def archived(luck, centre_gains):
        env = noisy_env(TRAIN)
        monkeypatch.setattr(env, "probe", lambda chosen: luck + 0.01 * np.arange(len(chosen)))
        loop = coevolution(env, offline, centre_gains=centre_gains)
        measured = loop.iterate().measured.strategies
        gains = {elite.strategy: elite.gain for elite in loop.archive.ranked()}
        return {i: gains[strategy] for i, strategy in enumerate(measured) if strategy in gains}

    level = fmean(mean_gains(offline).values())
    assert archived(0.3, False)[7] == pytest.approx(0.37)
    assert archived(0.3, True)[7] == pytest.approx(level + 0.035)
    assert archived(0.3, True) == pytest.approx(archived(-0.2, True))
