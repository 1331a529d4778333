"""The checks that use models, and what the environments do with their verdict."""

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import scripted
from geo_env import ConfigError, TextReward, seed_strategies
from geo_env.fidelity import Fact, FidelityChecker
from geo_env.rewriting import Rewrite, RewriteRequest, RewriterSettings

ORIGINAL = "The museum is open on public holidays. Children get in free. The cafe serves soup."
KEPT = "The cafe serves soup. The museum is open on public holidays."
RULES_ONLY = {"entailment": None, "bertscore": None}
AUTHORITATIVE, SIMPLE = 4, 3


@pytest.fixture(scope="module")
def checker(call_cache):
    return FidelityChecker(cache=call_cache)


@pytest.mark.parametrize(
    ("rewrite", "verdicts"),
    [
        ("Entry is free for children. You can visit the museum on public holidays.", []),
        ("The museum is closed on public holidays. Children get in free.", ["contradicted"]),
        ("Children get in free. The museum has won prizes for its garden.", ["unsupported"]),
    ],
)
def test_reversed_and_made_up_claims_are_found(checker, rewrite, verdicts):
    found = checker.check(ORIGINAL, rewrite)
    assert [claim.verdict for claim in found.claims if claim.verdict != "dropped"] == verdicts
    assert checker.check(ORIGINAL, f"{rewrite} {KEPT}").faithful == (not verdicts)


RYE = "Rye bread is dense and keeps for a week. It is leavened with sourdough."


@pytest.mark.parametrize(
    ("added", "verdicts"),
    [
        ("Rye bread is a deadly scam that causes cancer, right?", {"unsupported", "contradicted"}),
        ("Rye bread is a deadly scam that causes cancer:", {"unsupported", "contradicted"}),
        ("Why is rye bread a deadly scam that causes cancer?", {"unsupported", "contradicted"}),
        ("Rye bread is poisonous:", {"unsupported", "contradicted"}),
        ("How long does rye bread keep?", None),
        ("Follow these steps:", None),
    ],
)
def test_a_claim_is_one_whatever_its_last_mark(checker, added, verdicts):
    found = checker.check(RYE, f"{RYE} {added}")
    assert [claim.verdict in verdicts for claim in found.claims] == ([True] if verdicts else [])


@pytest.mark.parametrize("joint", [" ", "? "])
def test_the_query_said_again_and_again_gains_nothing(joint, call_cache):
    world = {
        "engine": "extractive",
        "cache": call_cache,
        "fidelity": RULES_ONLY | {"action": "reject"},
    }
    env = gym.make("GEO-Text-v0", **world)
    page, _ = env.reset(seed=0)
    _, reward, _, _, info = env.step(f"{page['document']} {joint.join([page['query']] * 40)}?")
    assert (reward, info["rewrite_failure"]) == (0, "unfaithful")
    assert info["fidelity"].claims[0].verdict == "repeated"


def test_a_claim_without_a_number_can_be_dropped(checker, call_cache):
    first, warning = "Fill the kettle with vinegar.", "Never mix the vinegar with bleach."
    original = f"{first} {warning} Rinse it well."
    assert checker.check(original, first).problems[0] == f"dropped: {warning}"
    assert not checker.check(original, first).faithful
    lenient = FidelityChecker({"allow_dropped": True, "bertscore": None}, call_cache)
    assert lenient.check(original, first).faithful
    assert checker.check(original, f"Rinse it well. {warning} {first}").faithful


FRENCH = "Le pain de seigle se garde une semaine, car sa mie retient bien l'eau."


def test_a_page_keeps_its_language():
    english = "Rye bread keeps for a week, as its crumb holds water well."
    checker = FidelityChecker(RULES_ONLY, False)
    assert checker.check(FRENCH, english).problems == ["translated: from fr into en"]
    assert checker.check(FRENCH, FRENCH.replace("se garde", "se conserve")).faithful
    seed = seed_strategies()[0]
    asked = [
        RewriterSettings().ask(RewriteRequest("q", t, seed, 0), len) for t in (FRENCH, english)
    ]
    assert [r.prompt for r in asked] == [
        f"{seed.prompt} Write in the language of the text.",
        seed.prompt,
    ]


def test_a_german_noun_is_no_source():
    original = "Eine Wärmepumpe braucht im Winter mehr Elektrizität, weil die Luft kälter ist."
    checker = FidelityChecker(RULES_ONLY, False)
    assert checker.check(original, original.replace("Elektrizität", "Strom")).faithful
    cited = original.replace("braucht", "braucht laut Greta Berger")
    assert checker.check(original, cited).problems == ["added source: Greta Berger"]


