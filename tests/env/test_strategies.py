import pytest

from geo_env import ConfigError, Genotype, StorageError, Strategy, seed_strategies
from geo_env.strategies import load_pool

FULL = Strategy(
    name="full",
    genotype=Genotype.model_validate(
        {
            "strategy_type": "mine",
            "instruction": {"goal": "Be clear", "role": "a judge", "scope": "wording"},
            "constraints": {"rules": ["No puns at all, ever", "B", "C"], "length": "same"},
            "reasoning": {"steps": ["read"], "self_check": True, "conflict_resolution": "truth"},
            "format": {"output_schema": "bullets", "prelude": "Open boldly"},
            "tone": {"assertive": True, "simple": True},
        }
    ),
)


def test_a_genotype_lists_its_traits_and_sheds_any_but_its_goal():
    genotype = Genotype(
        instruction={"goal": "Be brief"}, constraints={"rules": ["A", "B"]}, tone={"simple": True}
    )
    goal, first, second, tone = genotype.traits()
    assert (first, tone) == ("constraints.rules=A", "tone.simple=True")
    assert genotype.without({goal, first, tone}).traits() == (goal, second)


def test_the_summary_lists_the_active_fields():
    assert FULL.summary == (
        "Type:mine|Goal:Be clear|Role:a judge|Scope:wording|Rules:No puns at all,B,C|Length:same|"
        "Steps:read|Check:self|Conflict:truth|Format:bullets|Prelude:Open boldly|"
        "Tone:assertive,simple"
    )


def test_the_prompt_has_the_genes_in_the_order_of_equation_20():
    parts = ["Be clear.", "No puns at all, ever.", "silently: read.", "bullet list", "assertive"]
    assert all(part in line for part, line in zip(parts, FULL.prompt.splitlines(), strict=False))
    assert len(FULL.prompt.splitlines()) == 6


def test_the_twelve_descriptors():
    switches = (True, True, True, False, True, False)
    assert FULL.descriptors == ("mine", "bullets", *switches, "mixed", 2, "same", 1)


def test_the_seeds_differ_and_three_invent_facts():
    seeds = seed_strategies()
    assert len({seed.id for seed in seeds}) == len({seed.descriptors for seed in seeds}) == 9
    inventive = [seed.name for seed in seeds if seed.invents_facts]
    assert inventive == ["cite_sources", "quotation_addition", "statistics_addition"]


def test_the_id_follows_the_genotype_alone():
    assert FULL.model_copy(update={"name": "other"}).id == FULL.id
    assert Strategy.model_validate_json(FULL.model_dump_json()).id == FULL.id


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "Cannot read"),
        ("[]", "not a geo-archive file"),
        ('{"format": "geo-archive", "version": 99}', "Upgrade"),
        ('{"format": "geo-archive", "version": 1}', "damaged"),
    ],
)
def test_a_bad_archive_file_is_explained(tmp_path, content, message):
    (tmp_path / "archive.json").write_text(content)
    with pytest.raises(StorageError, match=message):
        load_pool(tmp_path)


@pytest.mark.parametrize("source", [[], ["fluency"], 3])
def test_a_pool_must_hold_strategies(source):
    with pytest.raises(ConfigError):
        load_pool(source)
