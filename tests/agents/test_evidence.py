from dataclasses import replace

import numpy as np
import pytest

from geo_agents.racing import Evidence, PooledCritic, Spreads
from geo_agents.search.proposals import Move, Parents
from geo_env import FastCritic, Labelled, StorageError, load_recording
from geo_env import seed_strategies as seeds
from geo_env.core import Evaluation
from geo_env.surrogate import open_critic

ANY_TASK = np.ones(1)
NORMAL = Spreads(tails=None)
FIRST, SECOND = seeds()[:2]


def with_rule(parent, rule="Keep every number and name"):
    return Parents(parent, parent).breed(Move("mut_C_strengthen", rule)).child


def expected(evidence, *strategies, context=ANY_TASK):
    return evidence.expected(context[None], strategies)[0]


def test_one_comparison_gives_the_hand_computed_posterior():
    evidence = Evidence(Spreads(trait=0.03, strategy=0.04, tails=None))
    evidence.observe(ANY_TASK, [FIRST, SECOND], np.array([0.1, -0.1]))
    # Each strategy has a variance of 0.0025 of its own. The noise is (2 * 0.15² + 0.02) / 3.
    shrunk = 0.1 * 0.0025 / (0.0025 + 0.065 / 3)
    assert expected(evidence, FIRST, SECOND) == pytest.approx([shrunk, -shrunk])


def test_a_tasks_own_luck_moves_no_difference():
    rng, differences = np.random.default_rng(0), []
    for luck in (np.zeros(40), rng.normal(0, 0.5, 40)):
        evidence = Evidence(NORMAL)
        for shared in luck:
            evidence.observe(ANY_TASK, [FIRST, SECOND], shared + np.array([0.05, 0.0]))
        differences.append(-np.diff(expected(evidence, FIRST, SECOND))[0])
    assert differences[0] == pytest.approx(differences[1])
    assert 0.035 < differences[0] < 0.05


def test_a_trait_is_credited_to_strategies_that_were_never_tried():
    evidence = Evidence(NORMAL)
    for _ in range(50):
        evidence.observe(ANY_TASK, [FIRST, with_rule(FIRST)], np.array([0.0, 0.1]))
    plain, ruled, otherwise = expected(
        evidence, SECOND, with_rule(SECOND), with_rule(SECOND, "Avoid hedging words")
    )
    assert ruled - plain > 0.05 > 0.01 > otherwise - plain


def test_an_effect_can_depend_on_the_task():
    evidence, contexts = Evidence(Spreads(task=1.0)), np.array([[1.0, 1.0], [1.0, -1.0]])
    for context in np.tile(contexts, (30, 1)):
        evidence.observe(context, [FIRST, SECOND], context[1] * np.array([0.1, -0.1]))
    assert evidence.expected(contexts, [FIRST, SECOND]).argmax(axis=1).tolist() == [0, 1]


def test_heavy_tails_let_an_effect_outgrow_its_prior():
    leads = []
    for tails in (None, 3):
        evidence = Evidence(Spreads(trait=0.01, strategy=0.0, tails=tails))
        for _ in range(60):
            evidence.observe(ANY_TASK, [FIRST, with_rule(FIRST)], np.array([0.0, 0.3]))
        leads.append(np.diff(expected(evidence, FIRST, with_rule(FIRST)))[0])
    assert leads[0] < 0.1
    assert leads[1] == pytest.approx(0.3, abs=0.05)


def test_intervals_cover_the_truth_as_often_as_they_claim():
    rng, pool, covered = np.random.default_rng(0), seeds()[:2] + seeds()[5:6], []
    for _ in range(150):
        truth = rng.normal(0, 0.05) + rng.normal(0, np.hypot(0.03, 0.015), len(pool))
        evidence = Evidence(NORMAL)
        for _ in range(15):
            noise = rng.normal(0, 0.1) + rng.normal(0, 0.15, len(pool))
            evidence.observe(ANY_TASK, pool, truth + noise)
        error = np.abs(expected(evidence, *pool) - truth)
        covered += list(error < 1.96 * evidence.deviations(ANY_TASK, pool))
    assert 0.91 < np.mean(covered) < 0.99


def test_guesses_scatter_as_the_posterior_does():
    evidence, rng = Evidence(NORMAL), np.random.default_rng(0)
    evidence.observe(ANY_TASK, [FIRST, SECOND], np.array([0.3, 0.0]))
    unseen = with_rule(FIRST)
    sure, *drawn = (g.gain(unseen) for g in evidence.guesses(ANY_TASK, [0] + [1] * 2000, rng))
    assert sure == pytest.approx(expected(evidence, unseen)[0])
    assert np.std(drawn) == pytest.approx(evidence.deviations(ANY_TASK, [unseen])[0], rel=0.05)


def test_discounting_everything_returns_to_the_prior():
    evidence = Evidence(NORMAL)
    prior = evidence.deviations(ANY_TASK, [FIRST])
    evidence.observe(ANY_TASK, [FIRST], np.array([0.3]))
    evidence.discount(0.0)
    assert expected(evidence, FIRST) == 0
    assert evidence.deviations(ANY_TASK, [FIRST]) == pytest.approx(prior)


def test_forgetting_a_strategy_changes_nothing_for_the_others():
    evidence = Evidence(NORMAL)
    evidence.observe(ANY_TASK, [FIRST, with_rule(FIRST)], np.array([0.0, 0.3]))
    before, size = expected(evidence, FIRST), len(evidence.mean)
    evidence.retain([FIRST])
    assert (expected(evidence, FIRST), len(evidence.mean)) == (pytest.approx(before), size - 1)


@pytest.fixture(scope="module")
def labels():
    return list(load_recording().select("train").labels(chains=False))[:20]


def test_without_evidence_it_is_its_fast_critic(labels):
    states = [labelled.state for labelled in labels]
    pooled, fast = (kind.load().predict(states, seeds()) for kind in (PooledCritic, FastCritic))
    assert pooled == pytest.approx(fast)


def test_the_noise_in_a_baseline_is_no_reason_to_stop(labels):
    def measured(*shares):
        evaluation = Evaluation((), {"overall": shares}, 0)
        return replace(labels[0].state, share=np.mean(shares), evaluation=evaluation)

    critic, lucky = PooledCritic.load(), measured(0.3, 0.5)
    for state in (measured(-0.1, 0.1), lucky):
        critic.observe(Labelled(state, (FIRST,), (0.0,)))
    # The shares vary by 0.04, of which 0.01 is noise. So a quarter of the lead of 0.2 is luck.
    both = critic.predict([lucky, replace(lucky, evaluation=None)], [FIRST])
    assert both[0] - both[1] == pytest.approx(0.05)


def test_it_survives_saving_and_names_damage(labels, tmp_path):
    critic, states = PooledCritic.load(), [labels[0].state]
    critic.learn(labels)
    critic.save(tmp_path)
    loaded = open_critic(tmp_path)
    assert loaded.predict(states, seeds()) == pytest.approx(critic.predict(states, seeds()))
    assert loaded.uncertainty(states, seeds()) == pytest.approx(critic.uncertainty(states, seeds()))
    (tmp_path / "evidence.npz").write_bytes(b"cut")
    with pytest.raises(StorageError, match=r"evidence\.npz"):
        open_critic(tmp_path)
