from itertools import cycle

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from bayestream.service.errors import UserError
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.topics import Topics

KEPT = {"retention.ms": "-1"}


def ensure(app):
    with Cluster(app.config.kafka) as cluster:
        return Topics.ensure(cluster)


def own_settings(app, role):
    with app.admin() as admin:
        found = admin.describe_configs([ConfigResource("TOPIC", app.topic(role))])
    return {key: it["value"] for key, it in found["topic"][app.topic(role)].items()}


def test_absent_topics_are_created(app):
    topics = ensure(app)
    assert [topic.width for topic in topics.store] == [2, 2, 2]
    assert own_settings(app, "journal")["retention.ms"] == "-1"
    assert own_settings(app, "state")["cleanup.policy"] == "compact"
    assert ensure(app) == topics


@pytest.mark.parametrize("role", ["state", "cursors"])
def test_a_replica_may_be_away_for_a_day_without_missing_the_end_of_a_transaction(app, role):
    ensure(app)
    with Cluster(app.config.kafka) as cluster:
        assert int(cluster.settings(app.topic(role))["delete.retention.ms"]) >= 24 * 3_600_000


def test_a_broker_that_has_not_heard_of_a_new_topic_is_asked_again(app, monkeypatch):
    def lagging(method, unknown):
        real, is_behind = getattr(KafkaAdminClient, method), cycle([True, True, False])

        def ask(admin, topics, *rest):
            return unknown(topics[0]) if next(is_behind) else real(admin, topics, *rest)

        monkeypatch.setattr(KafkaAdminClient, method, ask)

    lagging("describe_topics", lambda name: [{"name": name, "error_code": 3}])
    lagging("describe_configs", lambda resource: {"topic": {resource.name: {}}})
    assert [topic.width for topic in ensure(app).store] == [2, 2, 2]


def test_someone_elses_topics_are_used_as_they_are(app):
    app.create("journal", 2, KEPT)
    app.create("out", 3)
    before = own_settings(app, "journal")
    assert ensure(app).output.width == 3
    assert own_settings(app, "journal") == before


@pytest.mark.parametrize(
    ("role", "partitions", "settings", "advice"),
    [
        ("journal", 2, {}, "retention.ms=604800000: set it to -1"),
        ("journal", 2, KEPT | {"cleanup.policy": "compact"}, "set it to delete"),
        ("journal", 5, KEPT, "has 5 partitions and must have 2"),
        ("state", 2, {"cleanup.policy": "compact,delete"}, "set it to compact"),
        ("rejected", 1, {"max.message.bytes": "5000"}, "set it to 1000000 or more"),
    ],
)
def test_a_topic_that_could_lose_data_is_refused(app, role, partitions, settings, advice):
    app.create(role, partitions, settings)
    with pytest.raises(UserError, match=advice):
        ensure(app)
