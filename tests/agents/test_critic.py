import math

import numpy as np
import pytest
import torch

import scripted
from geo_agents import LMCritic, LMEvolver
from geo_agents.agenticgeo.objective import Pair, hybrid_loss, preference_pairs
from geo_agents.learner import torch_seeded
from geo_agents.search.proposals import Family, Parents
from geo_agents.search.ranking import ndcg
from geo_env import Labelled, State, StorageError, seed_strategies

SEEDS = seed_strategies()
TASK = scripted.make_tasks()[0]
STATE = State(task=TASK, text=TASK.document)
LABELS = [Labelled(STATE, SEEDS, tuple(scripted.true_gain(TASK, seed) for seed in SEEDS))]


def test_pair_weights_are_equation_7():
    pairs = preference_pairs([0.1, 0.5, 0.1, 0.3], 5, 0, np.random.default_rng(0))
    assert set(pairs) == {(1, 3, 1 / 3), (1, 0, 1 / 4), (1, 2, 1 / 4), (3, 0, 1 / 5), (3, 2, 1 / 5)}


def test_pairs_are_dense_in_the_top_five_and_sampled_beyond():
    pairs = preference_pairs(range(9, 0, -1), 5, 4, np.random.default_rng(0))
    assert (sum(pair.worse < 5 for pair in pairs), len(set(pairs))) == (10, 14)


def test_the_loss_is_equations_5_6_and_8():
    _, loss = hybrid_loss(torch.tensor([1.0, 0.0]), [0.5, -2.0], [Pair(0, 1, 1 / 3)], 0.2)
    pairwise, huber = math.log(1 + math.exp(-1)) / 3, (0.125 + 1.5) / 2
    assert loss == pytest.approx((pairwise + 0.2 * huber, pairwise, huber))


def test_ndcg_by_hand():
    gains, second = [0.2, -0.1, 0.0], 1 / math.log2(3)
    assert ndcg([3, 1, 2], gains, 5) == pytest.approx(1)
    assert ndcg([2, 1, 3], gains, 1) == pytest.approx(1 / 3)
    assert ndcg([2, 1, 3], gains, 3) == pytest.approx((0.1 + 0.3 * second) / (0.3 + 0.1 * second))
    assert ndcg([0, 0, 0], gains, 1) == pytest.approx(4 / 9)


@pytest.mark.slow
def test_one_pass_equals_plain_passes_on_a_real_model(small_model):
    backbone = LMCritic(small_model).backbone
    trunk = backbone.encode_context(STATE, 100)
    branches = [backbone.encode(seed.summary) for seed in SEEDS[:3]]
    with torch.no_grad():
        for branch, packed in zip(branches, backbone.read(trunk, branches), strict=True):
            plain = backbone.lm.model(torch.tensor([trunk + branch], device=backbone.device))
            expected = plain.last_hidden_state[0, len(trunk) - 1 :]
            torch.testing.assert_close(packed, expected, atol=1e-3, rtol=1e-3)


def test_one_pass_gives_the_scores_and_gradients_of_separate_passes(tiny_model):
    critic = LMCritic(tiny_model)
    critic.learn(LABELS)
    results = []
    for groups in ([SEEDS], [[seed] for seed in SEEDS]):
        scores = torch.cat([critic.head(critic.represent(STATE, group)) for group in groups])
        parameters = list(critic.trained_parameters().values())
        results.append([scores, *torch.autograd.grad(scores.square().sum(), parameters)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("epochs", [0, 1])
def test_warm_up_trains_the_head_alone(tiny_model, epochs):
    critic = LMCritic(tiny_model, epochs=epochs)
    before = {name: p.clone() for name, p in critic.named_parameters()}
    assert len(list(critic.align(LABELS))) == sum(critic.alignment_steps(1)) == 1 + epochs
    changed = [name for name, p in critic.named_parameters() if not p.equal(before[name])]
    kinds = {"lora" if "lora" in name else name.split(".")[0] for name in changed}
    assert kinds == ({"head", "lora"} if epochs else {"head"})


def test_a_long_document_keeps_its_head_and_tail(tiny_model):
    critic = LMCritic(tiny_model, document_tokens=20)

    def score(start, middle, end):
        return critic.score("q", f"{start}{' law' * 50} {middle}{' law' * 50} {end}", SEEDS[:1])

    assert score("rice", "rice", "rice") == score("rice", "soup", "rice")
    assert score("soup", "rice", "rice") != score("rice", "rice", "rice")
    assert score("rice", "rice", "soup") != score("rice", "rice", "rice")


def test_it_survives_saving_and_refuses_weights_that_do_not_fit(tiny_model, tmp_path):
    critic = LMCritic(tiny_model, seed=3)
    critic.learn(LABELS)
    critic.save(tmp_path)
    assert LMCritic.load(tmp_path).score("q", "d", SEEDS) == critic.score("q", "d", SEEDS)
    settings = tmp_path / "settings.json"
    settings.write_text(settings.read_text().replace('"lora_rank": 16', '"lora_rank": 8'))
    with pytest.raises(StorageError, match="does not fit"):
        LMCritic.load(tmp_path)


def test_the_global_generator_is_left_alone(tiny_model):
    before = torch.get_rng_state()
    LMCritic(tiny_model).learn(LABELS)
    assert torch.get_rng_state().equal(before)


def test_the_papers_architecture_learns_in_bfloat16(tiny_model, tmp_path, monkeypatch):
    """Qwen2 with the weight type of CUDA, on whatever device there is."""
    from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = Qwen2Config(vocab_size=len(tokenizer) + 8, initializer_range=0.1, **sizes, **heads)
    with torch_seeded(np.random.default_rng(0)):
        Qwen2ForCausalLM(config).save_pretrained(tmp_path)
    monkeypatch.setattr("geo_agents.backbone.weight_type", lambda *_, **__: torch.bfloat16)

    critic = LMCritic(tmp_path, epochs=30, learning_rate=3e-3)
    losses = [loss.total for loss in critic.align(LABELS)]
    assert losses[-1] < losses[0] / 2
    alone = [critic.predict([STATE], [seed]).item() for seed in SEEDS]
    assert critic.predict([STATE], SEEDS)[0] == pytest.approx(alone, abs=0.01)

    evolver, parents = LMEvolver(tmp_path, learning_rate=3e-3), Parents(*SEEDS[:2])
    moves = tuple(proposal.move for proposal in evolver.propose(STATE, parents, 2))
    losses = [evolver.learn([Family(STATE, parents, moves, (1, 1))]) for _ in range(4)]
    assert losses[-1] < losses[0]
    for learner in (critic, evolver):
        types = {(p.requires_grad, p.dtype) for p in learner.parameters()}
        assert types == {(False, torch.bfloat16), (True, torch.float32)}
