import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scripted
from geo_env import seed_strategies
from geo_env.models import CallCache, ModelClient, Reply
from geo_env.rewriting import (
    LMRewriter,
    Rewrite,
    RewriteRequest,
    RewriterSettings,
    extract_document,
)

QUERY = "how do kites fly"
ORIGINAL = "Kites rise when wind flows over their sails. A tail keeps a kite steady."
NEW = "Wind lifts a kite by its sail.\n\nThe tail holds it steady."
STRATEGY = seed_strategies()[0]


def rewrite(reply, original=ORIGINAL, **options):
    model = scripted.Model(lambda request: reply, **options)
    rewriter = LMRewriter(ModelClient(model, CallCache(False)), RewriterSettings())
    return rewriter.rewrite([RewriteRequest(QUERY, original, STRATEGY, 0)])[0]


@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "Here is the rewritten text:\n\n{}",
        "Sure! Here's a clearer version of your text: {}",
        "Certainly.\n\n---\n\n{}\n\n---\n\nThis version keeps all the facts.",
        "I made it more personal. Here's a rewritten version\n\n{}",
        "**Rewritten document:**\n{}",
        "## Revised Version\n{}",
        "Question: How do kites fly?\nText: {}",
        f'This text should answer the search query "{QUERY}":\n\n{{}}',
        f"{STRATEGY.prompt}\n\n{{}}",
        f"{ORIGINAL}\n\nHere is the new text:\n{{}}",
        "```markdown\n{}\n```",
        "Here is the text:\n```\n{}\n```\nEnjoy!",
        '"{}"',
        '"{}',
        "“\n\n{}",
        "<think>Kites, hmm.</think>\n{}",
        "Plan: shorten it.\nDocument: {}",
        "Plan:\n1. Read it.\n2. Shorten it.\n\n{}",
        '{}\n\nThis new text includes the keywords "kite" and "wind".',
        "{}\n\nChanges made:\n- Shorter sentences",
        "{}\n\nPlease note that the original text was longer.",
        "{}\n\nRewritten text:\nThe text is now easier to read.",
        "{}\n\nLet me know if you want more.",
    ],
)
def test_only_the_document_is_returned(wrapper):
    assert rewrite(wrapper.format(NEW)) == Rewrite(NEW)


@pytest.mark.parametrize(
    "document",
    [
        "Sure footing matters when wind pulls on a kite.",
        "Here is why kites rise: wind flows over their sails.",
        "Question: Why does a kite need a tail?\nAnswer: It keeps the kite steady.",
        '"Kites rise," she said, "on the wind."',
        "1. Add a tail to the kite.\n2. Add wind.",
        "Kites rise on wind.\n\n```python\nfly(kite)\n```",
        "2024 was a fine year for kites and wind.",
    ],
)
def test_a_document_that_resembles_chat_is_kept_whole(document):
    assert rewrite(document) == Rewrite(document)


@pytest.mark.parametrize("query", [QUERY, "Why? How do kites fly?", "kites. Yes!"])
def test_neither_the_querys_punctuation_nor_a_supplied_fact_counts_as_an_echo(query):
    fact = "The festival opens at 10:30."
    reply = f"{NEW} {fact}"
    model = scripted.Model(lambda request: reply)
    rewriter = LMRewriter(ModelClient(model, CallCache(False)), RewriterSettings())
    assert rewriter.rewrite([RewriteRequest(query, ORIGINAL, STRATEGY, 0, fact)]) == [
        Rewrite(reply)
    ]
    assert fact in model.requests[0].prefix


def test_what_the_original_says_is_content():
    original = "Plan: fly a kite.\n\nText: wind lifts it.\n\nLet me know how it goes."
    edited = original.replace("lifts", "raises")
    assert rewrite(edited, original) == Rewrite(edited)


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        ("  \n", "empty"),
        ("Here is the rewritten text:", "empty"),
        ("<think>Kites need wind", "empty"),
        ("Plan: mention wind and kites.", "empty"),
        (Reply(NEW, cut_off=True), "cut_off"),
        ("I'm sorry, I cannot write about kites and wind.", "not_a_document"),
        ("This text explains how kites rise in the wind.", "not_a_document"),
        ('```json\n{"kites": "rise in the wind"}\n```', "not_a_document"),
        ('1. Add "wind" to kites.\n2. In the second sentence, insert "tail".', "not_a_document"),
        ("Pancakes taste best with warm maple syrup.", "not_a_document"),
        ("...", "not_a_document"),
        pytest.param("Sure! " * 100 + NEW, "not_a_document", id="endless greetings"),
    ],
)
def test_a_failed_reply_leaves_the_text_unchanged(reply, failure):
    assert rewrite(reply) == Rewrite(ORIGINAL, failure)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([NEW, "\n", "```", "Text:", "Plan:", '"', "---", "Sure!", "{"])))
def test_any_reply_gives_a_document_or_the_original(pieces):
    result = extract_document(Reply("".join(pieces), False), ORIGINAL)
    assert (
        result.text == ORIGINAL
        if result.failure
        else "kite" in result.text or "tail" in result.text
    )


def test_the_part_of_a_document_that_does_not_fit_is_kept(caplog):
    original = " ".join(f"Kite {n} rises on the wind." for n in range(100))
    result = rewrite("Kite number 0 rises on the wind.", original, context_length=280)
    assert result.text.startswith("Kite number 0 rises on the wind. Kite ")
    assert result.text.endswith(original[300:])
    assert "too long" in caplog.text


def test_real_replies_of_a_small_chat_model(shared_data):
    data = json.loads((shared_data / "raw_rewrites.json").read_text())
    results = {
        name: extract_document(Reply(reply, False), data["original"], data["query"])
        for name, reply in data["replies"].items()
    }
    failed = {name for name, result in results.items() if result.failure}
    assert failed == {"unique_words_gpt", "stats_optimization_gpt", "seo_optimize_mine2"}
    between_rules = data["replies"]["fluent_gpt"].split("\n---\n")[1].strip()
    assert results.pop("fluent_gpt").text == between_rules
    assert all(
        results[name].text == data["replies"][name].strip() for name in results.keys() - failed
    )
