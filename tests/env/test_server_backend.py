"""The server back end, against a scripted server on the loopback interface."""

import asyncio
import logging
import threading
import traceback
from dataclasses import replace

import pytest

from geo_env import ConfigError, ModelError, seed_strategies
from geo_env.engines import EngineRequest, engine_settings, open_engine
from geo_env.models import (
    Account,
    CallCache,
    ModelClient,
    ModelSettings,
    Reply,
    Request,
    open_model,
    server_connection,
)
from geo_env.rewriting import Rewrite, RewriteRequest, open_rewriter
from mock_server import (
    CUT,
    DROP,
    HANG,
    MockServer,
    Response,
    chat,
    choice,
    cited_answers,
    error,
    listing,
)

KEY = "sk-very-secret"
ASK = Request(system="Be brief.", prompt="Why?", max_tokens=20, temperature=0.5, seed=7)
SOURCES = ("Yeast makes bread dough rise.", "Salt slows fermentation down.")
QUESTION = EngineRequest("Why does dough rise?", SOURCES, samples=5, seed=1)
EDIT = RewriteRequest(QUESTION.query, SOURCES[0], seed_strategies()[0], seed=1)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(server_connection, "_FIRST_WAIT", 0.001)
    with MockServer() as running:
        yield running


def client(server, cache=None, **settings):
    model = open_model(ModelSettings.parse({"model": server.url, **settings}, "settings"))
    return ModelClient(model, cache or CallCache(False))


def ask(server, request=ASK, **settings):
    return client(server, **settings).generate([request])[0]


def engine(server, **settings):
    return open_engine({"model": server.url, **settings}, CallCache(False))


def batch(size):
    return [replace(ASK, seed=seed) for seed in range(size)]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


class TestOpening:
    def test_a_url_is_enough_for_engine_and_rewriter(self, server, caplog):
        (answers,) = open_engine(server.url, CallCache(False)).answer([QUESTION])
        assert [answer.sentences[0].sources for answer in answers] == [(0,)] * 5
        server.default = chat("Sure! Bread dough will rise because of yeast.")
        rewrites = open_rewriter(server.url, CallCache(False)).rewrite([EDIT])
        assert rewrites == [Rewrite("Bread dough will rise because of yeast.")]
        assert [body["model"] for body in server.requests] == ["mock", "mock"]
        assert not warnings(caplog)

    def test_citations_are_native_by_default_only_on_a_server(self, server):
        assert engine_settings(server.url).citations == "native"
        assert engine_settings("some/model").citations == "attributed"
        assert "attributed" in engine(server, citations="attributed").name

    @pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1 \n"])
    def test_a_bare_host_or_a_final_slash_is_the_same_server(self, server, ending):
        other = client(server, model=server.url.removesuffix("/v1") + ending)
        assert other.model.identity == client(server).model.identity

    def test_several_models_are_listed_in_the_error(self, server):
        server.models = listing("small", "large")
        with pytest.raises(ConfigError, match="served_model to one of: small, large"):
            client(server)
        assert client(server, served_model="large").model.name == "large"

    @pytest.mark.parametrize(
        "models", [error(404), error(403), error(500), Response("<html>"), listing()]
    )
    def test_a_name_makes_up_for_a_useless_model_list(self, server, models):
        server.models = models
        with pytest.raises(ConfigError, match="served_model"):
            client(server)
        assert ask(server, served_model="hidden").replies

    def test_a_busy_model_list_is_asked_again(self, server):
        server.models_script.extend([error(503), DROP])
        assert client(server, served_model="mock").model.context_length == 8192

    def test_the_context_is_the_lower_of_setting_and_server_or_a_default(self, server, caplog):
        assert client(server, context_length=1000).model.context_length == 1000
        assert client(server, context_length=10**6).model.context_length == 8192
        assert client(server, reasoning_tokens=192).model.context_length == 8000
        with pytest.raises(ConfigError, match="reasoning_tokens"):
            client(server, reasoning_tokens=8192)
        server.models = listing("mock")
        assert client(server).model.context_length == 4096
        assert "context_length" in warnings(caplog)[0]

    def test_identity_holds_what_affects_a_reply_and_nothing_else(self, server):
        def identity(**settings):
            return client(server, **settings).model.identity

        assert identity() == identity(concurrency=1, timeout=9, retries=0, served_model="mock")
        seen = [
            identity(),
            identity(served_model="other"),
            identity(max_n=1),
            identity(omit=["temperature"]),
            identity(reasoning_tokens=100),
            identity(extra_body={"top_p": 0.9}),
        ]
        with MockServer() as elsewhere:
            seen.append(client(elsewhere).model.identity)
        server.models = listing("mock", root="other/weights")
        seen.append(identity())
        assert len(set(seen)) == len(seen)

    @pytest.mark.parametrize(
        "settings",
        [
            {"model": "ftp://127.0.0.1/v1"},
            {"model": "http://127.0.0.1:port/v1"},
            {"model": "http:///v1"},
            {"model": "http://127.0.0.1/v 1"},
            {"model": "some/model", "served_model": "mock"},
            {"extra_body": {"stream": True}},
        ],
    )
    def test_wrong_settings_are_refused(self, settings):
        with pytest.raises(ConfigError):
            engine_settings(settings)


