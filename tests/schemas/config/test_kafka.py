import pytest

from bayestream.service.errors import UserError
from bayestream.service.settings import load_config


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bootstrap_server": "localhost"}, "must be HOST:PORT"),
        ({"bootstrap_server": "a:9092,b:99999"}, "must be HOST:PORT"),
        ({"input": ["a", "results"]}, "results cannot be both read and written"),
        ({"output": "two words"}, "kafka.output"),
        ({"sasl_username": "me"}, "sasl_username needs security_protocol"),
        ({"security_protocol": "SASL_SSL"}, "BAYESTREAM_KAFKA__SASL_PASSWORD"),
        ({"ssl_ca": __file__}, "need security_protocol"),
        ({"security_protocol": "SSL", "ssl_certificate": __file__}, "go together"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        load_config(kafka=settings)


@pytest.mark.parametrize("password", ["12345", "null", '{"a": 1}', "two words"])
def test_a_password_is_taken_as_it_is_and_never_shown(monkeypatch, password):
    monkeypatch.setenv("BAYESTREAM_KAFKA__SASL_PASSWORD", password)
    config = load_config(kafka={"security_protocol": "SASL_SSL", "sasl_username": "me"})
    assert config.kafka.sasl_password.get_secret_value() == password
    assert password not in repr(config)
    with pytest.raises(UserError) as raised:
        load_config(kafka={"security_protocol": "SASL_SSL"})
    assert password not in str(raised.value)
