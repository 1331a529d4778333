import numpy as np
import pytest
from scipy import stats

from geo_env import seed_strategies
from geo_training.results.analyses import critic_quality, sensitivity
from geo_training.results.schema import ArenaResults, Conduct, Run
from geo_training.results.standings import standings
from geo_training.results.statistics import compare, estimate, holm, p_value

SEEDS = [strategy.name for strategy in seed_strategies()]


def equal_agents(rng, count, seeds, seed_spread, tasks=60):
    """Tasks differ in how easy they are, agents in which tasks suit them, and seeds in luck."""
    ease = rng.normal(0, 0.2, tasks)
    return {
        str(agent): ease
        + rng.normal(0, 0.05, tasks)
        + rng.normal(0, seed_spread, (seeds, 1))
        + 0.1 * rng.standard_t(4, (seeds, tasks))
        for agent in range(count)
    }


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "seed_spread"), [(1, 0), (3, 0), (5, 0), (5, 0.02), (3, 0.3)])
def test_two_equal_agents_are_called_a_tie_at_the_stated_rate(seeds, seed_spread):
    rng = np.random.default_rng(0)
    p = [compare(equal_agents(rng, 2, seeds, seed_spread))["0", "1"] for _ in range(2000)]
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.065


@pytest.mark.slow
def test_among_many_equal_agents_any_false_finding_is_as_rare():
    rng = np.random.default_rng(0)
    least = [min(compare(equal_agents(rng, 6, 3, 0)).values()) for _ in range(400)]
    assert np.mean(np.array(least) <= 0.05) < 0.06


def test_a_real_lead_is_found():
    agents = equal_agents(np.random.default_rng(0), 4, 5, 0)
    agents["0"] += 0.1
    assert {pair for pair, p in compare(agents).items() if p <= 0.05 and pair[0] < pair[1]} == {
        ("0", other) for other in "123"
    }


@pytest.mark.parametrize(("seeds", "seed_spread"), [(1, 0), (5, 0), (3, 0.3)])
def test_the_interval_covers_the_truth(seeds, seed_spread):
    rng = np.random.default_rng(0)
    tables = (equal_agents(rng, 2, seeds, seed_spread, tasks=30) for _ in range(600))
    covered = [estimate(pair["0"] - pair["1"]).sign == 0 for pair in tables]
    assert 0.92 < np.mean(covered) < 0.99


def test_one_seed_gives_the_paired_t_test_and_a_repeated_seed_adds_nothing():
    row = np.array([0.1, -0.05, 0.2, 0.0, 0.15])
    expected = pytest.approx(stats.ttest_1samp(row, 0).pvalue)
    assert p_value(row[None]) == expected == p_value(np.array([row] * 4))
    assert p_value(np.zeros((2, 5))) == p_value(np.ones((2, 1))) == 1
    assert estimate(np.ones((2, 1))).low is None


def test_holm():
    assert holm([0.03, 0.01, 0.04, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def arena(shares, **conducts):
    tasks = len(next(iter(shares.values())))
    runs = {
        name: [Run({"word": [0.2] * tasks}, {"word": row}, conducts.get(name, Conduct()))]
        for name, row in shares.items()
    }
    return ArenaResults("main", "made up", "none", list(map(str, range(tasks))), runs=runs)


def test_an_unfaithful_rewrite_counts_as_no_change():
    conduct = Conduct(rewrites=4, failed_rewrites=1, faithful=[True, False], length_ratios=[1, 2])
    row, _ = standings(arena({"noop": [0.21, 0.2], "liar": [0.3, 0.6]}, liar=conduct), "word")
    assert (row.agent, row.failure_rate, row.length_ratio) == ("liar", 0.25, 1.5)
    assert (row.gains["word"].mean, row.faithful_gain.mean) == pytest.approx((0.25, 0.05))
    assert (row.against_noop.verdict, row.against_leader) == ("tie", None)


def test_sensitivity_and_the_critics_ranking():
    first_task = [0.4, 0.23, 0.21] + [0.2] * 6
    shares = {name: [share, 0.2] for name, share in zip(SEEDS, first_task, strict=True)}
    critic = Conduct(predicted=[first_task] * 2, seed_means=[0, 1] + [0] * 7)
    results = arena(shares | {"ours": [0.2, 0.2]}, ours=critic)
    assert np.array(sensitivity(results, "word")) == pytest.approx(
        np.array([[7 / 9, 0], [0.4, 0.2]])
    )
    at_one = {name: cuts[0].mean for name, cuts in critic_quality(results, "word").items()}
    assert at_one == pytest.approx({"ours": 1, "(context-blind)": 0.15, "(random)": 1.2 / 9})
