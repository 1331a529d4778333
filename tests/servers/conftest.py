import pytest

from geo_env.models import server_connection
from mock_server import MockServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(server_connection, "_FIRST_WAIT", 0.001)
    with MockServer() as running:
        yield running
