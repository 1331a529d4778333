"""A Markdown, text or HTML file as Markdown."""

from pathlib import Path

from geo_env import ConfigError

MAX_FILE_BYTES = 5_000_000
MAX_PAGE_CHARACTERS = 200_000

_HTML = (".html", ".htm", ".xhtml")
_TEXT = (".md", ".markdown", ".mdx", ".txt", ".text", "")
_FURNITURE = ("nav", "navbar", "menu", "sidebar", "footer", "comments", "cookie-banner", "ads")
_NOT_CONTENT = ", ".join(
    [
        "head, script, style, template, noscript, svg, iframe, dialog, button, select, [hidden]",
        "nav, aside, footer, body > header, body > #header, body > .header",
        *(f"[role={role}]" for role in ("navigation", "banner", "contentinfo", "complementary")),
        *(f"div#{name}, div.{name}, ul.{name}" for name in _FURNITURE),
    ]
)


def read_page(path: Path) -> str:
    suffix = path.suffix.lower()
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ConfigError(f"{path} has {size:,} bytes, over {MAX_FILE_BYTES:,}. Split it.")
        if suffix not in (*_HTML, *_TEXT):
            raise ConfigError(f"{path} is of an unknown kind. Save it as .md, .txt or .html.")
        text = _main_content(path) if suffix in _HTML else path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give a saved file.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise ConfigError(f"{path} has no text. Give a file with the page's content in it.")
    if len(text) > MAX_PAGE_CHARACTERS:
        raise ConfigError(
            f"{path} has {len(text):,} characters of text, over {MAX_PAGE_CHARACTERS:,}. Split it."
        )
    return text


def _main_content(path: Path) -> str:
    """By the page's own markup. Extractors that guess from the text drop headings and links."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    try:
        soup = BeautifulSoup(path.read_bytes(), "lxml")
        content = soup.select_one("main:not([hidden]), [role=main]") or soup.body or soup
        for element in content.select(_NOT_CONTENT):
            if element.name == "nav" or not element.h1:
                element.extract()
        articles = content.find_all("article", limit=2)
        if len(articles) == 1 and (articles[0].h1 or content.h1 is None):
            whole = len(content.get_text(strip=True))
            content = articles[0] if 2 * len(articles[0].get_text(strip=True)) > whole else content
        # Escaping keeps text that looks like markup from becoming markup.
        converter = MarkdownConverter(heading_style="atx", bullets="-", escape_misc=True)
        return converter.convert_soup(content).strip() + "\n"
    except RecursionError as error:
        raise ConfigError(
            f"{path} nests its elements hundreds deep. Save its content as Markdown."
        ) from error
