"""Task files as spreadsheets and data frames save them."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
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
    with pytest.raises(TaskError, match="Save it as UTF-8"):
        load(LONG.replace("B.", "Хлеб лежит на столе."), encoding="cp1251")
    (tmp_path / "a.xlsx").write_text(CLEAN)
    with pytest.raises(TaskError, match="Cannot read the workbook"):
        load_tasks(tmp_path / "a.xlsx")
    (tmp_path / "a.parquet").write_text(CLEAN)
    with pytest.raises(TaskError, match="not a valid Parquet"):
        load_tasks(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "text", ["Två", "It’s “good” – €5", "Le pâté est très bon à Noël, déjà.", "Größe über Ærø"]
)
def test_excels_plain_csv_on_windows_is_read_with_a_warning(load, caplog, text):
    (task,) = load(LONG.replace("B.", f'"{text}"').replace("\n", "\r\n"), encoding="cp1252")
    assert task.sources == ("A.", text)
    assert caplog.text.count("tasks.csv is read as Windows-1252") == 1


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_excels_unicode_text_is_read(load, encoding):
    content = "\ufeff" + CLEAN.replace(",", "\t").replace("why\t", "why,").replace("\n", "\r\n")
    assert load(content, "tasks.txt", encoding) == TASKS


@pytest.mark.parametrize(
    "text", ["Ã©", "aЖb三ل" * 40, "\x01\x02é" * 50, "charset=cp1252 é", "¤¦¨" * 50]
)
def test_valid_utf8_is_utf8_however_odd_it_looks(load, caplog, text):
    assert load(LONG.replace("B.", text))[0].document == text
    assert not caplog.text


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    workbook.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_with_the_tasks(tmp_path):
    path, rows = tmp_path / "tasks.xlsx", list(csv.reader(io.StringIO(CLEAN)))
    shifted = [[], ["Our tasks"], *(["", *row] for row in rows)]
    assert load_tasks(save_workbook(path, notes=[["Read me"]], tasks=shifted)) == TASKS
    numbers = [rows[0], ["7", "1984", "A.", "42", "", "2"]]
    assert load_tasks(save_workbook(path, tasks=numbers)) == [Task("7", "1984", ("A.", "42"), 1)]
    with pytest.raises(TaskError, match="row 6, field 'target'"):
        load_tasks(save_workbook(path, tasks=[*shifted, ["", "c", "q", "A.", "B."]]))
    with pytest.raises(TaskError, match="sheets 'old', 'new'"):
        load_tasks(save_workbook(path, old=rows, new=rows))


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("sorce_3", "'sorce_3' is not read. Did you mean 'source_3'?"),
        ("Sources 3", "'sources_3' is not read. Did you mean 'source_3'?"),
        ("quelle3", "'quelle3' is not read"),
        ("source", "'source' is not read"),
        ("fatcs", "Did you mean 'facts'?"),
        ("", "'unnamed_column_4' is not read"),
    ],
)
def test_a_misspelt_column_is_named_once(load, caplog, name, warning):
    load(f"query,source_1,source_2,{name},target\nq,A.,B.,C.,1\nr,A.,B.,C.,1\n")
    assert [warning in message for message in caplog.messages] == [True]


def test_other_columns_cause_no_warning(load, caplog):
    load(",query,query_type,url,note,source_1,source_2,fact_1,target,\n0,q,x,x,x,A.,B.,F.,1,\n")
    assert not caplog.text


@pytest.mark.parametrize("listed", [list, lambda items: np.array(items, dtype=object)])
@pytest.mark.parametrize("as_source", [str, lambda text: {"url": None, "cleaned_text": text}])
def test_lists_as_pandas_writes_them_are_read(load, listed, as_source):
    sources = ("Doc one.", 'It\'s "two",\n[None] \\ nan}.', "Två 'tre' 😀" * 20)
    facts = ("One.", "It's two.")
    row = {"query": "q", "sources": listed([*map(as_source, sources)]), "facts": listed(facts)}
    assert load(pd.DataFrame([row | {"target": 1}]).to_csv()) == [Task("0", "q", sources, 1, facts)]


@pytest.mark.parametrize("cell", ["[Doc one; Doc two]", "['A.' ... 'B.']", "['A.', 'B"])
def test_a_list_that_cannot_be_read_gets_advice_about_cells(load, cell):
    with pytest.raises(TaskError, match=r"row 2, field 'sources': .* numbered column"):
        load(f'query,sources,target\nq,"{cell}",0')
