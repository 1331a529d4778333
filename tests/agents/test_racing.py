import numpy as np
import pytest

import scripted
from geo_agents import Archive, ArchiveSettings, Racing, RacingSettings, TabuPlanner
from geo_agents.racing import Guess
from geo_agents.racing.climbing import climb
from geo_agents.racing.rounds import covering
from geo_agents.search.labelling import label
from geo_agents.search.planner import STOP_RULES
from geo_agents.search.proposals import Move, Parents
from geo_env import FastCritic, seed_strategies

BULLETS, SIMPLE = "format.output_schema=bullets", "tone.simple=True"


@pytest.fixture
def start(make_env):
    def start(budget=None, **settings):
        world = {
            "engine": scripted.Engine(noise=0.3),
            "encoder": "geo_env.synthetic.noisy:WordEncoder",
        }
        env = make_env(budget=budget, cache=False, **world)
        archive = Archive(ArchiveSettings(pnd_weight=0))
        env.evaluator.restart(0)
        labels = label(env.evaluator, env.tasks[:6], env.pool)
        critic = FastCritic.fit_labels(labels, env.layout, "word", cache=False)
        archive.refill((seed, 0.0) for seed in env.pool)
        rng = np.random.default_rng(0)
        return Racing(env, archive, critic, RacingSettings(**settings), rng, labels)

    return start


def planned_gain(loop):
    states = loop.env.evaluator.start(loop.env.tasks)
    choices = TabuPlanner(loop.critic).choose(states, loop.archive.pool())
    return np.mean([scripted.true_gain(s.task, c) for s, c in zip(states, choices, strict=True)])


def test_it_finds_the_trait_that_no_seed_has_and_suits_the_tone_to_the_task(start):
    loop = start(rounds=30)
    rounds = list(loop.run())
    # One strategy for all tasks gains at most 0.25, and the best for each task 0.35.
    assert planned_gain(loop) > 0.3
    assert not any(each.discounted for each in rounds)

    tried = [strategy for each in rounds for strategy in each.measured.strategies]
    assert set(loop.archive.strategies()) <= {*tried, *seed_strategies()}
    assert len(set(tried)) < len(tried)  # elites are measured again
    assert all(len(set(each.measured.strategies)) == 8 for each in rounds)


@pytest.mark.slow
def test_variants_of_one_favourite_do_not_crowd_out_what_suits_other_tasks(start):
    loop = start(rounds=30)
    for _ in range(2):
        list(loop.run())
        gain = planned_gain(loop)
    assert gain == pytest.approx(0.35)


def test_it_notices_a_changed_engine_and_recovers(start, monkeypatch):
    loop = start(rounds=25)
    list(loop.run())
    for liked in scripted.PREFERENCES.values():
        monkeypatch.setitem(liked, "BULLETS", -0.05)
        monkeypatch.setitem(liked, "ASSERTIVE", -0.1)
        monkeypatch.setitem(liked, "SIMPLE", 0.1)
    assert any(each.discounted for each in list(loop.run())[:10])
    assert planned_gain(loop) > 0.08


def test_it_spends_its_budget_to_the_last_call(start):
    loop = start(budget=73)
    assert [len(each.measured.gains) for each in loop.run()] == [8, 3]
    assert loop.env.evaluator.calls_left == 0


def test_elites_stand_by_all_the_evidence_and_not_by_one_score(start):
    loop = start(rounds=2)
    list(loop.run())
    elites = loop.archive.ranked()
    means = loop.critic.predict(loop._typical, [elite.strategy for elite in elites]).mean(0)
    assert [elite.gain for elite in elites] == pytest.approx(sorted(means, reverse=True))


def test_a_child_takes_the_traits_that_a_guess_favours_and_sheds_the_others():
    parent = seed_strategies()[2]
    guess = Guess({BULLETS: 0.1, SIMPLE: -0.1}, draw_unseen=lambda effect: 0.0)
    child = climb(parent, [parent], guess, 5, np.random.default_rng(0))
    assert set(child.genotype.traits()) ^ set(parent.genotype.traits()) == {BULLETS, SIMPLE}
    assert child.lineage.operators == ("mut_F_schema_swap", "mut_drop_traits")


def test_two_specialists_cover_more_than_the_second_best_allrounder():
    gains = np.array([[5.0, 4, 8, 0], [5, 4, 0, 7]])
    assert (covering(gains, 2), covering(gains, 9)) == ([0, 2], [0, 2, 3])


@pytest.mark.parametrize(
    ("move", "stem"),
    [
        (Move("mut_T_toggle_simple"), "cite_sources"),
        (Move("cx_swap_I"), "keyword_stuffing"),
        (Move("mut_I_new_goal", "Define the main term, then go on"), "define_the_main_term"),
    ],
)
def test_a_child_is_named_for_the_goal_that_it_has(move, stem):
    seeds = seed_strategies()
    child = Parents(seeds[6], seeds[0]).breed(move).child
    assert child.name == f"{stem}-{child.id[:6]}"


def test_the_rule_once_allows_one_promising_rewrite():
    stops = STOP_RULES["once"]
    assert [stops(0.1, None), stops(-0.1, None), stops(0.2, 0.1)] == [False, True, True]
