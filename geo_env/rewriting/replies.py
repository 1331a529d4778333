"""Find the document in what a chat model replied, or say why there is none."""

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache

from geo_env.models import Reply
from geo_env.rewriting.interface import Rewrite
from geo_env.scoring import split_sentences, strip_reasoning
from geo_env.terms import content_terms

_MIN_LENGTH = 0.1  # of the original's content words
_MIN_OVERLAP = 0.15  # of the smaller of the two vocabularies
_MAX_WRAPPERS = 50  # each costs a pass over the reply

_THING = r"(?:document|text|version|passage|article|content|paragraph|page|source|rewrite)"
_CHANGED = r"(?:re-?written|revised|edited|updated|improved|optimi[sz]ed|simplified|new|final)"
_MARKUP = r"[ \t#*_>]*+"
_COLON = r"[*_]*+:[*_]*+"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.MULTILINE)


# What follows such a label is the document, whatever came before it.
_LABEL = _pattern(
    rf"^{_MARKUP}(?:(?:(?:here(?:['’]s| is) (?:the|an?|my|your) )?{_CHANGED} {_THING}"
    rf"|document|rewrite|rewritten|text){_COLON}"
    rf"|{_CHANGED} {_THING}[ \t*_]*+$)"
)
_PREAMBLE = _pattern(
    r"(?:certainly|sure(?: thing)?|of course|absolutely|okay|ok)(?:[!.]|,(?= (?:here|I)\b))"
    rf"|(?:here(?:['’]s| is| are| you go)|below is|the following is|this is)\b[^\n:.]{{0,60}}?"
    rf"\b(?:{_THING}|{_CHANGED})\b[^\n]{{0,200}}?(?::|\.(?=\s)|$)[*_]*+"
    rf"|(?:the )?{_CHANGED} {_THING} (?:is|would be|could be|reads)(?: as follows)?:"
    r"|I(?:['’](?:ve|ll|d)| have| will| can| would)? (?:be happy to |help you )?"
    r"(?:rewr[io]t|revis)[^\n:.]{0,200}[:.]"
    rf"|{_MARKUP}(?:answer|output|response){_COLON}"
)
# A first paragraph that, after whatever else, announces the rewrite.
_ANNOUNCEMENT = _pattern(
    rf"[^\n]{{0,300}}?\bhere(?:['’]s| is) (?:the|an?|my|your) {_CHANGED} {_THING}[^\n]*+\n\n"
)
_ECHOED_QUERY = _pattern(rf"{_MARKUP}(?:search query|query|question){_COLON}([^\n]*+)")
_PLAN = _pattern(rf"{_MARKUP}(?:plan|reasoning|thinking|analysis)(?:{_COLON}|[ \t*_]*+$)")
_AFTERWORD = _pattern(
    rf"^{_MARKUP}\(?(?:note: )?"
    rf"(?:(?:in )?(?:this|the|my) (?:{_CHANGED} {_THING}|rewrite|revision)\b"
    r"|this version (?:maintains|keeps|preserves|retains|uses|aims)"
    r"|I(?:['’]ve| have)? (?:also )?(?:rewr[io]t|revised|rephrased|reworded|simplified"
    r"|made (?:\w+ ){0,3}changes|kept the (?:original|same))"
    r"|(?:please )?let me know|I hope (?:this|that) helps"
    rf"|(?:key |main )?(?:changes(?: made)?|explanation|original {_THING}){_COLON})"
)
# A later paragraph that opens by speaking of "the text".
_REMARK = _pattern(rf"\n\n[^\n.]{{0,40}}?\b(?:this|the) (?:original |{_CHANGED} )?text\b")
_FENCED = re.compile(r"(`{3,}+|~{3,}+)[\w-]*+[ \t]*+\n(.*?)(?:\n?(?<![`~])\1|\Z)", re.DOTALL)
_RULES = re.compile(r"\A\s*+[-*_=]{3,}+[ \t]*+$|^[-*_=]{3,}+\s*+\Z", re.MULTILINE)
_TALK = _pattern(
    r"(?:I(?:['’]m| am) (?:sorry|unable|not able)|I (?:can['’]?not|can['’]t) (?:help|assist|re|do|"
    r"provide|fulfil)|I apologi[sz]e|as an AI\b|(?:could you )?please provide"
    r"|th(?:is|e) (?:given |original )?text "
    r"(?:is|does|should|provides|describes|explains|discusses))"
)
_EDIT = _pattern(
    r"^[\s\d.)*-]*+(?:(?:in|after|before|to) (?:the )?(?:\w+ )?"
    r"(?:sentence|paragraph|line|section)\b.*\b(?:add|insert|replace|remove|change)"
    r"|(?:add|insert|replace|remove|change) (?:the |a )?(?:[\"“']|keyword|statistic|quot|citation))"
)

