import pytest

from bayestream.service.errors import UserError
from bayestream.service.settings import load_config


@pytest.fixture
def load(tmp_path):
    def load(text, name="config.toml", **flags):
        (tmp_path / name).write_text(text, "utf-8")
        return load_config(tmp_path / name, **flags)

    return load


def test_flags_override_the_environment_which_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("BAYESTREAM_KAFKA__OUTPUT", "environment")
    monkeypatch.setenv("BAYESTREAM_KAFKA__APPLICATION", "environment")
    text = '\ufeff[kafka]\ninput = "file"\noutput = "file"\napplication = "file"'
    kafka = load(text, kafka={"application": "flag", "output": None}).kafka
    assert (kafka.input, kafka.output, kafka.application) == ("file", "environment", "flag")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[model]\nfamly = "auto"', "unknown key model.famly (did you mean family?)"),
        ('[labels]\nafter = "24 hours"', 'labels.after: write a duration like "500ms"'),
        ("[loss]\nrun = {1.0 = 100}", "loss.run.1: a class name with a dot needs quotes"),
        (
            '[loss]\nrun = {ok = 0, fault = "1,000"}',
            "loss.run.fault: Input should be a valid number",
        ),
        ("[model]\nfamily = “auto”", "LEFT DOUBLE QUOTATION MARK"),
    ],
)
def test_a_mistake_gets_one_plain_message(load, text, message):
    with pytest.raises(UserError) as raised:
        load(text)
    assert message in str(raised.value)
    assert ";" not in str(raised.value)


def test_data_given_as_the_configuration_is_pointed_to_its_flag(load):
    with pytest.raises(UserError, match="try --input"):
        load("x,label\n1,ok\n", "readings.csv")


def test_a_variable_with_one_underscore_is_not_ignored(monkeypatch):
    monkeypatch.setenv("BAYESTREAM_MODEL_FAMILY", "uniform")
    with pytest.raises(UserError, match="two underscores"):
        load_config()
