import time

import pytest

from bayestream.schemas.config.input import InputConfig
from bayestream.service.intake.times import UNSTATED, read_times

TEN = 1_798_884_000_000_000  # 2027-01-02T10:00:00Z


def read(*values, **config):
    refusals = {}
    return read_times("time", values, InputConfig(**config), refusals).tolist(), refusals


@pytest.fixture(autouse=True)
def a_machine_far_from_utc(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("value", "settings", "expected"),
    [
        ("2027-01-02T10:00:00Z", {}, TEN),
        ("2027-01-02t11:00:00.000001999+01:00", {}, TEN + 1),
        ("2027-01-02 10:00:00", {}, TEN),
        ("2027-01-02 10:00:00 UTC", {}, TEN),
        ("2027/1/2 9:00", {}, TEN - 3600 * 10**6),
        ("2027-01-02", {}, TEN - 36_000 * 10**6),
        ("20270102T100000Z", {}, TEN),
        ("2027-01-02 11:00", {"timezone": "Europe/Berlin"}, TEN),
        ("2027-01-02T10:00Z", {"timezone": "Europe/Berlin"}, TEN),
        ("02/01/2027 10:00", {"time_format": "%d/%m/%Y %H:%M"}, TEN),
        ("2027-01-02T10:00Z", {"time_format": "%d/%m/%Y %H:%M"}, TEN),
        ("9999-12-31T23:59:59.999999Z", {}, 253_402_300_799_999_999),
        (1_798_884_000, {}, TEN),
        (1_798_884_000.000001, {}, TEN + 1),
        (1_798_884_000_123, {}, TEN + 123_000),
        (TEN + 1, {}, TEN + 1),
        (TEN * 1000 + 1999, {}, TEN + 1),
        ("1701011200123", {}, 1_701_011_200_123_000),
        (0, {}, 0),
        (5000, {"time_unit": "ms"}, 5_000_000),
    ],
)
def test_a_time_is_the_same_in_a_uniform_column_and_a_mixed_one(value, settings, expected):
    assert read(value, value, **settings) == ([expected] * 2, {})
    assert read(None, value, "", **settings) == ([UNSTATED, expected, UNSTATED], {})


def test_units_may_differ_within_a_batch():
    assert read(1_798_884_000, 1_798_884_000_000, TEN * 1000)[0] == [TEN] * 3


@pytest.mark.parametrize(
    "value", ["01/02/2027", "now", "2027-13-01", True, [1], 1e300, float("inf"), 10**40, "1e99"]
)
def test_what_is_no_time_is_refused_by_name(value):
    times, refusals = read(1_798_884_000, value)
    assert times == [TEN, UNSTATED]
    assert refusals[1].reason.startswith("time: ")
    assert read(value)[1]
