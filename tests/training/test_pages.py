"""Reading a page, and finding what in it may be rewritten. The pages are model-written."""

import pytest

from geo_env import ConfigError
from geo_training.pages.markup import markup_problems, restore_links
from geo_training.pages.passages import find_passages, put_back
from geo_training.pages.reading import read_page

PROSE = "Rye bread keeps longer than wheat bread because its crumb holds more water."
FIXED = [
    f"---\ntitle: Bread\nsummary: {PROSE}\n\nnote: {PROSE}\n---",
    "# Bread that keeps for more than a week in any kitchen",
    f"```text\n{PROSE}\n\n# {PROSE}\n```",
    f"| Bread | Note |\n|---|---|\n| Rye | {PROSE} |",
    f"    {PROSE}",
    f"> {PROSE}",
    f"- {PROSE}\n- {PROSE}",
    f"<script>\nlet note = '{PROSE}';\n</script>",
    "An underlined heading about keeping many kinds of bread.\n===",
    f"[rye]: https://example.org/rye '{PROSE}'",
    f"[^1]: {PROSE}",
    f"$$\n{PROSE}\n$$",
]
HTML = f"""<html><head><meta charset="utf-8"><title>T</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<div class="sidebar">Shop now</div>
<TAG><h1>Brød</h1><p>{PROSE} See <a href="https://example.org/rye">our guide</a>.</p>
<h2>Storing</h2><p>Type &lt;script&gt; nowhere. A cloth bag lets the crust breathe, and a tin keeps
the crumb soft for most of a week, so choose by which of the two you care about more.</p>
<pre><code>bake --slow</code></pre>
<table><tr><th>Bread</th><th>Days</th></tr><tr><td>Rye</td><td>7</td></tr></table></TAG>
<footer>All rights reserved</footer></body></html>"""


def texts(page):
    return [page[passage.start : passage.end] for passage in find_passages(page)]


def test_only_prose_is_rewritten():
    page = "".join(f"{block}\n\n{PROSE}\n\n" for block in FIXED)
    assert texts(page) == [PROSE] * len(FIXED)
    rewritten = put_back(page, find_passages(page), ["New."] * len(FIXED))
    assert rewritten == "".join(f"{block}\n\nNew.\n\n" for block in FIXED)


def test_long_paragraphs_are_split_short_ones_joined_and_nothing_is_cut():
    page = " ".join([PROSE] * 400)
    assert " ".join(texts(page)) == page
    assert {text.count(PROSE) for text in texts(page)[:-1]} == {9}
    assert texts(f"{PROSE}\n\n{PROSE}\n") == [f"{PROSE}\n\n{PROSE}"]


def test_prose_below_a_numbered_title_is_rewritten_but_a_list_item_is_not():
    page = f"1. Rye\n{PROSE}\n\n2. Wheat\n   {PROSE}\n\n3. {PROSE}\n"
    assert texts(page) == [PROSE]
    assert find_passages(page)[0].heading == "1. Rye"


def test_the_headings_of_plain_text_stay():
    page = f"Which Bread Keeps?\n{PROSE}\n\nStoring it\n\n{PROSE}\n"
    assert texts(page) == [PROSE, PROSE]
    assert [passage.heading for passage in find_passages(page)] == [
        "Which Bread Keeps?",
        "Storing it",
    ]


@pytest.mark.parametrize(
    ("rewrite", "problem"),
    [
        ("Read [this](/a_(b)), run `go`, greet {{ name }}.", None),
        ("Run `go`, greet {{ name }} and read the guide.", None),
        ("Run `go` and greet {{ name }}.", "lost markup: (/a_(b))"),
        ("See the guide, run go, greet {{ name }}.", "lost markup: `go`"),
        ("See the guide, run `go`, greet them.", "lost markup: {{ name }}"),
        ("See the guide, run `go`, greet {{ name }} <img src=x>.", "added markup: <img src=x>"),
        ("# Tips\nSee the guide, run `go`, greet {{ name }}.", "added markup: heading"),
        ("See the guide, run `go`, greet {{ name }}.\n~~~", "added markup: fence"),
    ],
)
def test_markup_is_kept_or_restored_and_none_is_added(rewrite, problem):
    original = "See [the guide](/a_(b)), run `go`, and greet {{ name }}."
    found = markup_problems(original, restore_links(original, rewrite))
    assert found == ([problem] if problem else [])


@pytest.mark.parametrize("tag", ["main", "article", "div"])
def test_html_gives_its_main_content(tag, tmp_path):
    (tmp_path / "a.html").write_bytes(HTML.replace("TAG", tag).encode())
    page = read_page(tmp_path / "a.html")
    kept = ["# Brød", "## Storing", "[our guide](https://example.org/rye)", "| Rye | 7 |"]
    assert [
        part for part in (*kept, "```\nbake --slow\n```", r"\<script") if part not in page
    ] == []
    assert [part for part in ("Shop", "track", "rights", " <script") if part in page] == []


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "a.MD").write_bytes(f"\ufeff# Brød\r\n\r\n{PROSE}\r\n".encode())
    assert read_page(tmp_path / "a.MD") == f"# Brød\n\n{PROSE}\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.md", "Brød".encode("cp1252"), "Save it as UTF-8"),
        ("a.md", PROSE.encode("utf-16-le"), "Save it as UTF-8"),
        ("a.md", b" \n", "has no text"),
        ("a.html", b"<html><script>app()</script></html>", "has no text"),
        ("a.html", b"<main>" + b"<div>" * 5000 + b"Deep.", "nests|has no text"),
        ("a.md", b"x" * 200_001, "over 200,000"),
        ("a.html", b"x" * 5_000_001, "over 5,000,000"),
        ("a.docx", b"PK", "unknown kind"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_page_that_cannot_be_used_is_explained(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        read_page(tmp_path / name)
