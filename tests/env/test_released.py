"""The importer for the paper's authors' archive. The sample entry is model-written."""

import json

import pytest

from geo_env import StorageError
from geo_env.strategies import load_pool


def entry(goal, score, **instruction):
    genes = {
        "strategy_type": "brief",
        "instruction": {"goal": goal, "role": "a chef", "scope": "sentence_level"} | instruction,
        "constraint": {
            "items": ["Name the dish"],
            "length_policy": "±5%",
            "structure_strict": False,
            "no_fabrication": True,
        },
        "reasoning": {"steps": ["taste"], "conflict_resolution": None, "has_self_check": True},
        "format": {
            "output_schema": "list",
            "prelude": "",
            "post_check": None,
            "use_code_block": False,
        },
        "tone": {
            "style": ["warm"],
            "assertive": True,
            "technical_density": "mid",
            "simple_language": False,
            "rare_words": False,
            "engaging": True,
        },
        "generation": 3,
    }
    return {"genotype_id": f"{score}abcdefg", "scores": {"total_score": score}, "genotype": genes}


def load(folder, *entries):
    path = folder / "strategies.json"
    path.write_text(json.dumps({"strategies": entries}, ensure_ascii=False), encoding="utf-8-sig")
    return load_pool(path)


def test_every_gene_carries_over_and_the_best_comes_first(tmp_path):
    best, other = load(tmp_path, entry("Be quick", 1), entry("Be kind", 2))
    assert (best.name, other.name, best.lineage.generation) == ("brief_2abcde", "brief_1abcde", 3)
    assert best.genotype.model_dump(exclude_defaults=True) == {
        "strategy_type": "brief",
        "instruction": {"goal": "Be kind", "role": "a chef", "scope": "sentences"},
        "constraints": {"rules": ("Name the dish", "Length of the new text: ±5%")},
        "reasoning": {"steps": ("taste",), "self_check": True},
        "format": {"output_schema": "bullets"},
        "tone": {"style": ("warm", "engaging"), "assertive": True},
    }


def test_an_unknown_value_or_an_empty_list_is_named(tmp_path):
    with pytest.raises(StorageError, match=r"strategies\.json.*sideways"):
        load(tmp_path, entry("Be kind", 1, scope="sideways"))
    with pytest.raises(StorageError, match="lists no strategy"):
        load(tmp_path)


def test_the_authors_25_strategies_stay_distinct(shared_data):
    pool = load_pool(shared_data / "released_archive.json")
    assert len({s.prompt for s in pool}) == len({s.name for s in pool}) == 25
