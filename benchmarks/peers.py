"""What one would build without bayestream. Run as: peers NAME ADDRESS INPUT OUTPUT."""

import pickle
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from river.naive_bayes import GaussianNB
from river.tree import HoeffdingTreeClassifier

BATCH = 20_000
FETCH_WAIT_MS = 50


def decide_and_learn(model: Any, reading: dict[str, Any]) -> dict[str, Any]:
    probabilities = model.predict_proba_one(reading["features"])
    model.learn_one(reading["features"], reading["label"])
    return {
        "type": "decision",
        "stream": reading["stream"],
        "id": reading["id"],
        "action": max(probabilities, key=probabilities.get, default=None),
        "probabilities": probabilities,
    }


def quix(learner: Callable[[], Any], stored: bool, address: str, source: str, sink: str) -> None:
    """Quix Streams, exactly once. Only a model in its state store survives a crash."""
    from quixstreams import Application
    from quixstreams.state.rocksdb import RocksDBOptions

    models: dict[str, Any] = defaultdict(learner)

    def in_memory(reading: dict[str, Any]) -> dict[str, Any]:
        return decide_and_learn(models[reading["stream"]], reading)

    def in_store(reading: dict[str, Any], state: Any) -> dict[str, Any]:
        model = state.get("model") or learner()
        decision = decide_and_learn(model, reading)
        state.set("model", model)
        return decision

    with TemporaryDirectory() as folder:
        app = Application(
            address,
            consumer_group=sink,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            commit_interval=0.25,
            consumer_poll_timeout=0.05,
            consumer_extra_config={
                "fetch.queue.backoff.ms": 10,
                "fetch.wait.max.ms": FETCH_WAIT_MS,
            },
            state_dir=folder,
            rocksdb_options=RocksDBOptions(dumps=pickle.dumps, loads=pickle.loads),
            loglevel="ERROR",
        )
        frame = app.dataframe(app.topic(source))
        frame = frame.apply(in_store, stateful=True) if stored else frame.apply(in_memory)
        frame.to_topic(app.topic(sink))
        app.run()


def bare_loop(address: str, source: str, sink: str) -> None:
    """confluent-kafka and the tree, with no transactions, validation or saved model."""
    from confluent_kafka import Producer

    models: dict[str, Any] = defaultdict(HoeffdingTreeClassifier)
    consumer = _confluent_consumer(address, source, sink)
    producer = Producer({"bootstrap.servers": address, "queue.buffering.max.messages": 0})
    while True:
        for record in consumer.consume(1000, 0.02):
            value = orjson.loads(record.value())
            if isinstance(value, list):
                answer: Any = [decide_and_learn(models[one["stream"]], one) for one in value]
            else:
                answer = decide_and_learn(models[value["stream"]], value)
            producer.produce(sink, orjson.dumps(answer), record.key())
        producer.poll(0)


def copy_with_confluent(address: str, source: str, sink: str) -> None:
    """The limit: records copied in transactions."""
    from confluent_kafka import Producer

    consumer = _confluent_consumer(address, source, sink)
    settings = {"bootstrap.servers": address, "transactional.id": sink, "retry.backoff.ms": 5}
    producer = Producer(settings)
    producer.init_transactions()
    while True:
        if batch := consumer.consume(1, 1):  # a call for many would wait for them all
            batch += consumer.consume(BATCH, 0)
            producer.begin_transaction()
            for record in batch:
                producer.produce(sink, record.value(), record.key())
            positions = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


def copy_with_kafka_python(address: str, source: str, sink: str) -> None:
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata

    consumer = KafkaConsumer(
        source,
        bootstrap_servers=address,
        group_id=sink,
        enable_auto_commit=False,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        max_poll_records=BATCH,
        fetch_max_wait_ms=FETCH_WAIT_MS,
    )
    producer = KafkaProducer(
        bootstrap_servers=address,
        transactional_id=sink,
        batch_size=2**18,
        linger_ms=50,
        retry_backoff_ms=5,
    )
    producer.init_transactions()
    while True:
        if batches := consumer.poll(10_000):  # a join that outlasts a poll is thrown away
            producer.begin_transaction()
            for records in batches.values():
                for record in records:
                    producer.send(sink, record.value, record.key, partition=record.partition)
            producer.flush()
            ends = {
                at: OffsetAndMetadata(own[-1].offset + 1, "", -1) for at, own in batches.items()
            }
            producer.send_offsets_to_transaction(ends, consumer.group_metadata())
            producer.commit_transaction()


def _confluent_consumer(address: str, source: str, group: str) -> Any:
    from confluent_kafka import Consumer

    consumer = Consumer(
        {
            "bootstrap.servers": address,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": FETCH_WAIT_MS,
        }
    )
    consumer.subscribe([source])
    return consumer


PEERS: dict[str, Callable[[str, str, str], None]] = {
    "quix-tree-stored": partial(quix, HoeffdingTreeClassifier, True),
    "quix-tree": partial(quix, HoeffdingTreeClassifier, False),
    "quix-gaussian-nb": partial(quix, GaussianNB, False),
    "bare-tree": bare_loop,
    "copy-confluent-kafka": copy_with_confluent,
    "copy-kafka-python": copy_with_kafka_python,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
