"""`geo optimize`, with a scripted rewriter and engine, and once with real models."""

import json
from collections import Counter

import numpy as np
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import geo_agents
import geo_training
import scripted
from geo_env import ConfigError, PooledCritic, load_tasks, seed_strategies
from geo_env.rewriting import Rewrite
from geo_env.strategies import load_pool
from geo_training.cli import app
from runs import geo_train

PROSE = "This page is assertive and simple, and tells tenants what a lease may say."
PAGE = f"---\ntitle: Leases\n---\n# Leases\n\n{PROSE}\n\n```\ncode\n```\n"
# A fact that pays is added as it stands, and the rewriter gets the others.
ASIDE = "That was 99 years ago."
INVENTIVE = {strategy.name for strategy in seed_strategies() if strategy.invents_facts}


class Editor:
    """Its replies are the document and, in turn, each of `endings`; the last one recurs."""

    name = "scripted editor"
    endings = ("ASSERTIVE",)
    requests = []  # noqa: RUF012

    def rewrite(self, requests):
        rewrites = []
        for request in requests:
            ending = self.endings[min(len(self.requests), len(self.endings) - 1)]
            self.requests.append(request)
            rewrites.append(Rewrite(f"{request.document} {ending}"))
        return rewrites


@pytest.fixture
def optimize(tmp_path, monkeypatch, call_cache):
    monkeypatch.setattr(scripted, "Editor", Editor, raising=False)
    monkeypatch.setattr(Editor, "requests", [])
    (tmp_path / "page.md").write_text(PAGE)
    for n in range(4):
        (tmp_path / f"rival{n}.txt").write_text(f"Rival page {n} on leases.")

    def optimize(*endings, queries="law lease", rivals=0, page="page.md", **changes):
        monkeypatch.setattr(Editor, "endings", endings or Editor.endings)
        arguments = {
            "rivals": [tmp_path / f"rival{n}.txt" for n in range(rivals)],
            "out": tmp_path / "out",
            "engine": "scripted:noisy_engine",
            "rewriter": "scripted:Editor",
            "fidelity": {"entailment": None, "bertscore": None},
            "cache": str(call_cache),
            "metric": "word",
            "max_rewrites": 1,
        }
        return geo_training.optimize(tmp_path / page, queries, **arguments | changes)

    return optimize


def report_of(tmp_path):
    return BeautifulSoup((tmp_path / "out/report.html").read_bytes(), "lxml")


def test_a_better_page_is_measured_in_every_position_and_written(optimize, tmp_path, monkeypatch):
    engine = scripted.noisy_engine()
    monkeypatch.setattr(scripted, "noisy_engine", lambda: engine)
    result = optimize(rivals=4)
    assert result.verdict == "better"
    assert result.measurement.overall.gain.mean == pytest.approx(0.2, abs=0.02)
    places = [next(i for i, s in enumerate(r.sources) if PROSE in s) for r in engine.requests]
    assert places == [0, 1, 2, 3, 4] * 4
    assert len({request.seed for request in engine.requests}) == 10
    assert not any("title:" in source for r in engine.requests for source in r.sources)
    assert (tmp_path / "page.md").read_text() == PAGE
    assert (tmp_path / "out/optimized.md").read_text() == PAGE.replace(PROSE, f"{PROSE} ASSERTIVE")
    saved = json.loads((tmp_path / "out/result.json").read_text())
    assert (saved["version"], saved["verdict"]) == (1, "better")
    assert "calibrated" in saved["critic_trained_for"]
    report = report_of(tmp_path)
    assert (report.ins.text.strip(), len(report.select("mark"))) == ("ASSERTIVE", 2)
    assert result.measurement.overall.gain.points() in report.table.text


@pytest.mark.parametrize("ending", ["SIMPLE", "indeed"])
def test_a_page_that_is_no_better_stays_as_it_was(optimize, ending, tmp_path):
    assert optimize(ending, rivals=4).verdict == "no_better"
    assert (tmp_path / "out/optimized.md").read_text() == PAGE
    assert "no better" in report_of(tmp_path).select_one(".verdict").text


