"""Reading a page, and writing edits back into it. The pages are model-written."""

import codecs
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geo_env import ConfigError
from geo_training.pages.markup import markup_problems, restore_links
from geo_training.pages.passages import body_start, find_passages, put_back
from geo_training.pages.reading import open_page, read_page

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
        ("a.md", "Хлеб на столе.".encode("cp1251"), "Save it as UTF-8"),
        ("a.md", PROSE.encode("utf-16-le"), "Save it as UTF-8"),
        ("a.md", b" \n", "has no text"),
        ("a.html", b"<html><script>app()</script></html>", "has no text"),
        ("a.html", b"<main>" + b"<div>" * 5000 + b"Deep.", "nests|has no text"),
        ("a.html", b"<div/>" * 800_000, "nests"),
        ("a.md", b"<div>" * 5000, "nests"),
        ("a.html", b"<frameset><frame src=a.html></frameset>", "has no text"),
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


PAGES = Path(__file__).parents[1] / "pages"
# The kind and the first words of every block. A plus marks those that take facts.
READ = {
    "news.html": "heading Night ferry; +paragraph The night ferry to Skarvik will sail again from"
    " 3 May, the harbour board said on Monday, ending a six-year closure.; +paragraph Tickets will"
    " cost £14 each way — and children; paragraph The Tern; heading Why it; +paragraph The old"
    " ramp; quote We never; +paragraph The repair took eleven months and",
    "shop.html": "heading Breeze; +paragraph The filter costs $19⁹⁹ with; +paragraph It traps 10⁶"
    " particles a minute and does not change the CO₂ in; +paragraph One filter; item Fits all; item"
    " Washable; item Cold water; heading Sizes; row Model | Room; row 200 | 20 m²; row 400",
    "docs.html": "heading Reading tide tables; +paragraph Call tides[2] to get; code for tide in"
    " tides: print; heading Steps; item Download; item Pass its path to load when; +paragraph"
    " Heights are in metres above chart datum, and names such as *_raw or <draft> are; heading"
    " Slack water; +paragraph The short time",
    "faq.html": "heading Questions; heading Do I need a deposit?; +paragraph We hold; heading Are"
    " helmets; +paragraph A helmet; heading Can I return; +paragraph Each hour",
    "table_layout.html": "heading Wintering; +paragraph A colony’s stores – about; +paragraph"
    " Fondant costs €4; +paragraph Fit a mouse; +paragraph Do not open; +paragraph Lift the back;"
    " row Month | Stores; row January | 12 kg",
    "german.html": "+paragraph Ein Sauerteig braucht nur Mehl, Wasser und ungefähr; heading"
    " Sauerteig füttern; +paragraph Ab dem 5. Tag; +paragraph Riecht er nach „Nagellack“",
    "chinese.html": "heading 修补风筝; +paragraph 先用棉纸; +paragraph 竹条断了的话，不要用胶带。",
    "japanese.html": "heading 急須の手入れ; +paragraph 使い終わったら; +paragraph 茶渋が気になる;"
    " +paragraph 手順①として",
    "guide.mdx": "heading Pitching; +paragraph Choose flat ground that is well above the river, and"
    " read the site rules first.; +paragraph Put the door; +paragraph Push each peg in at an angle,"
    " so that the line pulls across it.; item Pack the pegs",
}
LEFT_OUT = {
    "news.html": "Tracking|Skip to|cookies|Harbour Post|Share|draft|mattress|Island life|Sign in"
    "|Most read|Seal pup|rowing|rights",
    "shop.html": "Basket|Air care|One pack|Add to|wish list|also like|Desk fan|newsletter",
    "docs.html": "Installing|¶|generator",
    "faq.html": "Pedal Hire|+|Thank you|Chat with",
    "table_layout.html": "Guest book|Web ring",
    "german.html": "Startseite|Backbuch|Impressum",
    "chinese.html": "首页|登录|版权",
    "japanese.html": "ホーム|ちゃしぶ|共有|無断",
}
PASSAGES = dict(zip(READ, (3, 3, 3, 3, 5, 3, 1, 2, 3), strict=True))
FACT = "1. Use <b> & *not* {x}, [y](z) or `风筝` for €5 &amp; more."


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.html"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_page(tmp_path / name)

    return save


