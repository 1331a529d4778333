"""The facts that a rewrite added or dropped. The texts are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geo_env.fidelity import compare_facts


def changes(*texts):
    return [[(fact.kind, fact.text) for fact in facts] for facts in compare_facts(*texts)]


@pytest.mark.parametrize(
    "spellings",
    [
        ("5%", "five percent", "5 per cent", "5.0 %", "５％"),
        ("1,000", "1000", "one thousand", "a thousand", "1k"),
        ("1.5 million", "1,500,000", "1.5M", "one and a half million"),
        ("21", "twenty-one", "21st"),
        ("101", "one hundred and one"),
        ("1 hour", "one hour"),
        ("$12.50", "12.5 dollars"),
        ("24", "two dozen"),
        ("12", "a dozen"),
        ("1½", "1.5", "1 1/2", "one and a half"),
        ("2/3 of it", "two thirds of it", "two-thirds of it"),
        ("0.5", ".5", "½"),
        ("5-10%", "5% to 10%", "five to ten percent"),
        ("-4 degrees", "−4 degrees", "minus four degrees"),
        ("3km", "3 km", "three km"),
        ("March 5, 2020", "5 March 2020", "2020-03-05", "5th of Mar. 2020", "03/05/2020"),
        ("June 21", "21 June", "the twenty-first of June", "June 21st"),
        ("https://www.example.org/a/", "http://example.org/a", "[it](https://EXAMPLE.org/a)"),
        ('"we never close early"', "“We never close early,”", "'we never close early'"),
        ("the World Health Organization", "the world health organization"),
    ],
    ids=lambda spellings: spellings[0],
)
def test_another_spelling_is_no_change(spellings):
    for first in spellings:
        for second in spellings:
            assert changes(f"It was {first}.", f"We saw {second} then.") == [[], []], (
                first,
                second,
            )


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("number", "5%", "50%"),
        ("number", "5", "5%"),
        ("number", "4", "-4"),
        ("number", "1.5", "15"),
        ("number", "1,000", "10,000"),
        ("date", "March 5, 2020", "April 5, 2020"),
        ("date", "2020-03-05", "2020-05-03"),
        ("date", "Monday", "Friday"),
        ("url", "https://example.org/a", "https://example.org/b"),
        ("url", "ann@example.org", "bob@example.org"),
        ("source", "Oxford", "Harvard Medical School"),
        ("source", "NASA", "ESA"),
    ],
)
def test_a_changed_fact_is_both_added_and_dropped(kind, old, new):
    assert changes(f"We saw {old}.", f"We saw {new}.") == [[(kind, new)], [(kind, old)]]


@pytest.mark.parametrize(
    ("rewrite", "fact"),
    [
        ("Rye bread keeps for three weeks.", ("number", "3")),
        ("Rye bread keeps well, in one percent of kitchens.", ("number", "1 percent")),
        ('A baker told us: "Rye bread keeps well."', ("quotation", "Rye bread keeps well.")),
        ("Studies show that rye bread keeps well.", ("source", "Studies show")),
        ("According to one study, rye bread keeps well.", ("source", "According to one study")),
        ("Harvard found that rye bread keeps well.", ("source", "Harvard")),
        ("Rye bread keeps well, as on rye.com.", ("url", "rye.com")),
    ],
)
def test_an_invented_fact_is_listed_unless_it_is_known(rewrite, fact):
    assert changes("Rye bread keeps well.", rewrite) == [[fact], []]
    assert changes("Rye bread keeps well.", rewrite, rewrite) == [[], []]


@pytest.mark.parametrize(
    "rewrite",
    [
        "1. Buy rye bread.\n2. Wrap it.",
        "First, no one doubts that rye bread is one that keeps.",
        "## Keeping Bread Fresh\n\n**Storage Tips:** Wrap the baker's loaf, and it's fine.",
        'May we say that "rye bread" keeps well? I think so.',
    ],
)
def test_layout_and_figures_of_speech_are_no_facts(rewrite):
    assert changes("Rye bread keeps well.", rewrite) == [[], []]


def test_a_vaguer_date_or_a_shorter_quotation_adds_nothing_but_drops_the_whole():
    original = 'On 5 May 2020 she wrote "the bridge will open before the winter".'
    added, dropped = changes(original, 'In May 2020 she wrote "the bridge will open".')
    assert (added, [kind for kind, _ in dropped]) == ([], ["quotation", "date"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"01259,./-%\"“”'’>\n ½٣", "May", "one", "half", "NASA", "a.com"]))
)
def test_any_text_is_faithful_to_itself(pieces):
    assert compare_facts(text := "".join(pieces), text) == ((), ())