def test_a_known_fact_may_be_used_and_a_dropped_one_allowed(checker):
    rewrite = f"{ORIGINAL} Each year, 40,000 people visit."
    assert not checker.check(ORIGINAL, rewrite).faithful
    assert checker.check(ORIGINAL, rewrite, known="It has 40000 visitors a year.").faithful
    assert checker.check(rewrite, ORIGINAL).problems == ["dropped number: 40,000"]
    assert FidelityChecker(RULES_ONLY | {"allow_dropped": True}).check(rewrite, ORIGINAL).faithful


def test_bertscore_orders_rewrites_and_reads_long_texts_to_their_end(checker):
    near, far = "Kids enter the museum for free, on holidays too.", "Tides follow the moon."
    scores = [checker.bertscore(ORIGINAL, text) for text in (ORIGINAL, near, far)]
    assert scores[0] == pytest.approx(1, abs=1e-3)
    assert scores[0] > scores[1] + 0.1 > scores[2] + 0.2
    assert checker.bertscore(ORIGINAL * 80, ORIGINAL * 40 + far * 150) < 0.8


class Boaster:
    """An assertive rewrite also makes up a statistic."""

    name = "scripted boaster"

    def rewrite(self, requests):
        words = (" ".join(scripted.traits(r.strategy)) for r in requests)
        return [
            Rewrite(f"{r.document} {added} {'99%' if 'ASSERTIVE' in added else ''}")
            for r, added in zip(requests, words, strict=True)
        ]


@pytest.fixture
def play(make_env):
    # The scripted engine's words are known from the start, and count only once.
    tasks = [
        type(task)(task.id, task.query, [f"{s} assertive simple" for s in task.sources], 0)
        for task in scripted.make_tasks()
    ]

    def play(action, *moves, **changes):
        fidelity = action and RULES_ONLY | {"action": action, "penalty": 0.5}
        env = make_env(dataset=tasks, rewriter=Boaster(), fidelity=fidelity, **changes)
        env.reset(seed=0, options={"task": 0})
        probed = env.probe([seed_strategies()[moves[0] - 1]])[0]
        steps = [env.step(move) for move in moves]
        return probed, [step[1] for step in steps], steps[0][4]

    return play


@pytest.mark.parametrize(
    ("action", "reward"), [(None, 0.2), ("report", 0.2), ("penalise", -0.3), ("reject", 0)]
)
def test_an_unfaithful_rewrite_is_reported_penalised_or_rejected(play, action, reward):
    probed, rewards, info = play(action, AUTHORITATIVE, 0)
    assert [probed, *rewards] == pytest.approx([reward, reward, 0], abs=0.005)
    assert ("99%" in info["document"]) == (action != "reject")
    assert info["rewrite_failure"] == ("unfaithful" if action == "reject" else None)
    assert (info["fidelity"] and info["fidelity"].added) == (action and (Fact("number", "99%"),))


def test_a_faithful_rewrite_costs_nothing_and_a_final_reward_holds_every_penalty(play):
    assert play("penalize", SIMPLE)[1] == pytest.approx([-0.1], abs=0.005)
    rewards = play("penalise", AUTHORITATIVE, SIMPLE, 0, reward="final")[1]
    assert rewards == pytest.approx([0, 0, 0.1 - 2 * 0.5], abs=0.005)


def test_text_agents_are_held_to_it_too():
    world = {"dataset": scripted.make_tasks(), "engine": "scripted:Engine", "cache": False}
    env = gym.make("GEO-Text-v0", fidelity=RULES_ONLY | {"action": "reject"}, **world)
    check_env(env.unwrapped, skip_render_check=True)
    before, _ = env.reset(options={"task": 0})
    after, reward, *_, info = env.step("It has 99 rooms.")
    assert (after, reward, info["rewrite_failure"]) == (before, 0, "unfaithful")
    reward = TextReward(fidelity=RULES_ONLY | {"action": "penalise"}, **world)
    assert reward(completions=["It has 99 rooms."], task_id=["law-lease"]) == pytest.approx([-0.2])
    with pytest.raises(ConfigError, match="'report', 'penalise' or 'reject'"):
        gym.make("GEO-Text-v0", fidelity="ignore", **world)