def shown(page):
    return [block.text for block in page.blocks]


def wording(page):
    return [page.text[passage.start : passage.end] for passage in page.passages]


@pytest.mark.parametrize("name", READ)
def test_the_content_is_read_in_order(name):
    blocks = open_page(PAGES / name).blocks
    got = [f"{'+' * block.takes_facts}{block.kind} {block.text}" for block in blocks]
    wanted = READ[name].split("; ")
    assert [line[: len(start)] for line, start in zip(got, wanted, strict=True)] == wanted


@pytest.mark.parametrize("name", LEFT_OUT)
def test_furniture_is_left_out(name):
    text = read_page(PAGES / name)
    assert [words for words in LEFT_OUT[name].split("|") if words in text] == []


@pytest.mark.parametrize("name", READ)
def test_a_fact_can_follow_every_block_that_takes_facts(name, saved):
    page = open_page(PAGES / name)
    for index in (i for i, block in enumerate(page.blocks) if block.takes_facts):
        edited = page.edited({index: [FACT, "And so on."]})
        again = saved(edited.raw, name)
        before = shown(page)
        assert shown(again) == [*before[: index + 1], f"{FACT} And so on.", *before[index + 1 :]]
        assert again.text == edited.text
        cut = next(i for i, (a, b) in enumerate(zip(page.raw, edited.raw, strict=False)) if a != b)
        assert edited.raw.endswith(page.raw[cut:])


@pytest.mark.parametrize("name", READ)
def test_every_passage_can_be_reworded(name, saved):
    page = open_page(PAGES / name)
    assert len(page.passages) == PASSAGES[name]
    edited = page.edited(
        rewordings={p: f"Q~ {text}" for p, text in zip(page.passages, wording(page), strict=True)}
    )
    assert edited.raw.count(b"Q~ ") == PASSAGES[name]
    assert edited.raw.replace(b"Q~ ", b"") == page.raw
    assert saved(edited.raw, name).text == edited.text


@pytest.mark.parametrize("name", READ)
def test_no_edit_changes_no_byte(name):
    page = open_page(PAGES / name)
    same = page.edited(rewordings=dict(zip(page.passages, wording(page), strict=True)))
    assert page.edited() == same
    assert (same.raw, same.text, page.diff(same)) == ((PAGES / name).read_bytes(), page.text, b"")


def test_blocks_and_passages_know_their_heading():
    page = open_page(PAGES / "faq.html")
    questions = ["Do I need a deposit?", "Are helmets included?", "Can I return it late?"]
    assert [block.heading for block in page.blocks if block.takes_facts] == questions
    assert [passage.heading for passage in page.passages] == questions
    assert page.blocks[0].heading == ""


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>-3</sup> or 2<sup>0.5</sup> on the 1<sup>st</sup>", "10⁻³ or 2^0.5 on the 1st"),
        ("V<sub>max</sub> of H<sub>2</sub>O<sup>®</sup>", "V_max of H₂O®"),
        ("<p>Up <a class=share href=/p>4%</a> today.", "Up 4% today."),
        ("<p>a < b && c<![if x]> &lt;i&gt;<p title='", "a < b && c <i>"),
        ("<pre><span class=comments># why</span><br>go()</pre>", "# why go()"),
        (f"<div class='content sidebar'>{PROSE}</div>", PROSE),
        (f"<form><p>{PROSE}</p><div>Sign in <input type=password></div></form>", PROSE),
    ],
)
def test_html_means_what_a_browser_shows(html, text, saved):
    assert shown(saved(html)) == [text]


