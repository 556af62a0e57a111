import pytest

from bayestream.service.intake import Records
from bayestream.service.kafka import inbox as module
from bayestream.service.kafka.clients.port import Partition
from bayestream.service.kafka.inbox import Inbox

DENSE, SPARSE = Partition("readings", 0), Partition("labels", 0)
NOW = 10**6


@pytest.fixture
def inbox():
    return Inbox({DENSE: 0, SPARSE: 0})


def fetch(inbox, partition, start, times, size=0):
    offsets = list(range(start, start + len(times)))
    records = Records([bytes(size)] * len(times), [None] * len(times), offsets, times)
    inbox.add({partition: records}, {partition: offsets[-1] + 1}, NOW)


def take(inbox, may_reach=lambda _: True):
    return {partition: records.timestamps for partition, records in inbox.take(may_reach).items()}


def test_nothing_overtakes_a_partition_that_has_more_to_come(inbox):
    inbox.expect({DENSE: 6, SPARSE: 3})
    fetch(inbox, SPARSE, 0, [20, 50, 90])
    assert take(inbox) == {}
    fetch(inbox, DENSE, 0, [10, 20, 30])
    assert take(inbox) == {DENSE: [10, 20, 30], SPARSE: [20]}
    assert inbox.offsets() == {DENSE: 3, SPARSE: 1}
    fetch(inbox, DENSE, 3, [40, 50, 60])
    assert take(inbox) == {DENSE: [40, 50, 60], SPARSE: [50, 90]}
    assert inbox.is_empty


def test_an_empty_partition_holds_nothing_up(inbox):
    inbox.expect({DENSE: 2, SPARSE: 0})
    fetch(inbox, DENSE, 0, [10, 20])
    assert take(inbox) == {DENSE: [10, 20]}


def test_a_partition_keeps_its_order_when_its_times_go_back(inbox):
    inbox.expect({DENSE: 9, SPARSE: 3})
    fetch(inbox, DENSE, 0, [25])
    fetch(inbox, SPARSE, 0, [10, 30, -1])
    assert take(inbox) == {DENSE: [25], SPARSE: [10]}


def test_a_record_from_the_future_waits_only_for_the_present(inbox):
    inbox.expect({DENSE: 9, SPARSE: 1})
    fetch(inbox, SPARSE, 0, [NOW * 1000])
    fetch(inbox, DENSE, 0, [NOW])
    assert SPARSE in take(inbox)


def test_a_round_is_bounded_in_bytes_even_when_all_times_are_equal(inbox):
    fetch(inbox, DENSE, 0, [5] * 100, size=module.ROUND_BYTES // 10)
    assert inbox.full() == {DENSE}
    assert len(take(inbox)[DENSE]) == 10


def test_the_earliest_record_goes_alone_if_only_it_may(inbox):
    fetch(inbox, DENSE, 0, [10, 20, 30])
    assert take(inbox, lambda time: time < 10) == {}
    assert take(inbox, lambda time: time <= 10) == {DENSE: [10]}
