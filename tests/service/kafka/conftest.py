import pytest

from tests.broker.application import CLIENTS, Application


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def app(broker, request):
    """On the default client, unless the test also asks for `client` and so runs on each."""
    chosen = request.getfixturevalue("client") if "client" in request.fixturenames else CLIENTS[0]
    application = Application(broker, client=chosen, session_timeout="3s")
    with application:
        yield application
        for process in application.processes:
            print(process.log)
