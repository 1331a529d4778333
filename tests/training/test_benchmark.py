"""`geo benchmark`, in the scripted world and on the built-in recording."""

import csv
import json
from dataclasses import asdict, replace

import pytest
import yaml
from typer.testing import CliRunner

import geo_agents
import scripted
from events import read_curves
from geo_env import ConfigError, ModelError, load_recording
from geo_training.benchmark import benchmark, load_benchmark_config, load_results, write_report
from geo_training.benchmark.entrants import entrants
from geo_training.cli import app
from geo_training.config import load_config
from geo_training.config_files import PRESETS
from geo_training.dry_run import plan
from geo_training.results.standings import standings
from geo_training.resuming.differences import decisive
from mock_server import MockServer, chat
from runs import geo_train, summary_of

SMALL_SB3 = {
    "ppo": {"n_steps": 8, "batch_size": 8},
    "a2c": {},
    "dqn": {},
    "maskable_ppo": {"n_steps": 8, "batch_size": 8},
}


def geo_benchmark(*arguments, out):
    command = ["benchmark", *arguments, "--out", str(out)]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def rows_of(results, arena=0):
    return {row.agent: row for row in standings(results.arenas[arena], results.metric)}


@pytest.fixture
def exact(task_file, call_cache):
    """Without noise. Of the 5 test tasks, 3 are on cooking."""
    world = [f"dataset={task_file}", "engine=scripted:Engine", "rewriter=scripted:Rewriter"]
    world += ["metric=word", f"cache={call_cache}", "fidelity=null"]
    return lambda *changes: load_benchmark_config("default", [*world, *changes])


def test_the_replay_reports_the_recorded_gains_in_every_form(tmp_path):
    agents = "noop, authoritative,linucb,scripted:Assertive"
    result = geo_benchmark(
        "episodes=64", "seeds=2", "--env", "GEO-Replay-v0", "--agents", agents, out=tmp_path
    )
    assert result.exit_code == 0
    rows, recorded = rows_of(load_results(tmp_path)), load_recording().select("test").tasks
    gain = sum(t.share((3,), "pos") - t.share((), "pos") for t in recorded) / 100
    assert rows["authoritative"].gains["pos"].mean == pytest.approx(gain)
    assert (
        rows["authoritative"].failure_rate
        == sum(bool(t.rewritten[3,].failure) for t in recorded) / 100
    )
    assert rows["scripted:Assertive"].gains == rows["authoritative"].gains
    paired = rows["authoritative"].against_noop
    cell = f"| authoritative | {paired.difference.points()}, {paired.verdict} |"
    assert cell in (tmp_path / "results.md").read_text(encoding="utf-8")
    assert rows["noise_floor"].against_noop.verdict == "tie"
    assert rows["noise_floor"].gains["overall"].mean != rows["noop"].gains["overall"].mean == 0
    shown = rows["linucb"].gains["overall"].points()
    assert shown in result.stdout
    for name in ("results.md", "results.tex", "report.html"):
        assert shown in (tmp_path / name).read_text(encoding="utf-8")
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        flat = {row["agent"]: row for row in csv.DictReader(file)}
    assert float(flat["authoritative"]["gain_pos"]) == pytest.approx(gain)
    (trained,) = tmp_path.glob("agents/linucb-*/seed-1/tensorboard")
    assert any("regret" in tag for tag in read_curves(trained))
    (held_out,) = read_curves(*tmp_path.glob("tensorboard/linucb-*"))["gain/held_out_main"].values()
    assert held_out == pytest.approx(100 * rows["linucb"].gains["overall"].mean)


def test_the_simulator_ranks_no_agent_that_knows_its_critic(tmp_path):
    config = load_benchmark_config("default", ["env=sim", "agents=planner", "max_rewrites=1"])
    results = benchmark(config, tmp_path)
    assert results.arenas[0].engine.startswith("predicted")
    rows = rows_of(results)
    assert list(rows) == ["best_sequence", "noop", "planner", "optimal"]
    assert rows["best_sequence"].against_noop.verdict == "better"
    planner = rows["planner"]
    assert planner.against_noop is planner.against_leader is None
    assert planner.gains == rows["optimal"].gains
    assert planner.training_calls == load_recording().select("train").engine_calls
    assert planner.failure_rate is planner.length_ratio is None
    assert "Not ranked, for knowing the reward: planner" in (tmp_path / "results.md").read_text()