# One document meets every strategy, and one strategy every document.
_original_terms = lru_cache(maxsize=64)(content_terms)
_prompt_sentences = lru_cache(maxsize=1024)(split_sentences)


def extract_document(reply: Reply, original: str, query: str = "", prompt: str = "") -> Rewrite:
    """Take the document out of a model's reply, or say why the original must stay.

    Wording that the original itself has is content, however much it looks like chat.
    """
    if reply.cut_off:
        return Rewrite(original, "cut_off")
    text = _without_echo(strip_reasoning(reply.text.replace("\r\n", "\n")), original, prompt)
    is_new = cache(lambda wording: wording not in original)
    # Wrappers nest in any order: a label in a fence after a greeting, say.
    for _ in range(_MAX_WRAPPERS):
        wrapped, text = text, _unwrap(text, original, query, is_new).strip()
        if text == wrapped:
            break
    else:
        return Rewrite(original, "not_a_document")
    if not text:
        return Rewrite(original, "empty")
    return Rewrite(text) if _is_document(text, original) else Rewrite(original, "not_a_document")


def _without_echo(text: str, original: str, prompt: str) -> str:
    for line in prompt.splitlines():
        for sentence in _prompt_sentences(line):
            # A query that ends in "?" leaves the colon after it as a sentence of its own.
            if len(sentence.split()) > 2 and sentence not in original:
                text = text.replace(sentence, "")
    return text.strip()


def _unwrap(text: str, original: str, query: str, is_new: Callable[[str], bool]) -> str:
    """Remove one layer of what is not the document."""

    def added(match: re.Match[str]) -> bool:
        return is_new(match[0].strip())

    if (fenced := _FENCED.match(text)) and not _FENCED.match(original.lstrip()):
        return fenced[2]
    if (preamble := _PREAMBLE.match(text) or _ANNOUNCEMENT.match(text)) and added(preamble):
        return text[preamble.end() :]
    echo = _ECHOED_QUERY.match(text)
    if echo and added(echo) and content_terms(echo[1]) == content_terms(query):
        return text[echo.end() :]
    if label := next(filter(added, _LABEL.finditer(text)), None):
        before, after = text[: label.start()], text[label.end() :].strip()
        return after if after and not (before and _TALK.match(after)) else before
    if (plan := _PLAN.match(text)) and added(plan):
        return text[plan.end() :].strip().partition("\n\n")[2]
    if afterword := next(filter(added, _AFTERWORD.finditer(text)), None):
        return text[: afterword.start()] or text.partition("\n")[2]
    if (remark := _REMARK.search(text)) and "text" not in content_terms(original):
        return text[: remark.start()]
    # A small model also opens a quotation around its reply that it never closes.
    quoted = text[:1] in '"“' and not re.search('["“”]', text[1:-1])
    if text and quoted and original.lstrip()[:1] not in '"“':
        return text[1:].rstrip('"”')
    return text if original.lstrip().startswith("---") else _RULES.sub("", text)


def _is_document(text: str, original: str) -> bool:
    if _is_chat(text) and not _is_chat(original):
        return False
    ours, theirs = content_terms(text), _original_terms(original)
    smaller = min(len(set(ours)), len(set(theirs)))
    related = len(set(ours) & set(theirs)) >= _MIN_OVERLAP * smaller
    return related and len(ours) >= _MIN_LENGTH * len(theirs)


def _is_chat(text: str) -> bool:
    """A refusal, a remark on the text, a list of edits to make, or data."""
    lines = [line for line in text.splitlines() if line.strip()]
    edits = sum(bool(_EDIT.match(line)) for line in lines)
    if _TALK.match(text) or 2 * edits > len(lines):
        return True
    try:
        data, _ = json.JSONDecoder().raw_decode(text.removeprefix("json").lstrip())
    except (ValueError, RecursionError):
        return bool(re.match(r'(?:json\s*+)?\[?\s*+\{\s*+"', text))
    return isinstance(data, dict) or (isinstance(data, list) and text.rstrip().endswith("]"))
