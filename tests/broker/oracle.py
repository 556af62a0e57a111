"""Readings to send, and the check that a run on Kafka equals one clean pass over them."""

import math
from collections import Counter, defaultdict
from itertools import islice

import numpy as np
import orjson

from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source
from bayestream.service.kafka import stored
from bayestream.service.learner import Learner

START = 1_700_000_000_000  # ms
BATCH = 10_000


def readings(count, streams=("a", "b", "c", "d"), start=0, ids=False, features=3):
    """Labelled readings, told apart by their time. Without ids, none can pass for a retry."""
    random = np.random.default_rng(start)
    faults = random.random(count) < 0.3
    values = (random.normal(size=(count, features)) + 2 * faults[:, None]).round(4).tolist()
    names = [f"x{column}" for column in range(features)]
    times = np.datetime_as_string(np.arange(start, start + count) + np.datetime64(START, "ms"))
    return [
        {
            "stream": streams[row % len(streams)],
            **({"id": f"r{start + row}"} if ids else {}),
            "time": f"{times[row]}Z",
            "features": dict(zip(names, values[row], strict=True)),
            "label": "fault" if faults[row] else "ok",
        }
        for row in range(count)
    ]


def by_stream(message):
    return message["stream"]


def assert_exact(application, sent):
    """Each reading has one decision, and all output is that of a clean run in the order decided.

    A late label is taken to follow the reading of its stream that was sent before it.
    """
    application.read_to_end()
    decisions, posteriors = [], {}
    for record in application.records():
        if (message := orjson.loads(value := record.value()))["type"] == "decision":
            decisions.append((_moment(message), value))
        else:
            posteriors[message["stream"], message["class"]] = message

    turns = _with_their_followers(sent)
    times = Counter(moment for moment, _ in decisions)
    repeated, missing = sum(times.values()) - len(times), len(turns.keys() - times.keys())
    assert (repeated, missing) == (0, 0), f"{repeated} decisions repeated, {missing} missing"

    ordered = (message for moment, _ in decisions for message in turns[moment])
    clean = Learner(application.config.learner())
    expected = _decide(clean, application.config, ordered)
    for (_, actual), line in zip(decisions, expected, strict=True):
        assert actual == line or same(*map(orjson.loads, (actual, line))), f"{actual} is not {line}"

    final = _posteriors([clean])
    assert same(_posteriors(stored.read_learners(application.config)), final)
    # The rest of a published posterior can depend on what other classes had learned by then.
    assert same(_own_parts(dict(sorted(posteriors.items()))), _own_parts(final))


def _posteriors(learners):
    messages = (
        orjson.loads(
            orjson.dumps(models.posterior(model, label), option=orjson.OPT_SERIALIZE_NUMPY)
        )
        for models in (learner.models for learner in learners)
        for model in models.names.values()
        for label in models.modelled(model)
    )
    return dict(sorted(((it["stream"], it["class"]), it) for it in messages))


def _own_parts(posteriors):
    return {
        key: [posterior["n"], *(parameter["ml"] for parameter in posterior["parameters"].values())]
        for key, posterior in posteriors.items()
    }


def same(actual, expected):
    if isinstance(expected, dict) and isinstance(actual, dict):
        return list(actual) == list(expected) and same([*actual.values()], [*expected.values()])
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(same, actual, expected))
    if isinstance(expected, float) and isinstance(actual, float):
        return math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-9)
    return actual == expected


def _moment(message):
    return np.datetime64(message["time"].removesuffix("Z"), "us").item()


def _with_their_followers(sent):
    turns, latest = {}, defaultdict(list)
    for message in sent:
        if "features" in message:
            turns[_moment(message)] = latest[message["stream"]] = []
        latest[message["stream"]].append(message)
    return turns


def _decide(learner, config, messages):
    intake = Intake(config)
    while values := [orjson.dumps(message) for message in islice(messages, BATCH)]:
        records = Records(values, [None] * len(values), range(len(values)), [START] * len(values))
        events, _ = intake.take(Source("clean"), records, START * 1000)
        yield from learner.apply(events).decisions.lines()
