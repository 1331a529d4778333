"""Facts, edit rules, the editor and GEO-Edit-v0."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import gymnasium as gym
import numpy as np
import pytest
from pydantic import ValidationError

import scripted
from geo_env import (
    BudgetExceededError,
    ConfigError,
    EditEnv,
    Evaluator,
    GEOEnv,
    Task,
    TaskError,
    TextReward,
    edit_seeds,
    edit_strategy,
    load_tasks,
    predict_shares,
    seed_strategies,
)
from geo_env.envs.edit_rules import slot_rows
from geo_env.fidelity import FidelityChecker
from geo_env.models import CallCache
from geo_env.rewriting import Editor, EditorSettings, Rewrite, RewriteRequest
from geo_env.rewriting.page import ALLOWED, LENGTH, PAGE_OVERLAP, USED
from geo_env.strategies import Strategy
from geo_env.surrogate.edit_world import PACKAGED_FILE

FACTS = (
    "Tides are caused by the gravity of the moon and the sun.",
    "The moon's gravity causes most tides, and so high water returns about every 12 hours on "
    "nearly all open coasts.",
    "Our shop opened in 1998.",
)
PAGE = (
    "Welcome to our little harbour shop, dear reader.\n\nTide tables list high water. We sell rope."
)
TIDES = Task("tides", "what causes tides", ("Wind makes waves.", PAGE), 1, FACTS)


@pytest.fixture(scope="module")
def editor(call_cache):
    return Editor(EditorSettings(), CallCache(call_cache))


def slot_of(page, beginning):
    filled = np.flatnonzero(page.slots.numbers[:, LENGTH])
    return next(int(slot) for slot in filled if page.sentence(slot).startswith(beginning))


def after(page, *beginnings):
    for beginning in beginnings:
        page = page.after(slot_of(page, beginning))
    return page


ROW = {"query": "q", "text_list": ["A one.", "B two."], "target": 0}
FILES = {
    "list.jsonl": json.dumps(ROW | {"facts": ["It is 3, or 4.", " It is  red. ", ""]}),
    "lines.json": json.dumps([ROW | {"Facts": "It is 3, or 4.\r\n\r\nIt is red."}]),
    "lines.csv": "query,source_0,source_1,target,facts\n"
    'q,A one.,B two.,0,"It is 3, or 4.\nIt is red."',
    "json.csv": 'query;source_0;source_1;target;facts\nq;A one.;B two.;0;"[""It is 3, or 4."", '
    '""It is red.""]"',
    "columns.tsv": "query\tsource_0\tsource_1\ttarget\tFact 1\tfact_2\tfact3\n"
    "q\tA one.\tB two.\t0\tIt is 3, or 4.\t\tIt is red.",
    "documents.csv": 'query,document,is_target,facts\nq,A one.,1,"It is 3, or 4.\nIt is red."\n'
    "q,B two.,0,A rival's fact.",
}


@pytest.mark.parametrize("name", [*FILES, "list.parquet"])
def test_every_format_has_facts(tmp_path, name):
    if name in FILES:
        (tmp_path / name).write_bytes(FILES[name].encode())
    else:
        import pyarrow.parquet

        table = pyarrow.Table.from_pylist([json.loads(FILES["list.jsonl"])])
        pyarrow.parquet.write_table(table, tmp_path / name)
    assert load_tasks(tmp_path / name)[0].facts == ("It is 3, or 4.", "It is red.")


@pytest.mark.parametrize("facts", [5, [{"text": "x"}], [f"Fact {n}." for n in range(1001)]])
def test_facts_that_are_no_texts_or_too_many_are_refused(tmp_path, facts):
    (tmp_path / "t.jsonl").write_text(json.dumps(ROW | {"facts": facts}))
    with pytest.raises(TaskError, match="row 1, field 'facts'"):
        load_tasks(tmp_path / "t.jsonl")


def test_withheld_rivals_become_the_facts_of_tasks_that_have_none():
    for whole, task in zip(load_tasks(), load_tasks(withhold=2), strict=True):
        gone = [source for source in whole.sources if source not in task.sources]
        assert (whole.facts, len(gone), task.document) == ((), 2, whole.document)
        assert " ".join(task.facts).split() == " ".join(gone).split()
    assert load_tasks("builtin-facts", withhold=2) == load_tasks("builtin-facts")
    with pytest.raises(ConfigError, match="Lower withhold"):
        load_tasks(withhold=4)


def test_the_built_in_tasks_with_facts():
    train, test = (load_tasks("builtin-facts", split) for split in ("train", "test"))
    assert (len(train), len(test), len({task.query for task in train + test})) == (144, 48, 192)
    assert {(len(task.sources), len(task.facts)) for task in train + test} == {(5, 8)}


def test_a_rewriter_is_shown_the_facts_and_may_use_them(call_cache):
    class Adding:
        name = "adding"

        def rewrite(self, requests):
            return [
                Rewrite(f"{r.document} {r.facts.splitlines()[-1] if r.facts else FACTS[-1]}")
                for r in requests
            ]

    checker = FidelityChecker(
        {"action": "reject", "entailment": None, "bertscore": None}, call_cache
    )
    core = Evaluator(scripted.Engine(), Adding(), checker=checker)
    states = [core.untouched(task) for task in (TIDES, replace(TIDES, facts=()))]
    outcomes = core.rewrite([(state, seed_strategies()[-1]) for state in states])
    assert [outcome.failure for outcome in outcomes] == [None, "unfaithful"]
    (row,) = TextReward(dataset=[TIDES], engine=scripted.Engine(), cache=False).rows()
    assert FACTS[-1] in row["prompt"][0]["content"]


def test_a_rule_is_a_gene_that_leaves_other_genotypes_as_they_were():
    assert "edit" not in seed_strategies()[0].model_dump()["genotype"]
    rule = edit_strategy("add", "new_to_rivals", "relevant")
    assert rule.id == edit_strategy("add", "relevant", "new_to_rivals").id
    assert Strategy.model_validate_json(rule.model_dump_json()) == rule
    assert rule.summary == "Edit:add|Prefers:relevant,new_to_rivals"
    assert rule.descriptors[:2] == ("add", "relevance+rival_overlap")
    lean = rule.genotype.without(["edit.prefers=new_to_rivals", "edit.operation=add"])
    assert lean == edit_seeds()[0].genotype
    assert {len(seed.genotype.edit.prefers) for seed in edit_seeds()} == {1}
    with pytest.raises(ValidationError, match="same feature"):
        edit_strategy("add", "long", "short")


def test_edits_change_no_other_character(editor):
    page = editor.page(TIDES)
    assert page.text == PAGE
    assert after(page, "Tides", "Our").text == f"{FACTS[2]}\n\n{FACTS[0]}\n\n{PAGE}"
    assert (
        after(page, "Tide tables").text
        == "Welcome to our little harbour shop, dear reader.\n\nWe sell rope."
    )
    assert after(page, "We sell", "Welcome").text == "Tide tables list high water."


def test_a_drop_makes_room_and_one_sentence_stays(editor):
    page = after(editor.page(TIDES), "Tides")
    long = slot_of(page, "The moon")
    assert (page.words_left, page.allowed[long]) == (25 - 12, False)
    page = after(page, "Welcome")
    assert (page.words_left, page.allowed[long]) == (25 - 12 + 8, True)
    assert not after(page, "We sell").allowed[slot_of(page, "Tide tables")]


def test_overlap_follows_the_page(editor):
    page = editor.page(TIDES)
    first = slot_of(page, "Tides")
    # Beyond the query's it has "caused", "gravity", "moon" and "sun". The long fact has two.
    assert page.rows[first, PAGE_OVERLAP] == 0
    assert after(page, "The moon").rows[first, PAGE_OVERLAP] == 0.5


def test_rules_choose_by_their_preferences(editor):
    page = editor.page(TIDES)

    def chosen(*rule):
        return page.sentence(page.choose(edit_strategy(*rule).genotype.edit))

    assert chosen("add", "short") == chosen("add", "irrelevant") == FACTS[2]
    assert chosen("add", "long") == chosen("add", "relevant", "number") == FACTS[1]
    assert chosen("drop", "short") == "We sell rope."
    request = RewriteRequest(TIDES.query, PAGE, edit_strategy("add", "short"), 0, TIDES.fact_sheet)
    assert editor.rewrite([request]) == [Rewrite(f"{FACTS[2]}\n\n{PAGE}")]


def test_a_task_with_more_than_its_slots_offers_the_likeliest_edits(call_cache, caplog):
    page = Editor(EditorSettings(fact_slots=2, sentence_slots=2), CallCache(call_cache)).page(TIDES)
    offered = {page.sentence(slot) for slot in range(4)}
    assert offered.isdisjoint({FACTS[2], "Tide tables list high water."})
    assert "2 most relevant facts" in caplog.text


def test_the_editor_on_the_live_environment_pays_as_the_edit_world_does(call_cache):
    common = {
        "dataset": load_tasks("builtin-facts")[:2],
        "engine": "calibrated",
        "cache": call_cache,
    }
    live = GEOEnv(rewriter="editor", strategies="edits", fidelity="reject", **common)
    edits = EditEnv(**common)
    for env in (live, edits):
        env.reset(seed=0, options={"task": 1})
    assert live.probe(live.pool) == pytest.approx(edits.probe(edits.pool), abs=1e-6)
    for action in (7, 1, 3):
        slot = edits.state.page.choose(live.pool[action - 1].genotype.edit)
        ours, theirs = live.step(action), edits.step(1 + slot)
        assert ours[1] == pytest.approx(theirs[1], abs=1e-6)
        assert ours[4]["document"] == theirs[4]["document"]
    with pytest.raises(ConfigError, match="is a prompt"):
        GEOEnv(rewriter="editor", strategies=seed_strategies(), **common)


def test_regret_is_exact(call_cache):
    env, ends = EditEnv([TIDES], cache=call_cache), {}
    env.reset()
    filled = (1 + np.flatnonzero(env.state.page.slots.numbers[:, LENGTH])).tolist()
    for actions in permutations([*filled, 0], 3):
        env.reset()
        steps = [env.step(action) for action in actions if not env.episode.ended]
        page = steps[-1][4]["document"]
        share = predict_shares(TIDES.query, TIDES.sources_with(page), cache=call_cache)[1]
        assert steps[-1][4]["impression"] == pytest.approx(share, abs=1e-6)
        assert len(page.split()) <= len(PAGE.split()) + 25
        ends[actions] = share, sum(step[4]["regret"] for step in steps)
    best = max(share for share, _ in ends.values())
    assert all(share + regret == pytest.approx(best, abs=1e-6) for share, regret in ends.values())


def test_the_observation_agrees_with_the_mask_and_both_kinds_of_engine(call_cache):
    tasks, rng = load_tasks("builtin-facts")[:2], np.random.default_rng(0)
    envs = [EditEnv(tasks, cache=call_cache, engine=e) for e in ("calibrated", scripted.Quoting())]
    for seed in range(10):
        (ours, info), (theirs, other) = (env.reset(seed=seed) for env in envs)
        while not envs[0].episode.ended:
            assert np.array_equal(ours[:-1], theirs[:-1])
            assert info["action_mask"][1:].tolist() == slot_rows(ours)[:, ALLOWED].tolist()
            assert np.array_equal(info["action_mask"], other["action_mask"])
            action = rng.integers(1, 17)
            (ours, *_, info), (theirs, *_, other) = (env.step(action) for env in envs)
            assert slot_rows(ours)[:, USED].sum() == len(info["applied"])


def test_the_packaged_world_needs_no_model_and_holds_no_text():
    script = (
        "import sys, gymnasium, geo_env; e = gymnasium.make('GEO-Edit-v0'); e.reset(); e.step(1); "
        "assert not {'torch', 'transformers', 'ctranslate2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    sizes = [len(EditEnv(split=split).tasks) for split in (None, "validation", "test")]
    assert sizes == [400, 100, 200]
    assert PACKAGED_FILE.stat().st_size < 5e6
    assert EditEnv().reset()[1]["document"] is None
    for wrong in ({"engine": "extractive"}, {"spare_words": 5}, {"max_rewrites": 4}):
        with pytest.raises(ConfigError, match="Give a dataset"):
            EditEnv(**wrong)


def test_the_packaged_world_is_that_of_the_texts(shared_data, call_cache):
    texts = EditEnv(shared_data / "msmarco_facts.jsonl", split="500-502", cache=call_cache)
    numbers = EditEnv(split="test")
    for task in range(3):
        seen = [env.reset(options={"task": task})[0] for env in (texts, numbers)]
        # The engine's int8 arithmetic differs a little between processors.
        assert seen[0] == pytest.approx(seen[1], abs=0.01)
        assert texts.regrets() == pytest.approx(numbers.regrets(), abs=0.01)


def test_noise_is_unbiased_and_as_large_as_the_references():
    def baselines(noise, seed):
        envs = gym.make_vec("GEO-Edit-v0", 4000, noise=noise)
        return envs.reset(seed=seed)[1]["baseline"]

    errors = baselines(1, 0) - baselines(0, 0)
    assert errors.mean() == pytest.approx(0, abs=0.004)
    assert 2**0.5 * errors.std() == pytest.approx(0.09, abs=0.01)


def test_a_budget_counts_baselines_and_edits():
    env = EditEnv(budget=2)
    _, info = env.reset(seed=0)
    first, second = np.flatnonzero(info["action_mask"])[[1, -1]]
    env.step(first)
    with pytest.raises(BudgetExceededError):
        env.step(second)
    assert len(env.state.page.edits) == 1


def test_the_page_is_rendered_with_its_edits(call_cache):
    env = EditEnv([TIDES], cache=call_cache, render_mode="ansi")
    env.reset()
    env.step(1 + slot_of(env.state.page, "Our"))
    assert f"Our source [2]: {FACTS[2]}" in env.render()
    assert any("made" in line and FACTS[2] in line for line in env.render().splitlines())
