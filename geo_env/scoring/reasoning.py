"""The reasoning that open models write around a reply, and how to leave it out."""

import re

# What opens and what closes a block of reasoning. No tag may match a brace, so that a tag whose
# brackets were turned into braces can never become part of another.
_BLOCKS = (
    (r"(?i:<think(?:ing)?>)", r"(?i:</think(?:ing)?>)"),  # DeepSeek, Qwen and most others
    (r"<(?:seed|mm):think>", r"</(?:seed|mm):think>"),  # Seed-OSS, MiniMax
    (r"<thought>", r"</thought>"),  # EXAONE Deep
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|open\|>\s*+think\s*+<\|sep\|>", r"<\|close\|>\s*+think\s*+<\|sep\|>"),  # Kimi K3
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    # Only `_ANSWER_OPENS` ends this one.
    (r"<\|channel\|>\s*+(?:analysis|commentary)", r"(?!)"),  # gpt-oss
)
_ANSWER_OPENS = (
    r"<\|channel\|>\s*+final\s*+(?:<\|constrain\|>\s*+\w++\s*+)?<\|message\|>"  # gpt-oss
    r"|\[BEGIN\s++FINAL\s++RESPONSE\]"  # Apriel
)
_ANSWER_MARKS = (
    r"<\|start\|>assistant|<\|(?:end|return|(?:START|END)_(?:RESPONSE|TEXT))\|>"
    r"|<\|(?:open|close)\|>\s*+(?:response|message)\s*+<\|sep\|>|\[END\s++FINAL\s++RESPONSE\]"
)
_BLOCK_TAGS = "|".join(
    f"(?P<open_{n}>{opener})|(?P<close_{n}>{closer})" for n, (opener, closer) in enumerate(_BLOCKS)
)
REASONING_TAG = re.compile(
    rf"(?=[<\[◁])(?:{_BLOCK_TAGS}|(?P<answer>{_ANSWER_OPENS})|(?P<mark>{_ANSWER_MARKS}))"
)

# Formats in plain words count only at the start of a reply.
_UNTAGGED = re.compile(
    # gpt-oss, decoded without its special tokens.
    r"(?:assistant)?(?:(?:analysis|commentary).*assistantfinal|analysis[A-Z].*|final(?=[A-Z]))"
    r"|Here(?:'s| is) my thought process:.*?(?:Here(?:'s| is) my response:|\Z)",  # Granite 3.2
    re.DOTALL,
)
# Hunyuan, ERNIE and Granite 3.3 wrap what follows their reasoning.
_WRAPPED = re.compile(r"<(answer|response)>(.*?)(?:</\1>)?", re.DOTALL)


def strip_reasoning(text: str) -> str:
    """Drop a model's reasoning, such as `<think>` blocks, and the tags around its answer.

    An unclosed block runs to the end. A closing tag with no opener ends a block that the chat
    template opened, so all before it goes. A tag between backticks is ordinary text.
    """
    text = _outside_blocks(text).strip()
    if untagged := _UNTAGGED.match(text):
        text = text[untagged.end() :].lstrip()
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[2].strip() if wrapped else text


def _outside_blocks(text: str) -> str:
    kept: list[str] = []
    depth = position = 0
    open_format = ""
    for tag in REASONING_TAG.finditer(text):
        if text[tag.start() - 1 : tag.start()] == text[tag.end() : tag.end() + 1] == "`":
            continue
        if not depth:
            kept.append(text[position : tag.start()])
        position = tag.end()
        role, _, tag_format = str(tag.lastgroup).partition("_")
        if role == "answer" or (role == "close" and not depth):
            kept, depth = [], 0
        elif role == "open" and not depth:
            open_format, depth = tag_format, 1
        elif depth and tag_format == open_format:
            depth += 1 if role == "open" else -1
    return "".join(kept) + ("" if depth else text[position:])