def test_a_long_list_is_numbered_to_its_end(saved):
    page = saved("<ol>" + "<li>Stir it" * 5000)
    assert page.text.splitlines() == [f"{number}. Stir it" for number in range(1, 5001)]


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("<meta charset=iso-8859-1>", "cp1252"),
        ("<meta charset=utf-16>", "utf-8"),
        ("", "utf-8"),
        ("", "cp1252"),
        ("\ufeff<meta charset=iso-8859-1>", "utf-8"),
        ("\ufeff", "utf-16-le"),
        ("\ufeff", "utf-16-be"),
        ("<meta charset=gb2312>", "gb18030"),
    ],
)
def test_html_is_decoded_as_browsers_do_and_keeps_its_encoding(head, encoding, saved):
    words = "It’s rye – at €4 a loaf in the café."
    page = saved(f"{head}<p>{words}</p>\r\n<p>{PROSE}".encode(encoding))
    assert shown(page) == [words, PROSE]
    wanted = f"{head}<p>{words}</p>\r\n<p>Sweet.</p>\r\n<p>{PROSE}\r\n<p>End.</p>"
    edited = page.edited({0: ["Sweet."], 1: ["End."]})
    assert edited.raw == wanted.encode(encoding)
    assert shown(saved(page.edited({0: ["Süß, 风 😀."]}).raw))[1] == "Süß, 风 😀."


@pytest.mark.parametrize(
    "start",
    [
        b"<meta charset=utf-8><p>Bad \xff\xe2\x80 bytes stay just where they are.</p>",
        "<meta charset=iso-2022-jp><p>七つの質問に実際に答えます。</p>".encode("iso2022_jp"),
    ],
)
def test_awkward_bytes_do_not_move_an_edit(start, saved):
    edited = saved(start + b"<hr>").edited({0: ["New."]})
    assert edited.raw == start + b"<p>New.</p><hr>"


LINKED = (
    "<div>\r\n  <p id=a>Rye &amp; <B>spelt</B> keep&nbsp;well, says\r\n"
    "  <a href='/a (b)' rel=me>our guide</a>.</p>\r\n</div>"
)


@pytest.mark.parametrize(
    ("rewrite", "html"),
    [
        (
            "[This guide](/a%20%28b%29): **spelt** & *oats* keep well at <5 °C.",
            "<p id=a><a href='/a (b)' rel=me>This guide</a>: <B>spelt</B> &amp; <em>oats</em>"
            " keep&nbsp;well at &lt;5 °C.</p>",
        ),
        (
            "Two keep:\n\n- Rye\n- Oats\n\nSo says [it](/a%20%28b%29).",
            "<p id=a>Two keep:</p>\r\n  <ul><li>Rye</li><li>Oats</li></ul>\r\n"
            "  <p>So says\r\n  <a href='/a (b)' rel=me>it</a>.</p>",
        ),
        ("2. Oats", '<p id=a></p><ol start="2"><li>Oats</li></ol>'),
    ],
)
def test_a_rewording_keeps_the_tags_and_their_attributes(rewrite, html, saved):
    page = saved(LINKED)
    assert wording(page) == ["Rye & **spelt** keep well, says [our guide](/a%20%28b%29)."]
    edited = page.edited(rewordings={page.passages[0]: rewrite})
    assert edited.raw.decode() == f"<div>\r\n  {html}\r\n</div>"


@pytest.mark.parametrize(
    "inner",
    [
        "<abbr title=x>RB</abbr>",
        "<!-- note -->",
        "<b class=x>a</b> <b class=y>b</b>",
        "<b>a <i>b</b> c</i>",
        "<input>",
        "<span hidden>x</span>",
    ],
)
def test_a_paragraph_whose_markup_would_be_lost_is_not_reworded(inner, saved):
    page = saved(f"<p>{PROSE} {inner} {PROSE}</p>")
    assert (page.passages, page.blocks[0].takes_facts) == ((), True)