def test_live_gains_controls_and_budgets(exact, tmp_path):
    agents = "agents=authoritative,easy_to_understand,scripted:Assertive,best_fixed,linucb"
    rows = rows_of(benchmark(exact(agents, "budget=25"), tmp_path))
    gains = {name: row.gains["word"].mean for name, row in rows.items()}
    assert gains["authoritative"] == pytest.approx((2 * 0.2 - 3 * 0.1) / 5, abs=0.002)
    assert gains["easy_to_understand"] == pytest.approx((3 * 0.2 - 2 * 0.1) / 5, abs=0.002)
    assert gains["scripted:Assertive"] == gains["authoritative"]
    assert gains["noop"] == gains["first_place"] == 0 < rows["first_place"].gains["pos"].mean
    assert rows["best_fixed"].training_calls == 20
    assert 0 < rows["linucb"].training_calls <= 25
    assert rows["authoritative"].length_ratio > 1 == rows["noop"].length_ratio


@pytest.mark.slow
def test_racing_competes_with_its_own_calls_counted(exact, tmp_path):
    config = exact("agents=racing,best_fixed", "racing.rounds=12", "max_rewrites=1")
    rows = rows_of(benchmark(config, tmp_path))
    assert rows["racing"].training_calls == 6 * 10 + 12 * 9
    assert rows["racing"].gains["word"].mean > rows["best_fixed"].gains["word"].mean + 0.1


class Flaky(scripted.Engine):
    calls, fails_after = 0, None

    def answer(self, requests):
        if Flaky.fails_after is not None and Flaky.calls >= Flaky.fails_after:
            raise ModelError("The engine is down.")
        Flaky.calls += len(requests)
        return scripted.noisy_engine().answer(requests)


def test_it_resumes_and_grows_without_repeating_a_piece(exact, tmp_path, monkeypatch):
    monkeypatch.setattr(scripted, "Flaky", Flaky, raising=False)
    settings = ["engine=scripted:Flaky", "agents=fluency,random"]
    unbroken = benchmark(exact(*settings, "seeds=2"), tmp_path / "unbroken")
    Flaky.calls, Flaky.fails_after = 0, 15
    with pytest.raises(ModelError, match="down"):
        benchmark(exact(*settings), tmp_path / "broken")
    Flaky.fails_after = None
    assert benchmark(exact(*settings, "seeds=2"), tmp_path / "broken") == unbroken
    Flaky.fails_after = Flaky.calls
    assert benchmark(exact(*settings, "seeds=2"), tmp_path / "broken") == unbroken
    with pytest.raises(ConfigError, match="samples was None, and is now 3"):
        benchmark(exact(*settings, "samples=3"), tmp_path / "broken")


def test_a_changed_variant_is_run_again(exact, tmp_path):
    def gain(strategy):
        variant = f"variants.mine={{agent: fixed, agent_settings: {{strategy: {strategy}}}}}"
        return (
            rows_of(benchmark(exact("agents=noop", variant), tmp_path))["mine"].gains["word"].mean
        )

    assert gain("fluency") == 0 < gain("authoritative")


