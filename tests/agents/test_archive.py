from collections import Counter

import numpy as np
import pytest

from geo_agents import Archive, ArchiveSettings
from geo_agents.search.archive import diversity, similarity
from geo_agents.search.phrases import GOALS
from geo_agents.search.proposals import Move, Parents, propose_at_random
from geo_env import seed_strategies
from geo_env.strategies import load_pool

SEEDS = seed_strategies()


def with_goal(goal):
    """All of these share one cell."""
    return Parents(SEEDS[0], SEEDS[0]).breed(Move("mut_I_new_goal", goal)).child


def test_similarity_is_equation_21():
    assert similarity("abcd", "bcde", 2) == 2 / 4


def test_the_novelty_gate_refuses_a_near_copy_however_good():
    archive = Archive()
    assert archive.add(with_goal(GOALS[0]), 0.0) == "admitted"
    assert archive.add(with_goal(GOALS[0] + "s"), 1.0) == "too_similar"


def test_the_value_gate_replaces_the_worst_of_a_full_cell():
    archive, rivals = Archive(), [with_goal(goal) for goal in GOALS[:5]]
    verdicts = list(map(archive.add, rivals, [0.2, -0.5, 0.3, -0.5, 0.1]))
    assert verdicts == ["admitted"] * 3 + ["too_weak", "admitted"]
    assert [rival in archive for rival in rivals] == [True, False, True, False, True]
    archive.add(SEEDS[1], -0.1)
    assert (archive.coverage, archive.qd_score) == (2, 0.3)


def test_pnd_is_equation_22():
    archive, child = Archive(), with_goal(GOALS[0])
    archive.add(SEEDS[0], 0.0)
    novelty = 1 - similarity(child.summary, SEEDS[0].summary, 3)
    # One generation of five, one operator of five, and one gene of five.
    assert diversity(child) == pytest.approx(0.2)
    assert archive.pnd(child, 0.05).score == pytest.approx(0.5 + 0.3 * (novelty + 0.2))


def test_pruning_drops_the_redundant_before_the_slightly_weaker():
    archive = Archive(ArchiveSettings(capacity=2))
    twin = Parents(SEEDS[0], SEEDS[0]).breed(Move("mut_C_add_selfcheck")).child
    list(map(archive.add, [SEEDS[0], twin, SEEDS[1]], [0.051, 0.052, 0.05]))
    assert set(archive.pool()) == {SEEDS[1], twin}
    assert archive.add(SEEDS[2], -1) == "pruned"


def test_limits_hold_under_random_traffic_and_survive_saving(tmp_path):
    rng, archive = np.random.default_rng(0), Archive(ArchiveSettings(capacity=30))
    for seed in SEEDS:
        archive.add(seed, 0.0)
    for _ in range(40):
        for proposal in propose_at_random(Parents(*archive.sample(2, rng)), 3, rng):
            archive.add(proposal.child, rng.normal(0, 0.05), measured=False)
    assert len(archive) == 30
    assert max(Counter(elite.strategy.descriptors for elite in archive.ranked()).values()) <= 3
    archive.save(tmp_path / "archive.json")
    assert Archive.load(tmp_path / "archive.json").ranked() == archive.ranked()
    assert load_pool(tmp_path) == archive.pool()
    assert len(archive.pool()) == 25