def test_spaces_inside_tags_stay_where_they_were(saved):
    html = f"<p> {PROSE} <b> Rye </b> and<a href=/o> oats\n</a> </p>"
    page = saved(html)
    assert wording(page) == [f"{PROSE} **Rye** and [oats](/o)"]
    edited = page.edited(rewordings={page.passages[0]: wording(page)[0].replace("keeps", "lasts")})
    assert edited.raw.decode() == html.replace("keeps", "lasts")


def test_the_passages_of_one_long_paragraph_are_reworded_together(saved):
    page = saved(f"<p>{' '.join([PROSE] * 20)}</p>")
    first, _, last = page.passages
    edited = page.edited({0: ["New."]}, {first: "First.", last: "Last."})
    assert edited.raw.decode() == f"<p>First. {' '.join([PROSE] * 9)} Last.</p><p>New.</p>"


def test_markdown_keeps_its_mark_line_ends_and_missing_last_newline(saved):
    lines = f"# Rye\r\n\r\n{PROSE}  \r\n## Oats\n\n{PROSE}"
    page = saved(codecs.BOM_UTF8 + lines.encode(), "a.md")
    edited = page.edited({1: ["一。", "二。"], 3: ["Last."]}, {page.passages[0]: "One.\nTwo."})
    wanted = f"# Rye\r\n\r\nOne.\r\nTwo.  \r\n\r\n一。二。\r\n## Oats\n\n{PROSE}\n\nLast."
    assert edited.raw == codecs.BOM_UTF8 + wanted.encode()
    assert edited.text == wanted.replace("\r", "")


@pytest.mark.parametrize(
    ("name", "fact", "written"),
    [
        ("a.txt", FACT, FACT),
        ("a.md", "AT&T's snake_case: 2 * 3 < 7 {x} #1!", "AT&T's snake_case: 2 * 3 < 7 {x} #1!"),
        ("a.md", "# 1 is <b> or {{ x }}", r"\# 1 is \<b> or {\{ x }}"),
        ("a.mdx", "import {x} at <5 °C", r"&#105;mport \{x\} at \<5 °C"),
    ],
)
def test_a_fact_is_escaped_no_more_than_its_file_needs(name, fact, written, saved):
    assert saved(PROSE, name).edited({0: [fact]}).raw.decode() == f"{PROSE}\n\n{written}"


