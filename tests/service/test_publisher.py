import orjson

from bayestream.service.publisher import MAX_PACK_BYTES, POSTERIORS_PER_SECOND
from tests.support import Driver, events


def lesson(x=1.0, **rest):
    return {"features": {"x": x}, "label": "ok", **rest}


def counts(records):
    return [m["n"] for m in map(orjson.loads, records[1]) if m["type"] == "posterior"]


def published(driver, now, *messages):
    report = driver.learner.apply(events(*messages))
    return counts(driver.publisher.records(report)) + counts(driver.publisher.due(now))


def test_a_slow_stream_publishes_each_update_once():
    driver = Driver()
    assert [published(driver, at, lesson(at)) for at in range(30)] == [[n] for n in range(1, 31)]


def test_a_busy_stream_is_thinned_and_its_last_update_follows():
    driver = Driver(convergence={"warm_up": 10_000})
    seen = [n for at in range(100) for n in published(driver, at / 100, lesson(at))]
    assert seen == [1, 26, 51, 76]
    assert published(driver, 2.0) == [100]
    assert published(driver, 9.0) == []


def test_every_posterior_follows_its_decision():
    driver = Driver(output={"posteriors": "every"})
    driver.send(lesson(1.0), {"features": {"x": 1.0}}, lesson(2.0))
    assert [m.get("n", "decision") for m in driver.output] == ["decision", 1, *["decision"] * 2, 2]


def test_many_streams_share_a_budget_and_none_is_left_out():
    driver, streams = Driver(), [f"s{at}" for at in range(2 * POSTERIORS_PER_SECOND)]
    assert len(published(driver, 1.0, [lesson(stream=s) for s in streams])) == len(streams) // 2
    assert len(published(driver, 2.0)) == len(streams) // 2


def test_wide_posteriors_take_turns_by_their_size():
    driver, wide = Driver(), {f"x{at}": at / 7 for at in range(128)}
    lessons = [
        {"stream": f"s{stream}", "features": {name: x * at for name, x in wide.items()}, "label": 0}
        for stream in range(20)
        for at in (1, 2, 4)
    ]
    turns = [len(published(driver, 1.0, lessons))]
    turns += [len(published(driver, now)) for now in range(2, 22)]
    assert 0 < max(turns) < 10
    assert sum(turns) == 20


def test_replay_marks_posteriors_unpublished():
    driver = Driver()
    driver.publisher.note(driver.learner.apply(events(lesson(), lesson())))
    assert counts(driver.publisher.flush()) == [2]


def test_packs_hold_one_stream_in_order_and_fit_a_record():
    driver = Driver(output={"pack": 10_000})
    readings = [{"stream": "ab"[at % 2], "id": str(at), "features": {}} for at in range(12_000)]
    keys, values = driver.publisher.records(driver.learner.apply(events(readings)))
    assert max(map(len, values)) <= MAX_PACK_BYTES
    packs = [orjson.loads(value) for key, value in zip(keys, values, strict=True) if key == "b"]
    assert [int(m["id"]) for pack in packs for m in pack] == list(range(1, 12_000, 2))
