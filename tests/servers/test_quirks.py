"""Each way in which a provider says no, replayed from a loopback server.

The replies have the statuses, codes and telling words that the providers' documents and their
users' reports give. None was recorded from the provider.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import pytest

from asking import ASK, KEY, client
from geo_env import ModelError
from geo_env.models import Reply, server_connection
from geo_env.models.server_quirks import QUIRKS, Action, quirk_of
from mock_server import Response, chat, choice, cited_answers, error

THREE = replace(ASK, n=3)


@dataclass(frozen=True)
class Filtered:
    def check(self, server, model, reply, caplog):
        server.default = reply
        (completion,) = model.generate([THREE])
        assert completion.replies == (Reply("", cut_off=False, filtered=True),) * 3
        # A refused prompt is not sent again. A withheld sample says nothing of the others.
        assert len(server.requests) == (3 if "choices" in reply.body else 1)


@dataclass(frozen=True)
class Stops:
    remedy: str

    def check(self, server, model, reply, caplog):
        server.default = reply
        with pytest.raises(ModelError, match=self.remedy):
            model.generate([THREE])
        assert len(server.requests) == 1


@dataclass(frozen=True)
class Waits:
    seconds: float = 0

    def check(self, server, model, reply, caplog):
        server.script.append(reply)
        assert all(r.text for r in model.generate([THREE])[0].replies)
        assert server.requests == [server.requests[0]] * 2
        assert [r.args[-1] for r in caplog.records] == [pytest.approx(self.seconds, abs=0.002)]


@dataclass(frozen=True)
class Adjusts:
    refused: object  # says of a request whether the provider refuses it

    def check(self, server, model, reply, caplog):
        server.default = lambda body: reply if self.refused(body) else cited_answers(body)
        for seed in (1, 2):
            (completion,) = model.generate([replace(THREE, seed=seed)])
            assert len({r.text for r in completion.replies}) == 3
        assert sum(map(self.refused, server.requests)) == 1
        assert model.usage.paid_calls == len(server.requests) - 1
        sent = [message["content"] for message in server.requests[-1]["messages"]]
        assert "\n\n".join(sent) == "Be brief.\n\nWhy?"
        assert len(caplog.records) == 1


def inside_200(code, message="failed"):
    return error(200, message, code=code)


def google(status, message, **fields):
    return Response([{"error": {"code": status, "message": message, **fields}}], status)


def with_headers(reply, **headers):
    return replace(reply, headers={k.replace("_", "-"): v for k, v in headers.items()})


JOINS = Adjusts(lambda body: body["messages"][0]["role"] == "system")
ONE_BY_ONE = Adjusts(lambda body: "n" in body)
DROPS_TOP_P = Adjusts(lambda body: "top_p" in body)
NO_CREDIT, WRONG_KEY = Stops("no credit or quota left"), Stops("Check the key in TEST_KEY")
MODERATED = 'm requires moderation on OpenAI. Your input was flagged for "violence".'
OVER_QUOTA = "You exceeded your current quota"

REPLIES = {
    "azure filter": (error(400, "Filtered", code="content_filter", param="prompt"), Filtered()),
    "azure withholds": (chat(choice("Well", "content_filter")), Filtered()),
    "openai flag": (error(400, "Invalid prompt: your prompt was flagged"), Filtered()),
    "openai policy": (error(400, "Rejected", code="content_policy_violation"), Filtered()),
    "openai refusal": (chat(choice(None, refusal="No.")), Filtered()),
    "anthropic filter": (error(400, "Output blocked by content filtering policy"), Filtered()),
    "anthropic refusal": (chat(choice("", "refusal")), Filtered()),
    "gemini recitation": (chat({"finish_reason": "content_filter: RECITATION"}), Filtered()),
    "openrouter moderation": (error(403, MODERATED, code=403), Filtered()),
    "openrouter moderation in a 200": (inside_200(403, MODERATED), Filtered()),
    "openrouter passes a filter on": (
        chat(choice("", "error") | {"native_finish_reason": "PROHIBITED_CONTENT"}),
        Filtered(),
    ),
    "gemma 2 on vllm": (error(400, "System role not supported"), JOINS),
    "gemma 2 behind a 500": (error(500, "System role not supported"), JOINS),
    "gemma on gemini": (google(400, "Developer instruction is not enabled for models/g"), JOINS),
    "mistral's template": (error(400, "Conversation roles must alternate user/assistant"), JOINS),
    "gemini n": (google(400, "Multiple candidates is not enabled for this model"), ONE_BY_ONE),
    "deepseek n": (error(400, "Invalid n value (currently only n = 1 is supported)"), ONE_BY_ONE),
    "llama.cpp n": (error(400, "n_cmpl cannot be greater than the number of slots"), ONE_BY_ONE),
    "anthropic top_p": (
        error(400, "`temperature` and `top_p` cannot both be specified for this model."),
        DROPS_TOP_P,
    ),
    "openai top_p": (error(400, "Unsupported parameter: 'top_p'"), DROPS_TOP_P),
    "openai quota": (error(429, OVER_QUOTA, code="insufficient_quota"), NO_CREDIT),
    "anthropic credit": (error(400, "Your credit balance is too low"), NO_CREDIT),
    "gemini day": (google(429, OVER_QUOTA, quotaId="GenerateRequestsPerDayPerProject"), NO_CREDIT),
    "openrouter credit": (error(402, "Insufficient credits"), NO_CREDIT),
    "openrouter budget": (error(403, "Budget limit exceeded"), NO_CREDIT),
    "credit in a 200": (inside_200(402), NO_CREDIT),
    "quota in a 200": (inside_200("insufficient_quota"), NO_CREDIT),
    "openai too large": (
        error(429, "Request too large for m on tokens per min", "1", code="rate_limit_exceeded"),
        Stops("more than the account or server allows"),
    ),
    "openrouter in flight": (error(402, "Budget in use", retry_after="1"), Waits(1)),
    "402 with no wait": (error(402, "Budget in use", retry_after="0"), Waits()),
    "azure wait": (with_headers(error(429), Retry_After="9", retry_after_ms="50"), Waits(0.05)),
    "unreadable wait": (with_headers(error(429), retry_after_ms="soon"), Waits()),
    "gemini minute": (google(429, OVER_QUOTA, quotaId="GenerateRequestsPerMinute"), Waits()),
    "anthropic overloaded": (error(529, "Overloaded"), Waits()),
    "azure's filter is down": (error(500, "Not filtered", code="content_filter_error"), Waits()),
    "502 in a 200": (inside_200(502), Waits()),
    "rate limit in a 200": (inside_200("rate_limit_exceeded", "Too many tokens"), Waits()),
    "unknown in a 200": (Response({"error": "Something broke"}), Waits()),
    "401": (error(401), WRONG_KEY),
    "403": (error(403), WRONG_KEY),
    "401 in a 200": (inside_200("401"), WRONG_KEY),
    "gemini key": (google(400, "Please pass a valid API key"), WRONG_KEY),
    "redirect": (Response("", 307), Stops("Give the final URL")),
    "404": (error(404, "No such model"), Stops("served_model to one of: mock")),
    "no model in a 200": (inside_200("model_not_found"), Stops("served_model to one of: mock")),
    "too long": (error(400, "The maximum context length is 2048"), Stops("Set context_length")),
    "too long in a choice": (
        chat(choice("Sorry", "error") | {"error": {"code": 400, "message": "Prompt too long"}}),
        Stops("Set context_length"),
    ),
    "top_k": (error(400, "Unrecognized request argument: top_k"), Stops("sampling: server")),
    "openai limit": (
        error(400, "Use 'max_completion_tokens' instead of 'max_tokens'"),
        Stops("max_tokens_field"),
    ),
    "openai temperature": (
        error(400, "Unsupported value: 'temperature'"),
        Stops(r"omit: \[temperature\]"),
    ),
    "long reply": (error(400, "max_tokens is above 4096"), Stops("Lower max_tokens")),
    "gemini seed": (google(400, 'Unknown name "seed"'), Stops(r"omit: \[seed\]")),
    "anything else": (error(422, "It stopped\n"), Stops("Check served_model and extra_body")),
}


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    return client(server, api_key_env="TEST_KEY")


@pytest.mark.parametrize("name", REPLIES)
def test_every_reply_gets_its_action(name, server, model, caplog):
    caplog.set_level(logging.INFO, "geo_env")
    reply, outcome = REPLIES[name]
    outcome.check(server, model, reply, caplog)


def test_the_replies_reach_every_row(server, model, monkeypatch):
    reached = set()

    def note_and_stop(status, text, asks_to_wait, possible):
        reached.add(quirk_of(status, text, asks_to_wait, set(Action)))
        raise ModelError("Noted.")

    monkeypatch.setattr(server_connection, "quirk_of", note_and_stop)
    for seed, (server.default, _) in enumerate(REPLIES.values()):
        with suppress(ModelError):
            model.generate([replace(ASK, seed=seed)])
    assert reached == set(QUIRKS)


def test_a_filter_spares_the_other_samples_and_requests(server, model):
    server.script.extend([chat("Yes."), REPLIES["azure filter"][0]])
    (completion,) = model.generate([THREE])
    assert [(r.text, r.filtered) for r in completion.replies] == [
        ("Yes.", False),
        *[("", True)] * 2,
    ]
    assert model.generate([ASK])[0].replies[0].text


def test_an_adjustment_that_does_not_help_is_not_kept(server, model):
    server.script.extend([error(400, "Bad input: a page on top_p")] * 2)
    with pytest.raises(ModelError, match="Bad input"):
        model.generate([ASK])
    model.generate([ASK])
    assert ["top_p" in body for body in server.requests] == [True, False, True]


def test_a_users_own_top_p_is_never_dropped(server):
    server.default = REPLIES["openai top_p"][0]
    with pytest.raises(ModelError, match="extra_body"):
        client(server, extra_body={"top_p": 0.9}).generate([ASK])
    assert len(server.requests) == 1


def test_an_answer_is_kept_beside_an_empty_error(server, model):
    server.default = Response(chat("Yes.").body | {"error": {"code": 0, "message": ""}})
    assert model.generate([ASK])[0].replies[0].text == "Yes."
