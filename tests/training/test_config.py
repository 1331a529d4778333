import pytest

from geo_env import ConfigError
from geo_training.config import load_config
from geo_training.config_files import PRESETS
from geo_training.results.statistics import estimate, paired_difference
from geo_training.world import RunWorld


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.glob("*.yaml")])
def test_every_preset_loads_and_has_its_tasks(preset):
    needs_the_hub = not str(load_config(preset).dataset or "builtin").startswith("builtin")
    world = RunWorld(load_config(preset, ["dataset=builtin"] if needs_the_hub else []))
    assert world.train_tasks and world.test_tasks


def test_the_paper_preset_is_table_6():
    config = load_config("paper")
    critic, evolver, evolution = config.critic, config.evolver, config.evolution
    assert (critic.regression_weight, critic.warmup_epochs, critic.epochs) == (0.2, 1, 2)
    assert (evolution.iterations, evolution.exploit, evolution.explore) == (100, 4, 4)
    assert (evolution.sibling_weight, evolver.awr_temperature) == (0.8, 1)
    assert (config.archive.pnd_weight, config.archive.cell_capacity) == (0.3, 3)
    assert (critic.learning_rate, evolver.learning_rate) == (0.001, 0.0002)
    assert critic.batch_size == evolution.batch_size == 2
    for model in (critic, evolver):
        assert (model.lora_rank, model.lora_alpha, model.lora_dropout) == (16, 32, 0.05)


def test_racing_is_the_default_and_the_papers_agent_is_one_setting_away():
    default, papers = load_config(), load_config("default", ["agent=agenticgeo"])
    assert (default.agent, default.stop, default.validation_tasks) == ("racing", "once", 0)
    assert (papers.critic_class, papers.stop, papers.validation_tasks) == ("lm", "marginal", 6)
    assert load_config("paper").agent == "agenticgeo"


@pytest.mark.parametrize(
    ("content", "agent"), [("seed: 1", "racing"), ("evolver: null", "agenticgeo")]
)
def test_a_file_that_names_no_agent_gets_the_one_it_has_settings_for(tmp_path, content, agent):
    (tmp_path / "run.yaml").write_text(content)
    assert load_config(str(tmp_path / "run.yaml")).agent == agent


@pytest.mark.parametrize(
    ("preset", "change", "remedy"),
    [
        ("default", "evolution.iterations=3", "agent=agenticgeo"),
        ("default", "archive.pnd_weight=1", "agent=agenticgeo"),
        ("paper", "racing.rounds=3", "agent=racing"),
    ],
)
def test_a_change_that_the_agent_would_not_read_is_refused(preset, change, remedy):
    with pytest.raises(ConfigError, match=remedy):
        load_config(preset, [change])


def test_changes_reach_nested_settings_and_keep_their_neighbours():
    config = load_config("demo", ["critic.learning_rate=1e-4", "engine.sentences=2", "cache=false"])
    assert (config.critic.learning_rate, config.critic.warmup_epochs) == (1e-4, 20)
    assert (config.engine.model, config.engine.sentences, config.cache) == ("extractive", 2, False)


@pytest.mark.parametrize(
    ("content", "changes", "message"),
    [
        ("sead: 1", [], "did you mean 'seed'"),
        ("seed: 1\nseed: 2", [], "set twice"),
        ("seed: [", [], "not valid"),
        ("- seed", [], "setting: value"),
        ("", ["evolution.iterations=many"], "evolution.iterations: .*got 'many'"),
        ("", ["critic.learning_rate=.nan"], "critic.learning_rate"),
        ("", ["engine.temperature=-1"], "temperature"),
        ("", ["seed"], "key=value"),
    ],
)
def test_mistakes_are_named(tmp_path, content, changes, message):
    (tmp_path / "run.yaml").write_text(content)
    with pytest.raises(ConfigError, match=message):
        load_config(str(tmp_path / "run.yaml"), changes)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ConfigError, match="default, demo, edits, pages, paper, quick, vllm"):
        load_config("papre")


def test_intervals_are_students_and_paired():
    # The differences 1, 2, 3 have a standard error of 0.5774, and t(2) is 4.303.
    result = paired_difference([11, 22, 33], [10, 20, 30])
    assert (result.low, result.mean, result.high) == pytest.approx((-0.484, 2, 4.484), abs=1e-3)
    assert (result.sign, estimate([-3, -3.1]).sign, estimate([5]).sign) == (0, -1, 0)
