"""Every common family of models, as a generator, a critic, an evolver and a tuned rewriter."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks
from transformers import AutoModelForCausalLM, AutoTokenizer

import scripted
from families import FAMILIES, NO_SYSTEM_ROLE, WINDOW, greedy, save_family
from geo_agents import LMCritic, LMEvolver
from geo_agents.backbone import Backbone
from geo_agents.backbone_settings import BackboneSettings
from geo_agents.rewriters import FineTuner, SFTSettings
from geo_agents.rewriters.sft import Example
from geo_agents.search.proposals import Family, Parents
from geo_env import Labelled, ModelError, State, seed_strategies
from geo_env.models import CallCache, ModelClient, ModelSettings, Request, open_model
from geo_env.models.local import chat_prompt
from geo_env.rewriting import RewriteRequest, RewriterSettings

SEEDS, TASK = seed_strategies(), scripted.make_tasks()[0]
STATE = State(task=TASK, text=TASK.document)
SHORT = Request(system="Be brief.", prompt="Why?", max_tokens=3, temperature=0, seed=0)
LONG = replace(SHORT, prefix="A page about the law. ", prompt="Rewrite it.", max_tokens=12, n=2)
ONLY_ON_TRANSFORMERS = ("qwen3_5_text", "lfm2", "gpt_oss")


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def model(family, tiny_chat_model, tmp_path_factory):
    return save_family(family, tiny_chat_model, tmp_path_factory.mktemp(family))


@pytest.fixture(autouse=True)
def own_conversions(tmp_path, monkeypatch):
    monkeypatch.setenv("GEO_CACHE", str(tmp_path / "cache"))


def generate(model, *requests, **settings):
    opened = open_model(ModelSettings(model=str(model), device="cpu", **settings))
    return ModelClient(opened, CallCache(False)).generate(requests)


def expected(model, request):
    tokenizer = AutoTokenizer.from_pretrained(model)
    prompt = tokenizer.encode(chat_prompt(tokenizer, request), add_special_tokens=False)
    return greedy(
        AutoModelForCausalLM.from_pretrained(model), prompt, request.max_tokens
    ), tokenizer


def test_a_batch_whose_rows_split_and_end_gives_the_replies_of_plain_passes(model):
    completions = generate(model, SHORT, LONG, backend="transformers")
    for request, completion in zip((SHORT, LONG), completions, strict=True):
        tokens, tokenizer = expected(model, request)
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        assert [reply.text for reply in completion.replies] == [text] * request.n


def test_a_cpu_runs_it_on_the_back_end_that_can(family, model):
    def opened(**settings):
        return open_model(ModelSettings(model=model, device="cpu", **settings))

    if family in ONLY_ON_TRANSFORMERS:
        assert opened().identity.startswith("transformers/")
        with pytest.raises(ModelError, match=r"CTranslate2 cannot run.*backend: transformers"):
            opened(backend="ctranslate2")
    elif family == "mistral":  # CTranslate2 goes wrong past its window
        assert opened().identity.startswith("transformers/")
        assert opened(context_length=WINDOW).identity.startswith("ctranslate2/")
        assert opened(backend="ctranslate2").context_length == WINDOW
    else:
        assert opened().identity.startswith("ctranslate2/")
        (completion,) = generate(model, LONG)
        tokens, tokenizer = expected(model, LONG)
        # Rounding to int8 soon leads a random model elsewhere.
        assert completion.replies[0].text.startswith(tokenizer.decode(tokens[:1]))


@torch.no_grad()
def test_branches_that_are_read_together_score_as_the_model_scores_each(model):
    backbone = Backbone(BackboneSettings(model=model))
    trunk, branches = list(range(20, 40)), [list(range(50, 62)), [70], [80, 81, 82]]
    plain = AutoModelForCausalLM.from_pretrained(model)
    for branch, scores in zip(branches, backbone.log_probabilities(trunk, branches), strict=True):
        logits = plain(torch.tensor([trunk + branch])).logits[0, len(trunk) - 1 : -1]
        alone = logits.log_softmax(-1)[range(len(branch)), branch]
        assert scores.tolist() == pytest.approx(alone.tolist(), abs=1e-4)


def test_as_a_critic_it_learns_and_scores_as_one_by_one(model):
    critic, labels = LMCritic(model), [Labelled(STATE, SEEDS[:3], (0.1, -0.1, 0.0))]
    losses = [critic.learn(labels).total for _ in range(3)]
    assert losses[-1] < losses[0]
    alone = [critic.predict([STATE], [seed]).item() for seed in SEEDS[:3]]
    assert critic.predict([STATE], SEEDS[:3])[0] == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_as_an_evolver_it_proposes_and_learns(model, checkpointing):
    small = {"document_tokens": 8, "phrase_tokens": 3}
    evolver = LMEvolver(model, learning_rate=3e-3, gradient_checkpointing=checkpointing, **small)
    parents = Parents(*SEEDS[:2])
    moves = tuple(proposal.move for proposal in evolver.propose(STATE, parents, 2))
    before = evolver.learn([Family(STATE, parents, moves, (1, 1))])
    with torch.no_grad():
        after = -evolver.log_likelihood(STATE, parents, moves).mean() * torch.e
    assert after < before
    assert isinstance(evolver._write([20, 21]), str)


def test_gradient_checkpointing_keeps_far_less_for_the_same_steps(model, tmp_path):
    examples = [Example(RewriteRequest("law", "A page.", SEEDS[0], 0), "The law.")]

    def tuned(**changes):
        tuner, kept = FineTuner(SFTSettings(model=model, **changes), RewriterSettings()), []
        with saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
            return tuner, list(tuner.fit(examples)), sum(kept)

    tuner, losses, kept = tuned()
    _, plain_losses, plain_kept = tuned(gradient_checkpointing=False)
    assert losses == pytest.approx(plain_losses)
    assert losses[-1] < losses[0]
    assert kept < plain_kept / 4
    tuner.backbone.export(tmp_path / "tuned")
    assert generate(tmp_path / "tuned", SHORT, backend="transformers")[0].reply_tokens


@pytest.mark.parametrize("backend", ["transformers", "ctranslate2"])
def test_a_reply_stops_at_an_end_token_that_only_the_generation_config_lists(
    backend, tiny_chat_model, tmp_path
):
    folder = shutil.copytree(tiny_chat_model, tmp_path / "model")
    (first, *_), tokenizer = expected(folder, SHORT)
    assert generate(folder, SHORT, backend=backend)[0].replies[0].cut_off
    ends = {"eos_token_id": [tokenizer.eos_token_id, first]}
    (folder / "generation_config.json").write_text(json.dumps(ends))
    (reply,) = generate(folder, SHORT, backend=backend, context_length=99)[0].replies
    assert (reply.text, reply.cut_off) == ("", False)


@pytest.mark.parametrize(
    "template",
    [
        NO_SYSTEM_ROLE,
        "{% for m in messages if m.role == 'user' %}user: {{ m.content }}~{% endfor %}",
    ],
    ids=["refused", "dropped"],
)
def test_without_a_system_role_its_text_joins_the_users_turn(template, tiny_chat_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model)
    assert chat_prompt(tokenizer, SHORT) == "system: Be brief.~user: Why?~"
    tokenizer.chat_template = template
    assert chat_prompt(tokenizer, SHORT) == "user: Be brief.\n\nWhy?~"


def test_a_broken_chat_template_is_explained(tiny_chat_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model)
    tokenizer.chat_template = "{{ raise_exception('Only tools') }}"
    with pytest.raises(ModelError, match=r"chat template.*Only tools"):
        chat_prompt(tokenizer, SHORT)