def test_each_query_is_measured_and_all_of_them_decide(optimize):
    result = optimize("SIMPLE", queries=["law lease", "cooking soup"], rivals=4)
    gains = [each.shares.gain.mean for each in result.measurement.queries]
    assert gains == pytest.approx([-0.1, 0.2], abs=0.02)
    assert result.measurement.overall.gain.mean == pytest.approx(sum(gains) / 2)


def test_an_unfaithful_rewrite_is_dropped_and_the_next_strategy_tried(optimize, tmp_path):
    result = optimize("for 99 years", "See https://example.org.", "indeed")
    assert [attempt.problems for attempt in result.attempts] == [
        ["added number: 99"],
        ["added url: https://example.org"],
        [],
    ]
    assert len({attempt.strategy for attempt in result.attempts} - INVENTIVE) == 3
    assert (result.verdict, result.measurement) == ("unmeasured", None)
    assert f"{PROSE} indeed\n" in result.text
    assert "added number: 99" in report_of(tmp_path).text
    assert "prediction, not a measurement" in report_of(tmp_path).text


def test_if_nothing_passes_the_original_is_kept_unless_the_user_insists(optimize, tmp_path):
    result = optimize("for 99 years", max_attempts=9)
    assert (result.verdict, result.text, len(result.attempts)) == ("unchanged", PAGE, 9)
    assert "99 years" in optimize("for 99 years", keep_unfaithful=True).text
    assert "added number: 99" in report_of(tmp_path).text


def test_supplied_facts_reach_the_rewriter_and_pass_the_check(optimize, tmp_path):
    (tmp_path / "facts.txt").write_text(f"{ASIDE}\n")
    result = optimize("for 98 years", "for 99 years", facts=tmp_path / "facts.txt")
    assert [attempt.kept for attempt in result.attempts] == [False, True]
    assert Editor.requests[0].facts == ASIDE


def test_strategies_that_ask_for_facts_go_first_where_there_are_some(optimize, tmp_path):
    (tmp_path / "facts.txt").write_text(f"{ASIDE}\n")
    result = optimize("for 98 years", facts=tmp_path / "facts.txt")
    tried = [attempt.strategy for attempt in result.attempts]
    assert (set(tried[:3]), len(set(tried))) == (INVENTIVE, 6)


def test_by_default_one_elite_of_the_built_in_run_is_applied(optimize):
    (applied,) = optimize(max_rewrites=3).strategies
    (elite,) = (each for each in load_pool(geo_agents.BUILT_IN_RUN) if each.name == applied)
    assert elite not in seed_strategies()
    assert isinstance(geo_agents.load(geo_agents.BUILT_IN_RUN).critic, PooledCritic)
    assert len(optimize(max_rewrites=3, stop="fixed").strategies) == 3


def test_where_no_gain_is_expected_it_says_how_to_try_anyway(optimize, tmp_path, monkeypatch):
    monkeypatch.setattr(PooledCritic, "predict", lambda _, a, b: np.full((len(a), len(b)), -0.1))
    result = optimize()
    assert (result.verdict, result.attempts) == ("unchanged", [])
    assert "stop=fixed" in report_of(tmp_path).select_one(".verdict").text
    assert optimize(stop="fixed").verdict == "unmeasured"


def test_seeds_stand_in_for_elites_that_all_ask_for_facts(optimize, config_file, tmp_path):
    run = tmp_path / "run"
    assert geo_train(config_file, out=run).exit_code == 0
    archive = geo_agents.Archive()
    archive.refill([(seed, 0.1) for seed in seed_strategies() if seed.invents_facts])
    archive.save(run / "archive.json")
    (applied,) = optimize(run=run, stop="fixed").strategies
    assert applied in {seed.name for seed in seed_strategies()} - INVENTIVE


def test_a_page_of_5000_words_is_rewritten_to_its_end(optimize, tmp_path):
    sections = [f"## Part {n}\n\n{' '.join([PROSE] * 8)}\n\n| a |\n|---|\n" for n in range(45)]
    (tmp_path / "long.md").write_text(page := "\n".join(sections))
    assert len(page.split()) > 5000
    assert optimize("indeed", page="long.md").text == page.replace(".\n\n|", ". indeed\n\n|")


