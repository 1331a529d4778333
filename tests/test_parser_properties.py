"""Whatever our parsers are given, they return a sound result or raise a GEOError."""

import csv
import io
import json
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geo_env import ConfigError, Task, TaskError, load_tasks
from geo_env.encodings import find_encoding
from geo_env.errors import GEOError
from geo_env.models import Reply
from geo_env.rewriting import extract_document
from geo_env.scoring import parse_answer
from geo_training.config import RunConfig, load_config
from geo_training.config_files import changed, read_file

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
ANY_TEXT = st.text(st.characters(codec=None), max_size=8)


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | ANY_TEXT, max_size=most).map("".join)


REPLIES = made_of(
    *'[]()`\n"{<> .',
    *["[1]", "[2-9]", "```", "~~~", "](", "https://a.b/", "am 5. ", "Sources:\n", "Kites fly"],
    *["<think>", "</think>", "[THINK]", "<|channel|>final<|message|>", "analysis", "<answer>"],
    *["Sure! ", "Text:", "Plan:", "---", "json", "Query: ", "\n\nThis text", "9" * 5000],
    most=25,
)
NAMES = st.sampled_from(
    [
        "query",
        "id",
        "query_id",
        "sources",
        "text_list",
        "source_0",
        "source_1",
        "source_2",
        "source_999",
        "sorce_3",
        "target",
        "sugg_idx",
        "facts",
        "fact_1",
        "document",
        "is_target",
        "cleaned_text",
        "raw_text",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | ANY_TEXT | st.just("Rye."),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=5,
)
SOUND_ROWS = st.sampled_from(
    [
        {"query": "q", "sources": ["A.", "B."], "target": 1},
        {"query": "q", "source_1": "A.", "source_2": "B.", "target": 1},
        {"query": "q", "document": "A."},
    ]
)
CELLS = made_of(*"[]{}'\",\\: \n", "None", "nan", "'A.'", "\\N", "\\x", most=8).map("[{}]".format)
CHANGES = st.dictionaries(NAMES | ANY_TEXT, VALUES | CELLS, max_size=2)
ROWS = st.lists(st.builds(dict.__or__, SOUND_ROWS, CHANGES), min_size=1, max_size=3)
YAML = made_of(
    *"[]{},:'\"\n?-|# ",
    *["&a ", "*a", "<<: ", ": ", "1", "1e3", "0x", "2024-13-01", "null", "model", '"\\UFFFFFFFF"'],
    *(f"!!{tag} " for tag in ("bool", "int", "float", "timestamp", "set", "map", "omap", "binary")),
    most=6,
)
SETTING_VALUES = YAML | VALUES.map(json.dumps) | st.sampled_from(["{1: 2}", "[[]]", "2024-01-01"])
KEYS = st.builds(
    str.__add__,
    st.sampled_from(list(RunConfig.model_fields)),
    st.sampled_from(["", "", "", ".model", ".action", ".", ".a.b"]),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


def load_or_refuse(path, raw):
    path.write_bytes(raw)
    with suppress(GEOError):
        for task in load_tasks(path):
            assert all(text.strip() for text in (task.query, *task.sources, *task.facts))


def as_table(rows, delimiter=","):
    table = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(table, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue()


@QUICK
@given(REPLIES, st.integers(1, 4))
def test_an_answer_cites_only_sources_that_exist_and_each_once(answer, count):
    for sentence in parse_answer(answer, count):
        assert len(set(sentence.sources) & set(range(count))) == len(sentence.sources)


@QUICK
@given(REPLIES, REPLIES, REPLIES)
def test_a_rewrite_is_part_of_the_reply_or_else_the_original(reply, original, prompt):
    rewrite = extract_document(Reply(reply, False), original, "kites", prompt)
    if rewrite.failure:
        assert rewrite.text == original
    else:
        unread = iter(reply)
        assert rewrite.text and all(character in unread for character in rewrite.text)


@QUICK
@given(ROWS)
def test_any_rows_give_tasks_or_an_error(folder, rows):
    load_or_refuse(folder / "a.json", json.dumps(rows).encode())
    load_or_refuse(folder / "a.csv", as_table(rows).encode(errors="surrogatepass"))


@QUICK
@given(st.sampled_from([".csv", ".jsonl", ".xlsx"]), st.floats(0, 1), st.binary(max_size=4))
def test_a_damaged_file_gives_tasks_or_an_error(folder, suffix, where, damage):
    row, saved = {"query": "qé", "source_1": "A.", "source_2": "B.", "target": 1}, io.BytesIO()
    if suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        workbook.active.append(list(row))
        workbook.active.append(list(row.values()))
        workbook.save(saved)
    else:
        saved.write((as_table([row]) if suffix == ".csv" else json.dumps(row)).encode())
    saved.seek(int(where * saved.tell()))
    saved.write(damage) if damage else saved.truncate()
    load_or_refuse(folder / f"b{suffix}", saved.getvalue())


@QUICK
@given(
    st.lists(st.text(min_size=1).filter(str.strip), min_size=2, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_sources_survive_a_list_cell(folder, sources, delimiter, encoding):
    table = as_table([{"query": "q", "sources": sources, "target": 0}], delimiter)
    (folder / "c.csv").write_bytes(table.encode(encoding))
    assert load_tasks(folder / "c.csv") == [Task("0", "q", tuple(sources), 0)]


@QUICK
@given(st.text())
def test_valid_utf8_is_always_utf8(text):
    assert find_encoding(text.encode(), "a.txt", TaskError) == "utf-8-sig"


@QUICK
@given(st.lists(st.builds("{}={}".format, KEYS, SETTING_VALUES) | YAML, min_size=1, max_size=2))
def test_any_overrides_give_a_config_or_an_error(overrides):
    with suppress(GEOError):
        assert isinstance(load_config("default", overrides), RunConfig)


@pytest.mark.parametrize(
    "override",
    [
        "seed=&a [*a]",
        "seed=[&a0 [x]" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]",
        "seed=" + "[" * 300 + "]" * 300,
        "seed" + ".a" * 2000 + "=1",
        "seed=0x" + "f" * 5000,
        "seed=!!bool maybe",
        "seed=!!timestamp soon",
        "seed=!!map [1]",
    ],
    ids=lambda override: override[:20],
)
def test_an_override_that_cannot_be_built_is_refused(override):
    with pytest.raises(ConfigError):
        changed({}, [override])


def test_an_alias_is_read_and_an_override_changes_only_its_own_group(tmp_path):
    content = "# Für uns\nengine: &m {model: a}\nrewriter: *m\nsft: {<<: *m, id: 1.2.3e4}"
    (tmp_path / "a.yaml").write_bytes(content.encode("cp1252"))
    assert changed(read_file(str(tmp_path / "a.yaml")), ["engine.model=b"]) == {
        "engine": {"model": "b"},
        "rewriter": {"model": "a"},
        "sft": {"model": "a", "id": "1.2.3e4"},
    }
