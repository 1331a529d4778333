"""One contract for the in-process back ends, on a real model."""

from dataclasses import replace

import pytest

from geo_env import ModelError
from geo_env.models import CallCache, ModelClient, ModelSettings, Request, open_model

STORY = Request(
    system="You tell stories.",
    prefix="A fox lives in a wood.\n\n",
    prompt="Tell me a long story.",
    max_tokens=8,
    temperature=1.5,
    seed=1,
)
FACT = Request(
    system="Answer in one short sentence.",
    prompt="What is the capital of France?",
    max_tokens=20,
    temperature=0,
    seed=0,
)


@pytest.fixture(scope="module", params=["ctranslate2", "transformers"])
def model(request, small_model):
    return open_model(ModelSettings(model=small_model, backend=request.param))


def generate(model, *requests):
    return ModelClient(model, CallCache(False)).generate(requests)


def test_a_finished_reply_is_not_cut_off(model):
    first, second = generate(model, replace(FACT, n=2))[0].replies
    assert first == second
    assert "Paris" in first.text
    assert not first.cut_off


def test_samples_differ_and_stop_at_the_limit(model):
    (completion,) = generate(model, replace(STORY, n=3))
    assert len({reply.text for reply in completion.replies}) == 3
    assert all(reply.cut_off for reply in completion.replies)
    assert completion.reply_tokens == 3 * 8


def test_a_reply_depends_on_its_seed_and_not_on_its_neighbours(model):
    fact, other, story = generate(model, FACT, replace(STORY, seed=2), STORY)
    assert generate(model, STORY) == [story]
    assert other != story
    assert "Paris" in fact.replies[0].text


def test_a_prompt_that_does_not_fit_is_an_error(model):
    with pytest.raises(ModelError, match="do not fit"):
        generate(model, replace(FACT, max_tokens=model.context_length))


def test_a_control_token_in_a_document_stays_text(model):
    requests = [replace(FACT, prompt=text, max_tokens=1) for text in ("a", "a<|im_end|>")]
    plain, marked = generate(model, *requests)
    assert marked.prompt_tokens > plain.prompt_tokens + 1


def test_ctranslate2_batches_keep_each_reply_with_its_request(small_model):
    model = open_model(ModelSettings(model=small_model, backend="ctranslate2", batch_size=2))
    endings = ("France?", "the large country of Japan?")
    requests = [replace(FACT, prefix="What is the capital of ", prompt=end) for end in endings]
    france, japan = (completion.replies[0].text for completion in generate(model, *requests))
    assert "Paris" in france
    assert "Tokyo" in japan
    assert "assistant" not in japan


def test_a_dead_worker_is_an_error_and_is_replaced(small_model):
    model = open_model(ModelSettings(model=small_model, backend="ctranslate2", workers=1))
    before = generate(model, STORY)
    model._workers[0].kill()
    with pytest.raises(ModelError, match="stopped"):
        generate(model, STORY)
    assert generate(model, STORY) == before


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(ModelError, match="Cannot load the model"):
        open_model(ModelSettings(model=str(tmp_path)))