def test_a_piece_is_named_by_what_departs_from_the_defaults(exact):
    """So a stored benchmark finds its pieces in a release with more settings."""

    def name(*changes):
        return entrants(exact("agents=linucb", *changes))[1].folder_name

    config = exact("critic.device=cpu", "evolver=null", "autogeo_model={}", "racing.rounds=7")
    departures = decisive(config)
    assert departures["racing"] == {"rounds": 7}
    assert departures["evolver"] is None
    assert departures["autogeo_model"] == {}
    assert "archive" not in departures
    assert name() == name("critic.device=cpu") == name("archive.capacity=50") == "linucb-0e2f0733"
    assert name() != name("archive.capacity=7")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("agents=linucp", "Unknown agent 'linucp'"),
        ("agents=nowhere:Agent", "Cannot import"),
        ("agents=released", "released_archive"),
        ("agents=sft", "Set sft.model"),
        ("agents=autogeo", "Set autogeo_model"),
        ("variants.mine={agent: ppo, seeds: 3}", "cannot set seeds"),
        ("variants.linucb={agent_settings: {alfa: 1}}", "unknown setting 'alfa'"),
        ("variants.first_place={agent: random}", "name of a control"),
        ("variants.racing={evolution: {parents: 2}}", "racing does not read evolution.parents"),
        ("sweeps.racing.rounds=[2]", "agenticgeo does not read racing.rounds"),
        ("sweeps.archive.capacity=[0]", "greater than 0"),
        ("arenas.seen={split: train}", "also a training task"),
        ("arenas.many={tasks: 6}", "has 5 tasks"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, exact, tmp_path):
    with pytest.raises(ConfigError, match=message):
        benchmark(exact(change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_agents_that_rewrite_need_the_live_environment(tmp_path):
    result = geo_benchmark("--env", "GEO-Replay-v0", "--agents", "autogeo", out=tmp_path)
    assert (result.exit_code, "Use --env GEO-v0" in result.stderr) == (1, True)


def test_names_stay_text_in_every_form(exact, tmp_path):
    name = "=1|<script>$x_{y}$ 5%"
    results = benchmark(exact("agents=fluency"), tmp_path / "run")
    (arena,) = results.arenas
    arena.runs[name] = arena.runs.pop("fluency")
    write_report(results, tmp_path)
    files = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.glob("re*.*")}
    assert f"'{name}," in files["results.csv"]
    assert r"=1\|\<script\>\$x\_{y}\$ 5%" in files["results.md"]
    assert r"=1\textbar{}\textless{}script\textgreater{}\$x\_\{y\}\$ 5\%" in files["results.tex"]
    assert "<script>" not in files["report.html"]
    assert "&lt;script&gt;$x_{y}$" in (tmp_path / "plots" / "gains.svg").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def run_preset(tmp_path_factory, config_file, tiny_chat_model):
    """All presets go to one folder, where they share their pieces."""
    folder = tmp_path_factory.mktemp("presets")
    unseen = [replace(task, query=f"{task.query} abroad") for task in scripted.make_tasks()[:3]]
    (folder / "unseen.jsonl").write_text("\n".join(json.dumps(asdict(task)) for task in unseen))
    other_domain = f"{{dataset: {folder / 'unseen.jsonl'}}}"
    other_engine = "{engine: 'scripted:Engine', leading: 2}"
    changes = {
        "transfer": [f"arenas.unseen={other_domain}", f"arenas.other_engine={other_engine}"],
        "paper": [f"arenas.e_commerce={other_domain}", f"arenas.llama={other_engine}"],
        "sweeps": ["sweeps.archive.capacity=[5, 50]"],
        "engine_calls": ["sweeps.evolution.iterations=[0, 2]"],
    }
    with MockServer(lambda body: chat(scripted.advise(body["messages"][-1]["content"]))) as server:
        tiny = {
            "base": config_file,
            "seeds": 1,
            "test_tasks": 3,
            "episodes": 8,
            "evolution.iterations": 2,
            "rewriter.extra_tokens": 0,
            "fidelity.entailment": "null",
            "autogeo_model": server.url,
            "sft": f"{{model: {tiny_chat_model}, tasks: 3, candidates: 2, epochs: 1}}",
        }
        settings = [f"{key}={value}" for key, value in tiny.items()]

        def run(preset, *more):
            config = load_benchmark_config(preset, [*settings, *changes.get(preset, ()), *more])
            return benchmark(config, folder / "out"), folder / "out"

        yield run


PLOTS = {
    "ablations": "gains",
    "archive_map": "archive",
    "baselines": "engine_calls",
    "competition": "competition",
    "critic": "gains",
    "default": "gains",
    "engine_calls": "sweep-evolution.iterations",
    "fidelity": "fidelity",
    "paper": "gains-2",
    "sensitivity": "sensitivity",
    "sweeps": "sweep-archive.capacity",
    "transfer": "gains-2",
}


@pytest.mark.slow
@pytest.mark.parametrize(  # that of the edit world runs in test_edit_runs.py
    "preset", sorted({path.stem for path in PRESETS.glob("benchmarks/*.yaml")} - {"edits"})
)
def test_every_preset_runs(preset, run_preset):
    at_full_size = entrants(load_benchmark_config(preset))
    results, folder = run_preset(preset)
    assert {e.name for e in at_full_size if not e.sweep} <= results.arenas[0].runs.keys()
    assert all({"noop", "first_place"} <= arena.runs.keys() for arena in results.arenas)
    assert (folder / "plots" / f"{PLOTS[preset]}.svg").exists()
    assert load_results(folder) == results
    if preset == "critic":
        assert "NDCG@3" in (folder / "results.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_papers_baselines_learn_and_only_leaders_meet_the_other_engine(run_preset):
    results, folder = run_preset("transfer")
    main, unseen, other_engine = results.arenas
    assert len(main.agents) == len(unseen.agents) == 14 + 1
    rows = rows_of(results)
    leaders = [name for name in rows if name != "noop"][:2]
    assert set(other_engine.agents) == {"noop", *leaders}
    assert (rows["autogeo"].training_calls, rows["cite_sources_sft"].training_calls) == (6, 9)
    (rules,) = folder.glob("agents/autogeo-*/seed-0/rules.json")
    assert json.loads(rules.read_text())["rules"] == ["Lead with the answer.", "Answer early."]


@pytest.mark.slow
def test_variants_that_only_plan_differently_share_their_training(run_preset, shared_data):
    released = [f"released_archive={shared_data / 'released_archive.json'}", "agents=released"]
    _, folder = run_preset("archive_map")
    runs = set((folder / "runs").iterdir())
    results, _ = run_preset("sweeps", "sweeps.archive.capacity=null", *released)
    assert set((folder / "runs").iterdir()) == runs
    assert results.arenas[0].runs["max_rewrites=1"][0].conduct.rewrites == 3
    assert results.arenas[0].runs["released"][0].conduct.rewrites >= 3


@pytest.mark.slow
def test_sb3_agents_learn_in_the_simulator_and_play_live(exact, recording, tmp_path):
    variants = {name: {"agent_settings": settings} for name, settings in SMALL_SB3.items()}
    changes = ["agents=sb3", f"variants={yaml.safe_dump(variants, default_flow_style=True)}"]
    config = exact(
        *changes, "train_env=sim", f"recording={recording}", "episodes=16", "max_rewrites=1"
    )
    rows = rows_of(benchmark(config, tmp_path))
    recorded = load_recording(recording).select("train").engine_calls
    assert [rows[name].training_calls for name in SMALL_SB3] == [recorded] * 4


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["autogeo", "cite_sources_sft"])
def test_the_rewriters_train_alone_and_load(
    agent, config_file, tiny_chat_model, make_env, tmp_path
):
    with MockServer(lambda body: chat(scripted.advise(body["messages"][-1]["content"]))) as server:
        own = {
            "autogeo": [f"autogeo_model={server.url}"],
            "cite_sources_sft": [f"sft={{model: {tiny_chat_model}, candidates: 2, epochs: 1}}"],
        }
        changes = [f"agent={agent}", "test_tasks=2", "rewriter.extra_tokens=0", *own[agent]]
        assert geo_train(config_file, *changes, out=tmp_path).exit_code == 0
    foretold = plan(load_config(config_file, changes))[0].engine.calls
    assert summary_of(tmp_path)["engine_calls"] == foretold == (6 if agent == "autogeo" else 18)
    loaded = geo_agents.load(tmp_path)
    assert loaded.act(*make_env(strategies=tmp_path).reset()) == 1
    assert (tmp_path / "model").exists() == (agent != "autogeo")