def test_a_pages_markup_stays_text_in_the_report(optimize, tmp_path):
    markup = "<script>alert(1)</script> {{ 7 * 7 }} {% raw %}"
    (tmp_path / "<b>.md").write_text(f"# {markup}\n\n{PROSE} {markup}\n")
    optimize("<img src=x>", "indeed", page="<b>.md", queries=f"law {markup}", rivals=4)
    report = report_of(tmp_path)
    assert not report.select("script, img, link, a, h1 b")
    assert report.text.count(markup) >= 4


def test_neither_an_input_nor_an_edited_result_is_overwritten(optimize, tmp_path):
    assert optimize().text == optimize().text
    with pytest.raises(ConfigError, match="overwrite the input"):
        optimize(page="out/optimized.md")
    (tmp_path / "out/optimized.md").write_text("My own edits.")
    with pytest.raises(ConfigError, match="was edited"):
        optimize()
    assert (tmp_path / "out/optimized.md").read_text() == "My own edits."


def test_a_runs_critic_and_archive_are_used(optimize, config_file, tmp_path):
    assert geo_train(config_file, "fidelity.entailment=null", out=tmp_path / "run").exit_code == 0
    held_out = json.loads((tmp_path / "run/summary.json").read_text())["held_out"]
    assert held_out["faithful_rate"]["planner"] == 0  # its stamps read as names
    assert 0.5 < held_out["bertscore"]["planner"] < 1
    result = optimize(run=tmp_path / "run")
    assert result.critic_trained_for == "scripted engine"
    assert result.strategies[0] in (tmp_path / "run/archive.json").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"queries": " "}, "1 to 20 queries"),
        ({"page": "absent.md"}, "Cannot read"),
        ({"page": "rival0.txt"}, "no paragraph"),
        ({"rivals": 20}, "at most 19"),
        ({"atempts": 2}, "did you mean 'max_attempts'"),
    ],
)
def test_a_mistake_is_refused_before_any_work(optimize, changes, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        optimize(**changes)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_command_runs_with_real_models(tmp_path, small_model, call_cache):
    task = load_tasks(split="test")[0]
    for n, source in enumerate([task.document, task.sources[4]]):
        (tmp_path / f"{n}.txt").write_text(source)
    arguments = [tmp_path / "0.txt", "--query", task.query, "--rival", tmp_path / "1.txt"]
    arguments += [
        "--rewriter",
        small_model,
        "--set",
        f"cache={call_cache}",
        "--out",
        tmp_path / "o",
    ]
    result = CliRunner().invoke(app, ["optimize", *map(str, arguments), "--set", "max_attempts=2"])
    assert result.exit_code == 0, result.output
    saved = json.loads((tmp_path / "o/result.json").read_text())
    assert (saved["rewriter"], saved["measurement"]["predicted"]) == (small_model, True)
    assert 0 < saved["measurement"]["overall"]["before"]["mean"] < 1
    assert "The critic was trained for: the calibrated engine" in result.output


def test_house_rules_reach_the_rewriter_and_no_aim_takes_up_the_attempts(optimize, tmp_path):
    parts = (f"## Part {n}\n\n{PROSE} See part {n}.\n\n" for n in range(10))
    (tmp_path / "long.md").write_text("".join(parts))
    optimize("for 99 years", page="long.md", house_rules=["Use British spelling"], max_attempts=3)
    assert all("Use British spelling." in request.strategy.prompt for request in Editor.requests)
    aims = Counter(request.strategy.genotype.instruction.goal for request in Editor.requests)
    assert aims.total() == 30 and max(aims.values()) <= 12


def test_a_poor_rewording_does_not_cost_the_page_its_facts(optimize, tmp_path):
    fact = "By law, a lease must name the rent, the deposit and the notice period. ASSERTIVE"
    (tmp_path / "facts.txt").write_text(fact)
    assert optimize("indeed", rivals=4, facts=tmp_path / "facts.txt").text.count("indeed") == 1
    (tmp_path / "facts.txt").write_text(fact.replace("ASSERTIVE", "BULLETS"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(scripted.PREFERENCES["law"], "SIMPLE", -0.3)
        result = optimize("SIMPLE", rivals=4, facts=tmp_path / "facts.txt")
    assert (result.verdict, result.strategies) == ("better", [])
    assert "BULLETS" in result.text and "SIMPLE" not in result.text
