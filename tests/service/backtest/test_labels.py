"""Files whose labels are not simply one to a row."""

import pytest

from bayestream.service.backtest import truth
from bayestream.service.errors import UserError

LATE = "--json", "--label-delay", 20


def apart(plant):
    readings = [{**one, "id": at, "label": None} for at, one in enumerate(plant)]
    labels = [
        {"stream": one["stream"], "id": at, "label": one["label"]} for at, one in enumerate(plant)
    ]
    return readings, labels


def test_labels_before_or_after_their_readings_score_as_if_on_them(backtest, plant):
    readings, labels = apart(plant)
    wrong = [{**label, "label": "ok"} for label in labels[:100]]
    expected = backtest(plant, *LATE)
    assert backtest([*readings, *wrong, *labels], *LATE) == expected
    assert backtest([*labels, *readings], *LATE) == expected


def test_labels_find_their_readings_across_batches_and_the_rest_are_counted(backtest, monkeypatch):
    monkeypatch.setattr(truth, "LOOK_AHEAD_BYTES", 100_000)
    messages = []
    for at in range(30_000):
        messages.append({"id": at, "features": {"x": at % 7}})
        if at >= 100:
            messages.append({"id": at - 100, "label": at % 2})
    found = backtest([*messages, {"id": 0, "label": 1}], "--json")
    assert (found["rows"], found["scored"], found["unmatched_labels"]) == (30_000, 29_900, 1)


def test_periods_and_the_unlabelled_class_give_the_truth(backtest):
    readings = [{"time": 1_700_000_000 + at, "features": {"x": at % 5}} for at in range(100)]
    period = {"from": 1_700_000_040, "to": 1_700_000_049, "label": "fault"}
    assert backtest([*readings, period], "--json")["scored"] == 10
    found = backtest(
        [*readings, period], "--json", config='[labels]\nunlabelled = "ok"\nafter = "5s"'
    )
    assert found["scored"] == 100
    assert sum(row.get("fault", 0) for row in found["confusion"].values()) == 10


def test_ids_that_repeat_mislead_no_label(backtest, plant):
    cycling = [{**one, "id": at % 4} for at, one in enumerate(plant)]
    assert backtest(cycling, *LATE) == backtest(plant, *LATE)


@pytest.mark.parametrize("delay", [0, 20])
def test_a_retry_is_scored_once(backtest, plant, delay):
    numbered = [{**one, "id": at} for at, one in enumerate(plant)]
    found = backtest([*numbered, *numbered[-50:]], "--json", "--label-delay", delay)
    assert found == backtest(plant, "--json", "--label-delay", delay) | {"retries": 50}


def test_a_bad_row_is_counted_and_spoils_no_other(backtest, plant):
    bad = {"features": {"temp": "warm"}, "label": "ok"}
    assert backtest([*plant[:9], bad, *plant[9:]], *LATE) == backtest(plant, *LATE) | {
        "rejected": 1
    }


def test_rows_past_a_limit_leave_the_others_with_their_own_labels(backtest, plant):
    found = backtest(plant, "--json", config="[limits]\nstreams = 1")
    assert found["rejected"] == 300
    assert found["confusion"] == backtest(plant[::2], "--json")["confusion"]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "no usable readings"),
        ([{"features": {"x": 1}}], "--label"),
        ([{"features": {"x": 1}, "label": at / 7} for at in range(300)], "different labels"),
    ],
)
def test_a_file_that_cannot_be_scored_says_why(backtest, messages, cause):
    with pytest.raises(UserError, match=cause):
        backtest(messages)
