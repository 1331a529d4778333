"""The main content of an HTML page, without its furniture."""

import re
from collections import Counter
from collections.abc import Iterable

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import ElementNode, HTMLTree, Node

from geo_training.pages.html_tree import select

QUESTION = "data-geo-question"
"""The attribute that marks the button of an accordion."""

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_NEVER_READ = (
    "script, style, template, noscript, svg, iframe, object, video, audio, canvas, select, "
    "textarea, title, rt, rp, annotation, nav, dialog, [role=navigation], [role=dialog], "
    "[role=alertdialog], [role=menu], .headerlink, .hash-link, .mw-editsection"
)
_FURNITURE = (
    "aside, footer, body > header, body > #header, body > .header, [role=banner], [role=search], "
    "[role=contentinfo], [role=complementary], #comments:is(div, section), div.comments, "
    "#cookie-banner, .cookie-banner"
)
_HIDDEN = (
    "[hidden], [style*='display:none' i], [style*='display: none' i], .sr-only, .visually-hidden, "
    ".screen-reader-text, span[aria-hidden=true], i[aria-hidden=true], button, label"
)
# Names that Resiliparse lets through.
_BOX = re.compile(
    r"(?:^|[\s_-])(?:ads?|advert\w*|breadcrumbs?|cookie-\w+|log-?in|sign-?(?:in|up)|menu|navbar"
    r"|newsletter|related|share|sidebar|subscribe)(?:$|[\s_-])",
    re.IGNORECASE,
)
_LONGEST_SIGN_IN = 400


def visible_body(document: HTMLTree) -> ElementNode | None:
    """Without scripts, menus and the like. A page of frames has no body."""
    if document.body is not None:
        _remove(select(document.body, _NEVER_READ))
    return document.body


def main_content(document: HTMLTree) -> ElementNode | None:
    """The element that holds it. What is furniture or hidden is cut out of the tree."""
    if (body := visible_body(document)) is None:
        return None
    root = body.query_selector("main:not([hidden]), [role=main]") or body
    _remove(e for e in select(root, _FURNITURE) if e.query_selector("h1") is None)
    sizes = _sizes(root)
    folded = _accordions(root, sizes)
    _remove(e for e in select(root, _HIDDEN) if e not in folded)

    sizes, articles = _sizes(root), select(root, "article")
    title = root.query_selector("h1")
    largest = max(articles, key=sizes.__getitem__, default=root)
    # Several articles without the title are the entries of one page.
    if 2 * sizes[largest] > sizes[root] and (
        largest.query_selector("h1") is not None or (title is None and len(articles) == 1)
    ):
        root, title = largest, largest.query_selector("h1")

    # Whatever they are called, the elements around the title or most of the text are content.
    trunk = {node for node, size in sizes.items() if 2 * size > sizes[root]} | {root}
    around: Node | None = title
    while around is not None:
        trunk.add(around)
        around = around.parent
    _remove(_boxes(root, trunk, sizes))
    _drop_boilerplate(root, trunk | folded)
    return root


def _remove(nodes: Iterable[Node]) -> None:
    for node in list(nodes):
        if node.parent is not None:
            node.parent.remove_child(node)


def _sizes(root: Node) -> Counter[Node]:
    """The characters of text outside links in each node."""
    sizes: Counter[Node] = Counter()
    for node in reversed(list(root)):
        if node.tag == "#text":
            sizes[node] = len((node.value or "").strip())
        if node.tag not in ("a", "#comment") and node.parent is not None:
            sizes[node.parent] += sizes[node]
    return sizes


def _accordions(root: ElementNode, sizes: Counter[Node]) -> set[Node]:
    """The questions and answers that a reader can unfold, and the panels of tabs."""
    panels = "[role=region], [role=tabpanel], [hidden=until-found], details"
    found: set[Node] = {*select(root, f"{panels}, :is({_HEADINGS}, dt) button")}
    by_id = {element.getattr("id"): element for element in select(root, "[id]")}
    toggles = "[aria-expanded], :is([class*=accordion], [class*=faq]) :is(button, label, h3, dt)"
    for toggle in select(root, toggles):
        beside = toggle.next_element_sibling
        if beside is None and (parent := toggle.parent_element) is not None:
            beside = parent.next_element_sibling
        panel = by_id.get(toggle.getattr("aria-controls") or "", beside)
        if panel is not None and sizes[panel]:
            found |= {toggle, panel}
            if toggle.tag in ("button", "label"):
                toggle.setattr(QUESTION, "")
    return found


def _boxes(root: ElementNode, trunk: set[Node], sizes: Counter[Node]) -> list[Node]:
    """Boxes that are named as furniture, and those around a form to sign in or subscribe."""
    boxes: list[Node] = [
        element
        for element in select(root, "div, ul, ol, form, section[class], p[class]")
        if _BOX.search(f"{element.getattr('class') or ''} {element.getattr('id') or ''}")
    ]
    for field in select(root, "input[type=password], input[type=email]"):
        box: Node = field
        while (up := box.parent) is not None and up not in trunk and sizes[up] < _LONGEST_SIGN_IN:
            box = up
        boxes.append(box)
    return [box for box in boxes if box not in trunk]


def _drop_boilerplate(root: ElementNode, content: set[Node]) -> None:
    """Empty the texts, and the descriptions of images, that Resiliparse leaves out.

    It returns only a string, so it is shown each text as a run of a character of its own.
    """
    words = ":is(p, li, td, pre) :is(a, span, code, em, strong, b, i)"
    # It judges by names and by what is hidden, and must not cut words out of a sentence.
    for element in (*content, *select(root, words)):
        for name in ("class", "id", "hidden", "style", "aria-hidden", "aria-expanded"):
            if isinstance(element, ElementNode) and element.hasattr(name):
                element.delattr(name)
    sure = select(root, f"h1, pre, button, [{QUESTION}]")
    kept = {node for element in sure for node in element}
    texts = [(n, n.value) for n in root if n.tag == "#text" and n.value and n.value.strip()]
    images = select(root, "img")
    names = [image.getattr("alt") or "" for image in images]
    signs = [chr(0x20000 + index % 0xC0000) for index in range(len(texts) + len(images))]
    for (node, text), sign in zip(texts, signs, strict=False):
        node.value = sign.ljust(len(text.strip()), "x")
    for image, sign in zip(images, signs[len(texts) :], strict=True):
        image.setattr("alt", sign)
    # It takes any list near the top of the tree for a menu.
    page = f"<div><div><div>{root.html}"
    shown = set(extract_plain_text(page, main_content=True, comments=False))
    for (node, text), sign in zip(texts, signs, strict=False):
        node.value = text if sign in shown or node in kept else ""
    for image, name, sign in zip(images, names, signs[len(texts) :], strict=True):
        image.setattr("alt", name * (sign in shown))