@pytest.mark.parametrize("name", ["a.md", "a.mdx", "a.html"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None, database=None)
@given(st.text("a1 \\`*_[]()<>{}&;#!~|-+=.", min_size=1, max_size=12).filter(str.strip))
def test_any_fact_stays_text(name, saved, fact):
    page = saved(f"# {PROSE}\n\n{PROSE}" if "md" in name else f"<h1>A</h1>{PROSE}", name)
    assert shown(saved(page.edited({1: [fact]}).raw, name))[2:] == [" ".join(fact.split())]


def test_a_rewording_cannot_break_an_mdx_page(saved):
    page = saved(f"{PROSE} Hello {{name}}.", "a.mdx")
    edited = page.edited(rewordings={page.passages[0]: "At <5 °C :-} hello {name}."})
    assert edited.raw.decode() == r"At \<5 °C :-\} hello {name}."


def test_markdown_blocks_are_plain_text(saved):
    page = saved(
        "---\ntitle: T\n---\n# *Rye* {#rye}\n\n<!-- A note. -->\n\nBy Ann\n\nIt costs "
        "$4<sup>50</sup> &amp; [keeps][k].\n\nYou need:\n\n- `rye`\n\n> Good.\n\n"
        "| A | B |\n|---|---|\n\n<div>Raw <b>HTML</b>.</div>\n\n    code\n\n[k]: /keeps\n",
        "a.md",
    )
    assert [(block.kind, block.text, block.takes_facts) for block in page.blocks] == [
        ("heading", "Rye", False),
        ("paragraph", "By Ann", False),
        ("paragraph", "It costs $4⁵⁰ & keeps.", True),
        ("paragraph", "You need:", False),
        ("item", "rye", False),
        ("quote", "Good.", False),
        ("row", "A | B", False),
        ("paragraph", "Raw HTML.", False),
        ("code", "code", False),
    ]


def test_plain_text_has_headings_and_no_markup(saved):
    page = saved(f"1. Rye\n{PROSE}\n\nOats\n\n    Type <b> or *this*.\n", "a.txt")
    assert [(block.heading, block.text) for block in page.blocks if block.takes_facts] == [
        ("1. Rye", PROSE),
        ("Oats", "Type <b> or *this*."),
    ]


@pytest.mark.parametrize("opening", [f"\n{PROSE}", PROSE, f"\nNote: {PROSE}", f"# Rye\n\n{PROSE}"])
def test_a_rule_above_prose_is_not_front_matter(opening):
    page = f"---\n{opening}\n\n---\n\n{PROSE}\n"
    assert (body_start(page), len(texts(page))) == (0, 2)


def test_an_html_page_that_opens_with_a_rule_keeps_its_prose(saved):
    page = saved(f"<hr><p>Note: {PROSE}</p><hr><p>{PROSE}</p>")
    assert shown(page) == wording(page) == [f"Note: {PROSE}", PROSE]


@pytest.mark.parametrize(
    "matter",
    ["---\n---\n", "---\n\ntitle: A\n---\n", "---\n# c\nLast seen: 1\n...\n", "+++\n\n+++\n"],
)
def test_front_matter_is_found(matter):
    assert body_start(matter + PROSE) == len(matter)


def test_mdx_code_is_left_alone_whatever_the_file_is_called():
    page = open_page(PAGES / "guide.mdx")
    assert [text.split()[0] for text in texts(page.text)] == ["Choose", "Put", "Push"]
    assert texts(page.text) == wording(page)
    prose = f"import duties are high. {PROSE}"
    assert texts(f"{prose}\n\n```\n<Open a={{\n```\n\n{prose}") == [prose, prose]


def test_mdx_prose_around_a_tangled_component_is_read_but_not_edited(saved):
    page = saved(f'{PROSE} <Tip show={{n > 1}}\n  text="Not prose" /> More.', "a.mdx")
    assert (shown(page), page.passages) == ([f"{PROSE} More."], ())


@pytest.mark.parametrize(
    "sentence", ["先用棉纸盖住破洞，再刷浆糊。", "他说：“先用棉纸盖住破洞，再刷浆糊。”"]
)
def test_a_short_chinese_sentence_is_prose(sentence):
    assert texts(f"# 修补风筝\n\n{sentence}\n") == [sentence]


def test_edits_go_only_where_the_page_takes_them(saved):
    page = saved(f"<h1>Rye</h1><p>{PROSE}</p>")
    with pytest.raises(ValueError, match="take no facts"):
        page.edited({0: ["New."]})
    with pytest.raises(ValueError, match="not passages"):
        page.edited(rewordings={find_passages(PROSE)[0]: "New."})


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@pytest.mark.parametrize(
    ("name", "raw"),
    [
        *((name, (PAGES / name).read_bytes()) for name in READ),
        ("my page.md", f"\ufeff{PROSE}\r\n\r\n{PROSE}".encode()),
        ("long.md", "".join(f"{n % 700} {PROSE}\n\n" for n in range(1000)).encode()),
        ("mac.txt", f"{PROSE}\r\r{PROSE}\r".encode()),
        ("wide.html", f"<p>{PROSE}</p>\r\n<p>{PROSE}</p>\r\n".encode("utf-16")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_patch_applies_the_diff(name, raw, saved, tmp_path):
    page = saved(raw, name)
    edited = page.edited({i: [FACT] for i, block in enumerate(page.blocks) if block.takes_facts})
    subprocess.run(["patch", "--batch", "-p0"], input=page.diff(edited), cwd=tmp_path, check=True)
    assert (tmp_path / name).read_bytes() == edited.raw != raw
