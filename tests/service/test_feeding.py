import orjson
import pytest

from bayestream.schemas.config import Config
from bayestream.service import feeding
from tests.broker.application import Application
from tests.service import running


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def feed(tmp_path, monkeypatch):
    def feed(content, rate=None, **config):
        """The exit code, and each record's time, key and value."""
        clock, sent = Clock(), []

        def send(config, topic, records):
            sent.extend((clock.now, *record) for record in records)
            return len(sent)

        monkeypatch.setattr(feeding, "time", clock)
        monkeypatch.setattr(feeding.sender, "send", send)
        (path := tmp_path / "data").write_text(content)
        return feeding.publish(Config(**config), path, None, rate), sent

    return feed


def test_records_are_keyed_by_model_and_paced(feed):
    content = "stream,x\npump-1,1\ntank,2\npump-2,\n"
    code, sent = feed(content, rate=4, streams={"pump-*": {"group": "pumps"}})
    times, keys, values = zip(*sent, strict=True)
    assert (code, times, keys) == (0, (0, 0.25, 0.5), (b"pumps", b"tank", b"pumps"))
    assert orjson.loads(values[2]) == {"stream": "pump-2", "features": {"x": None}}


def test_it_fails_if_all_was_rejected(feed, capsys):
    assert feed('{"x": 1}\n') == (1, [])
    assert orjson.loads(capsys.readouterr().err.splitlines()[0])["origin"]["line"] == 1


def test_a_worker_with_the_files_own_settings_decides_as_the_embedded_run(broker, tmp_path, capfd):
    settings = """[input]
        stream = "unit"
        id = "n"
        time = "when"
        time_unit = "ms"
        label = "verdict"
        features = ["a", "b"]
        missing = -999
    """
    rows = [
        f"p{n % 3},{n},{1_700_000_000_000 + n},{row if n % 17 else '-999,1,ok'}"
        for n, row in enumerate(map(str.strip, running.rows(300)))
    ]
    (path := tmp_path / "data").write_text("\n".join(["unit,n,when,A,b,verdict", *rows]))
    with Application(broker, settings) as application, application.working():
        config = application.config
        assert feeding.publish(config, path, None, None) == 0
        application.await_decisions(300)
        decided = sorted(application.messages("decision"), key=lambda each: int(each["id"]))
    assert decided == running.run(capfd, path, input=config.input).decisions
