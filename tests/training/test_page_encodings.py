"""Pages, facts and lists of queries in the encodings that Windows programs save."""

import pytest

from geo_env import ConfigError
from geo_training.pages.inputs import read_folder
from geo_training.pages.reading import open_page

PAGE = "# Brød\r\n\r\nThe café’s rye bread keeps for a week in a cool, dry place.\r\n"
SAVED = [("", "cp1252"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-8")]


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_an_edited_page_keeps_its_encoding(tmp_path, name, mark, encoding):
    (tmp_path / name).write_bytes((mark + PAGE).encode(encoding))
    page = open_page(tmp_path / name)
    assert page.text == PAGE.replace("\r", "")
    edited = page.edited({1: ["A loaf costs €5."]})
    assert edited.raw == f"{mark}{PAGE}\r\nA loaf costs €5.\r\n".encode(encoding)
    assert page.blocks_of(edited)[-1].text == "A loaf costs €5."


def test_a_character_that_the_encoding_lacks_is_never_lost(tmp_path):
    for name in ("a.md", "a.txt"):
        (tmp_path / name).write_bytes(PAGE.encode("cp1252"))
    page, added = open_page(tmp_path / "a.md"), {1: ["It is baked in Łódź."]}
    assert page.blocks_of(page.edited(added))[-1].text == "It is baked in Łódź."
    with pytest.raises(ConfigError, match=r"lacks the 'Ł'.*Save it as UTF-8"):
        open_page(tmp_path / "a.txt").edited(added)


@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_facts_and_queries_are_read_in_the_same_encodings(tmp_path, caplog, mark, encoding):
    files = {
        "a.md": PAGE,
        "facts.txt": "A loaf costs €5.\r\n",
        "queries.csv": "page,query,facts,rivl_1\r\na.md,best café,facts.txt,b.md\r\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes((mark + text).encode(encoding))
    (inputs,) = read_folder(tmp_path, tmp_path / "queries.csv", (), None)
    assert (inputs.queries, inputs.facts) == (["best café"], ["A loaf costs €5."])
    assert "Did you mean 'rival_1'?" in caplog.text
