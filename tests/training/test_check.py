from typer.testing import CliRunner

from geo_training.cli import app
from mock_server import MockServer, chat


def geo_check(url):
    result = CliRunner().invoke(app, ["check", f"engine={url}", f"rewriter={url}"])
    return result.exit_code, " ".join(result.output.split())


def test_a_sound_engine_and_an_off_topic_rewriter():
    with MockServer() as server:
        code, output = geo_check(server.url)
    assert code == 0
    assert "engine mock (native citations) context length 8192 tokens" in output
    assert (
        "answers 15 of the 15 asked for n works sampling works cited answers 15 of 15 time"
        in output
    )
    assert "rewrites 3 not_a_document" in output


def test_an_engine_that_neither_samples_nor_cites():
    with MockServer(chat("Always the same.")) as server:
        _, output = geo_check(server.url)
    assert "n falls short, so 3 evaluations took 15 requests" in output
    assert "every sample is the same" in output
    assert "cited answers 0 of 15; set citations: attributed" in output


def test_a_server_that_is_gone():
    with MockServer() as server:
        pass
    code, output = geo_check(server.url)
    assert (code, "Cannot reach" in output) == (1, True)