class TestKeys:
    def test_only_the_named_variable_is_sent(self, server, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        ask(server)
        assert KEY not in str(server.headers)
        server.key = KEY
        assert ask(server, api_key_env="OPENAI_API_KEY").replies

    def test_a_missing_or_wrong_key_fails_at_once(self, server, monkeypatch):
        server.key = "another"
        with pytest.raises(ModelError, match="api_key_env"):
            client(server)
        monkeypatch.delenv("TEST_KEY", raising=False)
        with pytest.raises(ConfigError, match="TEST_KEY, which is not set"):
            client(server, api_key_env="TEST_KEY")
        monkeypatch.setenv("TEST_KEY", KEY)
        with pytest.raises(ModelError, match="Check the key in TEST_KEY"):
            client(server, api_key_env="TEST_KEY")
        assert len(server.headers) == 2

    @pytest.mark.parametrize("status", [200, 400, 401, 500])
    def test_a_key_that_the_server_echoes_is_not_shown(self, server, monkeypatch, caplog, status):
        monkeypatch.setenv("TEST_KEY", KEY)
        caplog.set_level(logging.DEBUG)
        server.default = error(status, f"You sent {KEY}")
        with pytest.raises(ModelError) as caught:
            ask(server, api_key_env="TEST_KEY", retries=1)
        assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text

    @pytest.mark.parametrize(
        "misplace",
        [
            lambda url: {"model": url.replace("//", f"//me:{KEY}@")},
            lambda url: {"model": f"{url}?api-key={KEY}"},
            lambda url: {"api_key_env": KEY},
            lambda url: {"api_key": KEY},
            lambda url: {"api_key_env": "BROKEN_KEY"},
        ],
    )
    def test_a_misplaced_key_is_refused_and_not_shown(self, server, monkeypatch, misplace):
        monkeypatch.setenv("BROKEN_KEY", f"{KEY}\nmore")
        with pytest.raises(ConfigError) as caught:
            client(server, **misplace(server.url))
        assert KEY not in "".join(traceback.format_exception(caught.value))
        assert not server.headers

    def test_a_redirect_is_not_followed(self, server):
        with MockServer() as elsewhere:
            server.default = Response("", 307, {"Location": f"{elsewhere.url}/chat/completions"})
            with pytest.raises(ModelError, match="final URL"):
                ask(server)
            assert not elsewhere.headers


class TestFaults:
    @pytest.mark.parametrize(
        "fault",
        [
            error(429, retry_after="soon"),
            error(500),
            error(503),
            CUT,
            Response('{"choices": [{"mess'),
            Response({"choices": "none"}),
            error(200),
        ],
    )
    def test_retries_are_bounded(self, server, fault):
        server.script.extend([fault] * 5)
        with pytest.raises(ModelError, match="attempt 3 of 3"):
            ask(server, retries=2)
        assert len(server.requests) == 3
        assert ask(server, retries=2).replies[0].text
        assert server.requests == [server.requests[0]] * 6

    def test_a_connection_dropped_without_a_byte_is_retried(self, server):
        server.script.extend([DROP] * 4)
        with pytest.raises(ModelError, match="attempt 2 of 2"):
            ask(server, retries=1, concurrency=1)
        assert len(server.requests) == 3  # libcurl first reopens a connection that it had kept
        assert ask(server, retries=1).replies[0].text

    def test_a_proxy_is_not_used_for_this_machine(self, server, monkeypatch):
        with MockServer() as proxy:
            monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
            monkeypatch.setenv("no_proxy", "")
            assert ask(server).replies
            assert not proxy.headers

    def test_time_outs_are_retried_and_then_reported(self, server):
        server.default = HANG
        with pytest.raises(ModelError, match=r"attempt 2 of 2: .*timed out.*raise timeout"):
            ask(server, timeout=0.5, retries=1)

    def test_retry_after_sets_the_wait(self, server, caplog):
        caplog.set_level(logging.INFO)
        server.script.append(error(429, retry_after="1"))
        assert ask(server).replies
        assert "Trying again in 1.0 s" in caplog.text

    @pytest.mark.parametrize("until", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
    def test_a_very_long_retry_after_is_an_error(self, server, until):
        server.default = error(429, retry_after=until)
        with pytest.raises(ModelError, match="quota"):
            ask(server)
        assert len(server.requests) == 1

    def test_a_dead_server_is_retried_only_if_it_once_answered(self, server):
        with MockServer() as dying:
            opened = client(dying, retries=2)
        with pytest.raises(ModelError, match="attempt 3 of 3"):
            opened.generate([ASK])
        with pytest.raises(ModelError, match=r"Cannot reach.*Check the URL"):
            client(dying)

    @pytest.mark.parametrize(
        ("status", "message", "remedy"),
        [
            (404, "The model does not exist", "served_model to one of: mock"),
            (400, "This model's maximum context length is 2048", "Set context_length"),
            (400, "Use 'max_completion_tokens' instead of 'max_tokens'", "max_tokens_field"),
            (400, "Unsupported value: 'temperature'", r"omit: \[temperature\]"),
            (422, "Strange\n", "extra_body"),
        ],
    )
    def test_a_refusal_names_its_remedy_and_is_not_retried(self, server, status, message, remedy):
        server.default = error(status, message)
        with pytest.raises(ModelError, match=remedy):
            ask(server)
        assert len(server.requests) == 1

    @pytest.mark.parametrize("prompt", ["word " * 3000, "面包" * 3000], ids=["spaced", "unspaced"])
    def test_a_silently_cut_prompt_is_an_error(self, server, prompt):
        server.default = chat("Fine [1].", prompt_tokens=512)
        with pytest.raises(ModelError, match="the server cut it"):
            ask(server, replace(ASK, prompt=prompt))
        assert ask(server, replace(ASK, prompt=prompt), detect_cut_prompts=False).replies


class TestSamples:
    def test_a_server_that_ignores_n_is_asked_again_with_distant_seeds(self, server):
        server.default = lambda body: chat(str(body["seed"]), prompt_tokens=9, completion_tokens=2)
        completion = ask(server, replace(ASK, n=4))
        assert [body.get("n") for body in server.requests] == [4, 3, 2, None]
        assert len({int(reply.text) // 100 for reply in completion.replies}) == 4
        assert (completion.prompt_tokens, completion.reply_tokens) == (36, 8)
        assert ask(server, replace(ASK, n=4)) == completion

    def test_max_n_splits_a_request(self, server):
        assert len(set(ask(server, replace(ASK, n=5), max_n=2).replies)) == 5
        assert [body.get("n") for body in server.requests] == [2, 2, None]

    def test_greedy_samples_are_drawn_once(self, server, caplog):
        replies = ask(server, replace(ASK, n=3, temperature=0)).replies
        assert replies == (replies[0],) * 3
        assert len(server.requests) == 1
        assert not warnings(caplog)

    def test_identical_samples_warn_once(self, server, caplog):
        server.default = chat("Same.", "Same.")
        client(server).generate([replace(request, n=2) for request in batch(4)])
        (warning,) = warnings(caplog)
        assert "identical" in warning

    def test_a_hosted_reasoning_model_gets_only_what_it_takes(self, server):
        ask(
            server,
            max_tokens_field="max_completion_tokens",
            omit=["temperature", "seed"],
            reasoning_tokens=1000,
            extra_body={"reasoning_effort": "low"},
        )
        sent = {"max_completion_tokens": 1020, "reasoning_effort": "low"}
        assert server.requests == [{"model": "mock", "messages": ASK.messages, **sent}]


class TestReplies:
    @pytest.mark.parametrize(
        ("sent", "reply"),
        [
            (choice("<think>Use [2].</think>Yes [1]."), Reply("Yes [1].", False)),
            (choice("Yes [1].", reasoning="Use [2]."), Reply("Yes [1].", False)),
            (choice([{"type": "thinking"}, {"type": "text", "text": "Yes"}]), Reply("Yes", False)),
            (choice("Yes, and", "length"), Reply("Yes, and", True)),
            (choice("Yes yes yes", "repetition"), Reply("Yes yes yes", True)),
            (choice("Well", "content_filter"), Reply("", False, filtered=True)),
            (choice(None, refusal="No."), Reply("", False, filtered=True)),
        ],
    )
    def test_the_answer_is_read_without_reasoning(self, server, sent, reply):
        server.default = chat(sent)
        assert ask(server).replies == (reply,)

    @pytest.mark.parametrize(
        ("fault", "said"),
        [
            (chat(), "no choices"),
            (chat(choice(None)), "null content"),
            (chat(choice(None, reasoning="Use [2].")), "reasoning_tokens"),
            (chat(choice("<think>Use [2]", "length")), "reasoning_tokens"),
            (chat(choice("", "length")), "reasoning_tokens"),
            (chat(choice("Half an", "abort")), "abort"),
            (chat(choice("Half an", "error")), "finish_reason 'error'"),
        ],
    )
    def test_an_unusable_reply_is_asked_for_again_and_never_cached(self, server, fault, said):
        server.script.extend([fault] * 4)
        opened = engine(server)
        with pytest.raises(ModelError, match=said):
            opened.answer([QUESTION])
        assert len(server.requests) == 3
        (answers,) = opened.answer([QUESTION])
        assert [answer.sentences[0].sources for answer in answers] == [(0,)] * 5

    def test_samples_that_never_come_are_left_out_with_a_warning(self, server, caplog):
        server.script.append(chat("One [1].", "Two [2]."))
        server.default = chat(choice(None))
        assert len(engine(server).answer([QUESTION])[0]) == 2
        assert "left empty" in warnings(caplog)[0]

    def test_an_answer_cut_off_before_any_citation_is_not_scored(self, server):
        cited, uncited = choice("Yeast does [1]. And", "length"), choice("Yeast", "length")
        server.script.append(chat(cited, uncited, "Salt [2].", "Gas [1].", "Heat [1]."))
        (answers,) = engine(server).answer([QUESTION])
        assert [answer.cut_off for answer in answers] == [True, False, False, False]
        server.default = chat(uncited)
        with pytest.raises(ModelError, match="max_tokens, or set citations: attributed"):
            engine(server).answer([QUESTION])

    def test_a_cut_off_rewrite_keeps_the_document(self, server):
        server.default = chat(choice("Yeast makes bread", "length"))
        rewrites = open_rewriter(server.url, CallCache(False)).rewrite([EDIT])
        assert rewrites == [Rewrite(EDIT.document, "cut_off")]

    @pytest.mark.parametrize(("citations", "count"), [("native", 1), ("attributed", 0)])
    def test_an_engine_that_mostly_does_not_cite_warns_once(self, server, caplog, citations, count):
        server.default = chat("Yeast does [1].", *(f"It takes {n} hours." for n in range(4)))
        opened = engine(server, citations=citations)
        for seed in range(3):
            opened.answer([replace(QUESTION, seed=seed)])
        assert ["citations: attributed" in text for text in warnings(caplog)] == [True] * count


class TestBatches:
    def test_requests_run_together_up_to_the_concurrency(self, server):
        together = threading.Barrier(8, timeout=30)

        def in_groups(body):
            together.wait()
            return chat(str(body["seed"]))

        server.default = in_groups
        completions = client(server, concurrency=8, retries=0).generate(batch(24))
        assert [int(c.replies[0].text) for c in completions] == list(range(24))
        assert server.most_at_once == 8

    def test_a_completion_is_yielded_while_another_is_under_way(self, server):
        server.default = lambda body: chat("Quick.") if body["seed"] else HANG
        completions = client(server).model.complete(batch(2), Account())
        assert next(completions)[0] == 1
        completions.close()

    def test_what_was_paid_for_is_cached_before_the_error(self, server):
        together = threading.Barrier(4, timeout=30)

        def one_fails(body):
            together.wait()
            if body["seed"] == 0:
                return error(400)
            threading.Event().wait(0.1)  # so that these finish after the failure
            return cited_answers(body)

        server.default = one_fails
        opened = client(server)
        with pytest.raises(ModelError, match="HTTP 400"):
            opened.generate(batch(4))
        server.default = cited_answers
        opened.generate(batch(4))
        assert sorted(body["seed"] for body in server.requests) == [0, 0, 1, 2, 3]

    def test_a_failure_starts_no_request_and_ends_every_wait(self, server):
        server.script.extend([error(429, retry_after="100"), error(400)])
        with pytest.raises(ModelError, match="HTTP 400"):
            client(server, concurrency=2).generate(batch(20))
        assert len(server.requests) == 2

    def test_it_works_inside_a_running_event_loop(self, server):
        async def cell():
            return client(server).generate(batch(3))

        assert len(asyncio.run(cell())) == 3

    def test_long_sources_are_trimmed_without_asking_the_server(self, server):
        long = replace(QUESTION, sources=tuple(f"{source} " * 2000 for source in SOURCES))
        (answers,) = engine(server, context_length=2048).answer([long])
        assert answers[0].trimmed
        assert len(server.headers) == 2  # the model list and the answer
        assert 3000 < len(server.requests[0]["messages"][1]["content"]) < 3.5 * (2048 - 512)

    def test_digits_and_other_scripts_count_for_more_than_prose(self, server):
        count = client(server).model.count_tokens
        assert [count(text) for text in ("", "a house", "1234567", "面包")] == [0, 2, 7, 3]
