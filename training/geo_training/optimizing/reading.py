"""A Markdown, text or HTML file as Markdown."""

from pathlib import Path

from geo_env import ConfigError

MAX_FILE_BYTES = 5_000_000
MAX_PAGE_CHARACTERS = 200_000

_HTML = (".html", ".htm", ".xhtml")
_TEXT = (".md", ".markdown", ".mdx", ".txt", ".text", "")
_NOT_CONTENT = (
    "script, style, template, noscript, nav, aside, footer, button, svg, iframe, dialog, [hidden], "
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary]"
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
    """What the page marks as such, whole. Only where it marks nothing is a guess made."""
    import trafilatura
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    try:
        soup = BeautifulSoup(path.read_bytes(), "lxml")
        marked = soup.select("main, [role=main]") or soup.select("article")
        if len(marked) != 1:
            kept = dict.fromkeys(["include_links", "include_images", "include_formatting"], True)
            found = trafilatura.extract(
                str(soup), output_format="html", include_comments=False, **kept
            )
            marked = [BeautifulSoup(found or "", "lxml")]
        for element in marked[0].select(_NOT_CONTENT):
            element.extract()
        # Escaping keeps text that looks like markup from becoming markup.
        converter = MarkdownConverter(heading_style="atx", bullets="-", escape_misc=True)
        return converter.convert_soup(marked[0]).strip() + "\n"
    except RecursionError as error:
        raise ConfigError(
            f"{path} nests its elements hundreds deep. Save its content as Markdown."
        ) from error
