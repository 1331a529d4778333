"""Task files as spreadsheets and data frames save them."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from geo_env import Task, TaskError, load_tasks

TASKS = [
    Task("a", "why, then?", ('One; "two".', "Två\nrader.", "三。"), 2),
    Task("b", "لماذا", ("=1+1", "NA"), 0),
]
CLEAN = (
    "id,query,source_1,source_2,source_3,target\n"
    'a,"why, then?","One; ""two"".","Två\nrader.",三。,3\n'
    "b,لماذا,=1+1,NA,,1\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace("why;", "why,")
DOCUMENTS = [
    {"query_id": task.id, "query": task.query, "document": text, "is_target": i == task.target}
    for task in TASKS
    for i, text in enumerate(task.sources)
]
LONG = "query_id,query,document,is_target\n1,q,A.,0\n1,q,B.,1\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, name="tasks.csv", encoding="utf-8"):
        if name.endswith(".parquet"):
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), tmp_path / name)
        else:
            (tmp_path / name).write_bytes(content.encode(encoding))
        return load_tasks(tmp_path / name)

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\nb", "\n\n,,,,,\nb") + "\n\n",
        CLEAN.replace("id,query,source_1,source_2", " ID , Query,Source 1,SOURCE2"),
        CLEAN.replace(",3\n", ',"3"\n').replace(",1\n", ", 1.0 \n"),
        SEMICOLONS.replace(";3\n", ";3,0\n"),
        "sep=;\nOur tasks, by query;;\n\n" + SEMICOLONS,
        CLEAN.replace("target\n", "target,note,note\n").replace(",3\n", ",3,x,y\n"),
        CLEAN.replace("_1,source_2,source_3,target", "_0,source_1,source_2,target_id")
        .replace(",3\n", ",2\n")
        .replace(",1\n", ",0\n"),
    ],
)
def test_a_spreadsheets_habits_change_nothing(load, content):
    assert load(content) == TASKS


def test_every_format_and_layout_gives_the_same_tasks(load):
    assert load(CLEAN.replace(",", "\t").replace("why\t", "why,"), "tasks.TSV") == TASKS
    assert load([vars(task) for task in TASKS], "tasks.parquet") == TASKS
    assert load(DOCUMENTS, "documents.parquet") == TASKS
    assert load(json.dumps([DOCUMENTS[i] for i in (0, 3, 1, 4, 2)]), "mixed.json") == TASKS
    expected = [Task("1", "q", ("A.", "B."), 1)]
    assert load(LONG) == expected
    assert load(LONG.replace("is_target", "target").replace(",0", ",1")) == expected
    assert load('id,query,text_list,target\n1,q,"[""A."", ""B.""]",1') == expected


def test_documents_without_targets_get_fixed_ones_and_a_warning(load, caplog):
    rows = [{"query_id": q, "query": f"q{q}", "document": d} for q in range(30) for d in "ABC"]
    targets = [task.target for task in load(rows, "a.parquet")]
    assert set(targets) == {0, 1, 2}
    assert [task.target for task in load(rows[30:], "b.parquet")] == targets[10:]
    assert "names no targets" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",1\n", ",\n"), "row 3, field 'target': empty"),
        (CLEAN.replace(",1\n", ",0\n"), "row 3, field 'target': .* from 1 to 2"),
        (CLEAN.replace(",1\n", ",3\n"), "row 3, field 'target': .* from 1 to 2"),
        (CLEAN.replace("target", "target_id"), "row 2, field 'target_id': it counts from 0"),
        (CLEAN.replace("NA,,", ",NA,"), "row 3, field 'source_2'"),
        (CLEAN.replace("source_3", "source_2"), "row 2, field 'source_2': two columns"),
        (CLEAN.replace("\nb", "\na"), "row 3, field 'query_id': 'a' is also"),
        (CLEAN.replace("NA", "N,A"), "row 3: there are 7 cells"),
        (CLEAN.replace("NA", '"NA'), "row 3: unexpected end"),
        (CLEAN.replace("NA", "x" * 1_000_001), "row 3, field 'source_2': has over 1,000,000"),
        (CLEAN.replace("query", "question"), "row 1, field 'query'"),
        (LONG.replace(",0", ",1"), "row 2, field 'is_target': this query has 2"),
        (LONG.replace(",1\n", ",\n"), "row 2, field 'is_target': this query has 0"),
        (LONG.replace(",1\n", ",maybe\n"), "row 3, field 'is_target'"),
        (LONG.replace("q,B.", "r,B."), "row 3, field 'query_id'"),
        (LONG.replace("B.", ""), "row 3, field 'document'"),
        (LONG + "2,r,C.,1\n", "row 4, field 'document': this query has 1"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_names_file_row_and_field(load, content, message):
    with pytest.raises(TaskError, match=f"tasks.csv, {message}"):
        load(content)


def test_a_wrong_encoding_or_a_broken_file_is_explained(load, tmp_path):
    with pytest.raises(TaskError, match="line 3: the encoding is not UTF-8"):
        load(LONG.replace("B.", "Två"), encoding="cp1252")
    (tmp_path / "a.parquet").write_text(CLEAN)
    with pytest.raises(TaskError, match="not a valid Parquet"):
        load_tasks(tmp_path / "a.parquet")
