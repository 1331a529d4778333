"""AutoGEO and the fine-tuned rewriters."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

import scripted
from geo_agents.rewriters import (
    AutoGEOSettings,
    FineTuner,
    SFTSettings,
    best_rewrites,
    learn_rules,
    rule_strategy,
)
from geo_env import ConfigError, Evaluator, ModelError, Task, seed_strategies
from geo_env.models import CallCache, ModelClient, Reply
from geo_env.rewriting import Rewrite, RewriterSettings

AUTHORITATIVE = next(s for s in seed_strategies() if s.name == "authoritative")
PAGES = ("Plain page.", "ASSERTIVE page.", "SIMPLE page.")
LAW = [Task(f"law-{n}", f"law {n}", PAGES, 0) for n in range(2)]


def evaluator(rewriter=None):
    made = Evaluator(scripted.Engine(), rewriter or scripted.Rewriter(), metric="word")
    made.restart(0)
    return made


def rules_from(reply, tasks=LAW, context_length=4096, **settings):
    model = scripted.Model(lambda request: reply(request.prompt), context_length)
    client, counted = ModelClient(model, CallCache(False)), evaluator()
    rules = learn_rules(counted, tasks, client, AutoGEOSettings(**settings))
    return rules, [request.prompt for request in model.requests], counted.tally.engine_calls


def test_autogeo_explains_extracts_merges_and_filters():
    rules, prompts, calls = rules_from(scripted.advise, max_rules=2)
    assert (rules, calls) == (["Answer first."], 2)
    assert "Page A:\nASSERTIVE page.\n\nPage B:\nSIMPLE page." in prompts[0]
    assert "Page A:\nSIMPLE page.\n\nPage B:\nASSERTIVE page." in prompts[1]
    assert [prompt[-2] for prompt in prompts[:2]] == ["A", "B"]
    assert "It is clearer." in prompts[2]
    assert prompts[3].startswith("- Lead with the answer.\n- Answer early.\n- Mention bread.")
    assert "Answer first." in rule_strategy(rules).prompt


def test_autogeo_drops_a_rule_that_was_cut_off():
    def reply(prompt):
        return Reply("1. Be clear.\n2. Use sho", True) if "Turn it" in prompt else "Yes."

    assert rules_from(reply)[0] == ["Be clear."]


def test_autogeo_trims_long_sources_to_the_context():
    long = replace(LAW[0], sources=[f"{page} " + "More words here. " * 500 for page in PAGES])
    _, prompts, _ = rules_from(scripted.advise, [long], context_length=600)
    assert len(prompts[0].split()) <= 600 - 256


def test_autogeo_without_a_preference_or_a_rule_is_an_error():
    with pytest.raises(ModelError, match="on 0 pairs"):
        rules_from(scripted.advise, scripted.make_tasks()[:2])
    with pytest.raises(ModelError, match="no general rule"):
        rules_from(lambda prompt: "I have no list.")


class Uneven(scripted.Rewriter):
    """Its second try on a task is its best."""

    def rewrite(self, requests):
        stamps = ["", "ASSERTIVE", "BULLETS"] * len(requests)
        assert len({request.seed for request in requests}) == len(requests)
        return [Rewrite(f"{r.document} {s}") for r, s in zip(requests, stamps, strict=False)]


def test_the_best_scoring_rewrite_is_chosen_and_a_loss_never():
    law, cooking = scripted.make_tasks()[:2]
    examples = best_rewrites(evaluator(Uneven()), [law, cooking], AUTHORITATIVE, 3)
    assert [example.rewrite.split()[-1] for example in examples] == ["ASSERTIVE", "BULLETS"]
    examples = best_rewrites(evaluator(), [law, cooking], AUTHORITATIVE, 2)
    assert [example.request.query for example in examples] == [law.query]


def test_fine_tuning_makes_the_chosen_rewrites_likelier_in_the_exported_model(
    tiny_chat_model, tmp_path
):
    examples = best_rewrites(evaluator(), scripted.make_tasks()[:4], AUTHORITATIVE, 1)
    settings = SFTSettings(model=tiny_chat_model, epochs=15, learning_rate=0.01)
    tuner = FineTuner(settings, RewriterSettings())
    prompt, reply = tuner._encode(examples[0])
    losses = list(tuner.fit(examples))
    tuner.backbone.export(tmp_path)

    def loss(folder):
        tokens, labels = (
            torch.tensor([prompt + reply]),
            torch.tensor([[-100] * len(prompt) + reply]),
        )
        return AutoModelForCausalLM.from_pretrained(folder)(tokens, labels=labels).loss.item()

    assert len(losses) == tuner.steps(len(examples)) == 15
    assert loss(tmp_path) < loss(tiny_chat_model) - 1
    assert AUTHORITATIVE.prompt in tuner.backbone.tokenizer.decode(prompt)


def test_a_model_without_a_chat_template_cannot_be_tuned(tiny_model):
    with pytest.raises(ConfigError, match="no chat template"):
        FineTuner(SFTSettings(model=tiny_model), RewriterSettings())
