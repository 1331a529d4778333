"""`geo audit`, and `geo optimize` with facts, on the calibrated engine and the example's files."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import geo_training
from geo_env import ConfigError, TaskError
from geo_training.cli import app
from geo_training.pages import audit_folder, optimize_folder

ROOT = Path(__file__).parents[2]
QUERIES = ["how to store rye bread", "can you freeze rye bread"]
RIVALS = ["baking-blog.html", "kitchen-guide.md"]
FACTS = (ROOT / "examples/bakery/facts.txt").read_text(encoding="utf-8").splitlines()
LINEN, FREEZER, _, BRICKS, BICYCLE = FACTS


@pytest.fixture(autouse=True)
def bakery(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/bakery", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def audit(call_cache):
    def run(page="page.html", queries=QUERIES, rivals=RIVALS, facts="facts.txt", **changes):
        return geo_training.audit(page, queries, rivals, facts, cache=str(call_cache), **changes)

    return run


@pytest.fixture
def optimize(call_cache):
    def run(page="page.html", **changes):
        given = {"rivals": RIVALS, "facts": "facts.txt", "out": "out", "cache": str(call_cache)}
        return geo_training.optimize(page, QUERIES, **given | changes)

    return run


def report():
    return BeautifulSoup(Path("out/report.html").read_bytes(), "html.parser")


def test_shares_add_up_and_are_divided_among_the_pages_sentences(audit):
    found = audit()
    assert "Store it somewhere cool and dry" in found.text and "Home" not in found.text
    for query in found.queries:
        assert [rival.text for rival in query.rivals] == RIVALS
        assert query.share + sum(rival.share for rival in query.rivals) == pytest.approx(1)
        assert sum(sentence.share for sentence in query.sentences) == pytest.approx(query.share)
        assert all(sentence.text in found.text for sentence in query.sentences)
        assert query.share_with_facts > query.share + 0.05


@pytest.mark.parametrize("queries", [QUERIES, QUERIES[0]])
def test_facts_that_pay_are_placed_and_asides_are_not_advised(audit, queries):
    facts = {advice.fact: advice for advice in audit(queries=queries).facts}
    assert (facts[LINEN].pays, facts[LINEN].heading) == (True, "Keeping it fresh")
    assert (facts[FREEZER].pays, facts[FREEZER].heading) == (True, "Freezing")
    assert not facts[BRICKS].pays and not facts[BICYCLE].pays


def test_a_missing_point_is_a_rivals_and_goes_once_the_page_makes_it(audit):
    def missing():
        return audit(queries=QUERIES[0], facts=None).queries[0].missing

    fridge = next(point for point in missing() if "fridge" in point.sentence)
    assert fridge.rivals == ["baking-blog.html"] and fridge.gain > 0.03
    page = Path("page.html")
    page.write_text(page.read_text().replace("</main>", f"<p>{fridge.sentence}</p></main>"))
    assert all("fridge" not in point.sentence for point in missing())


def test_it_says_what_it_cannot_tell(audit):
    alone = audit(rivals=())
    assert [(query.share, query.missing) for query in alone.queries] == [(None, [])] * 2
    assert "Without rivals" in alone.limits[0]
    assert {action.quotation for action in alone.actions} >= {LINEN, FREEZER}
    assert {action.gain for action in alone.actions} == {None}
    assert "nothing to gain" in audit(rivals=["page.html"], facts=None).limits[0]
    Path("de.md").write_text("Roggenbrot bleibt in einem Tontopf eine ganze Woche lang frisch.\n")
    assert "not in English" in audit("de.md").limits[0]


def test_another_engine_measures_with_intervals(audit):
    assert audit().measurement is None
    measured = audit(engine="scripted:Quoting", out="out").measurement
    assert (measured.engine, measured.calls, measured.predicted) == ("quoting engine", 12, False)
    assert measured.overall.before.low < measured.overall.before.high
    assert "95% interval" in report().text


def test_the_report_begins_with_three_things_to_do_and_keeps_text_as_text(audit):
    markup = "<script>alert(1)</script> {{ 7 * 7 }}"
    Path("facts.txt").write_text("\r\n".join(f"- {fact} {markup}" for fact in ["", *FACTS][1:]))
    before = Path("page.html").read_bytes()
    found = audit(queries=[*QUERIES, markup], out="out")
    assert Path("page.html").read_bytes() == before
    assert len(report().ol.select("li")) == len(found.actions) == 3
    assert not report().select("script, img, link, a")
    assert f"{LINEN} {markup}" in report().text and "calibrated engine" in report().text
    assert report().select(".page span[style]")
    assert json.loads(Path("out/audit.json").read_text())["version"] == 1


def test_facts_are_added_and_every_other_byte_stays(optimize):
    Path("page.html").write_bytes(
        original := Path("page.html").read_bytes().replace(b"\n", b"\r\n")
    )
    result = optimize()
    assert (result.verdict, result.rewriter, result.passages) == ("better", "", [])
    assert result.measurement.predicted and "predicted" in result.conclusion
    added = [fact.fact for fact in result.added]
    assert {LINEN, FREEZER} <= set(added) <= set(FACTS) - {BRICKS, BICYCLE}
    lines = (new := Path("out/optimized.html").read_bytes()).splitlines(keepends=True)
    assert b"".join(x for x in lines if not any(f.encode() in x for f in added)) == original
    assert LINEN in Path("out/optimized.md").read_text()
    if shutil.which("patch"):
        subprocess.run(["patch", "--binary", "page.html", "out/changes.diff"], check=True)
        assert Path("page.html").read_bytes() == new
        assert not {LINEN, FREEZER} & {fact.fact for fact in optimize(out=None).added}


def test_optimizing_gains_what_the_audit_said(audit, optimize):
    for told, made in zip(audit().queries, optimize().measurement.queries, strict=True):
        assert made.shares.before.mean == pytest.approx(told.share, abs=1e-3)
        assert made.shares.after.mean == pytest.approx(told.share_with_facts, abs=1e-3)


def test_an_edited_page_is_not_overwritten_and_useless_facts_change_nothing(optimize):
    Path("facts.txt").write_text(BRICKS)
    assert "None of the facts" in optimize().conclusion
    assert Path("out/optimized.html").read_bytes() == Path("page.html").read_bytes()
    Path("out/optimized.html").write_text("Mine.")
    with pytest.raises(ConfigError, match="was edited"):
        optimize()


def test_a_folder_is_ranked_by_what_can_be_gained(call_cache):
    rows = ["Page;Query;Rival 1;Rival 2;Facts", f"baking-blog.html;{QUERIES[0]};page.html;;"]
    rows += [
        f"page.html;{QUERIES[0]};{';'.join(RIVALS)};facts.txt",
        f"page.html;{QUERIES[1]};{RIVALS[0]}",
    ]
    Path("queries.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    audits = audit_folder(".", "queries.csv", out="out", cache=str(call_cache))
    assert [audit.page for audit in audits] == ["page.html", "baking-blog.html"]
    assert [len(query.rivals) for query in audits[0].queries] == [2, 1]
    assert [each.text for each in report().select("summary")] == ["page.html", "baking-blog.html"]
    results = optimize_folder(
        ".", "queries.csv", facts="facts.txt", out="new", cache=str(call_cache)
    )
    assert results[0].page == "page.html" and results[0].gain > results[1].gain
    assert LINEN in Path("new/pages/page.html/optimized.html").read_text()
    Path("queries.csv").write_text("page,query\n../elsewhere.html,rye")
    with pytest.raises(TaskError, match="row 2, field 'page'"):
        audit_folder(".", "queries.csv")


def test_the_readmes_commands_run_as_written(call_cache, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", "examples") + "/bakery")
    lines = (ROOT / "README.md").read_text(encoding="utf-8").replace("\\\n", "").splitlines()
    commands = [
        shlex.split(x, comments=True) for x in lines if x.startswith(("geo audit", "geo optimize"))
    ]
    assert len(commands) == 2
    for command in commands:
        result = CliRunner().invoke(app, [*command[1:], "--set", f"cache={call_cache}"])
        assert result.exit_code == 0, result.output
        assert "Wrapped in linen" in result.output
