import json

import pytest

from geo_env import ConfigError, Task, TaskError, load_tasks

ROW = {
    "query_id": "a",
    "query": "why?",
    "text_list": ["One.", "Två\u2028.", "三。"],
    "target_id": 2,
}
TASK = Task("a", "why?", ("One.", "Två\u2028.", "三。"), 2)
LINE = json.dumps(ROW, ensure_ascii=False)
SOURCES = [{"url": "u", "raw_text": "raw", "cleaned_text": text} for text in TASK.sources]
BARE = {key: value for key, value in ROW.items() if key != "query_id"}


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, content, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return load_tasks(tmp_path / name, **options)

    return write_and_load


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.json", [ROW]),
        ("single.json", ROW),
        ("keyed.json", {"a": BARE}),
        ("lines.jsonl", LINE),
        ("windows.JSONL", f"\ufeff\r\n{LINE}\r\n\r\n"),
        ("marco.json", [{**ROW, "target_id": None, "suggest_id": 2, "query_type": "x"}]),
        ("bench.jsonl", {"id": "a", "query": "why?", "sources": SOURCES, "sugg_idx": 2}),
        ("typed.json", [{f" {key.upper()} ": value for key, value in ROW.items()}]),
        ("text.json", [{**ROW, "target_id": " 2"}]),
        ("float.json", [{**ROW, "target_id": 2.0}]),
    ],
)
def test_every_schema_and_spelling_gives_the_same_task(load, name, content):
    assert load(name, content) == [TASK]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"query": " "}, "query"),
        ({"query": "\ud800"}, "query"),
        ({"text_list": ["Only one."]}, "text_list"),
        ({"text_list": ["Many."] * 21}, "text_list"),
        ({"text_list": "Not a list."}, "text_list"),
        ({"text_list": ["A.", "", "C."]}, "text_list[1]"),
        ({"text_list": ["A.", "B.", {"url": "u"}]}, "text_list[2].cleaned_text"),
        ({"target_id": None}, "target_id"),
        ({"target_id": 3}, "target_id"),
        ({"target_id": -1}, "target_id"),
        ({"target_id": 1.5}, "target_id"),
        ({"target_id": True}, "target_id"),
        ({"sugg_idx": 0}, "sugg_idx"),
        ({"query_id": "a"}, "query_id"),
    ],
)
def test_a_bad_row_names_file_row_and_field(load, change, field):
    with pytest.raises(TaskError) as error:
        load("bad.jsonl", f"{LINE}\n{json.dumps({**ROW, 'query_id': 'b', **change})}")
    assert f"bad.jsonl, row 2, field {field!r}" in str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", f"{LINE}\n{{oops", "row 2: not valid JSON"),
        ("a.json", '{"a": {}, "a": {}}', "appears twice"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", "[]", "has no tasks"),
        ("a.json", "[3]", "row 1: expected an object"),
        ("a.xml", "", "unknown kind"),
    ],
    ids=["broken", "repeated key", "deep", "empty", "number", "suffix"],
)
def test_a_bad_file_is_explained(load, name, content, message):
    with pytest.raises(TaskError, match=message):
        load(name, content)


def test_json_as_powershell_saves_it_is_read(tmp_path):
    (tmp_path / "a.jsonl").write_text(LINE, encoding="utf-16")
    assert load_tasks(tmp_path / "a.jsonl") == [TASK]


@pytest.mark.parametrize("cleaned", ["", " \n", None])
def test_a_source_without_a_cleaned_text_is_its_raw_text(load, cleaned):
    sources = [{"raw_text": "One.", "cleaned_text": cleaned}, *SOURCES[1:]]
    assert load("a.json", [{**ROW, "text_list": sources}]) == [TASK]


def test_splits_of_a_file(load):
    def ids(split):
        return "".join(task.id for task in load("a.json", [BARE] * 10, split=split))

    assert (ids("train"), ids("test"), ids("2-4")) == ("01234567", "89", "234")
    for split in ("5-10", "dev"):
        with pytest.raises(ConfigError):
            ids(split)


def test_built_in_tasks():
    train, test = load_tasks(split="train"), load_tasks(split="test")
    assert (len(train), len(test)) == (32, 16)
    assert len({task.query for task in train + test}) == 48
    assert {len(task.sources) for task in train + test} == {5}


@pytest.mark.parametrize(
    ("name", "asked", "row"),
    [
        (
            "GEO-Bench",
            ("GEO-Optim/geo-bench", "test"),
            {"query": "why?", "sources": SOURCES, "sugg_idx": 2},
        ),
        ("e-commerce", ("cx-cmu/E-commerce", "main"), ROW),
    ],
)
def test_hub_names_ask_for_the_right_configuration(monkeypatch, name, asked, row):
    import datasets

    hub = {(*asked, "test"): datasets.Dataset.from_list([row])}
    monkeypatch.setattr(datasets, "load_dataset", lambda *names, split: hub[*names, split])
    (task,) = load_tasks(name, "test")
    assert (task.sources, task.target) == (TASK.sources, 2)


@pytest.mark.parametrize(
    ("name", "count"), [("msmarco.json", 700), ("asqa.jsonl", 393), ("geobench_row.jsonl", 1)]
)
def test_public_data_loads_whole(shared_data, name, count):
    assert len(load_tasks(shared_data / name)) == count
