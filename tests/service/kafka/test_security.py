"""TLS, SASL and ACLs, on a broker that demands them."""

import logging
import os
import subprocess
from itertools import islice

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from bayestream.service.errors import UserError
from bayestream.service.kafka import reader, sender
from bayestream.service.kafka.clients.port import BrokerError
from bayestream.service.settings import load_config
from tests.broker import Broker
from tests.broker.application import CLIENTS, Application, until
from tests.broker.oracle import assert_exact, readings

pytestmark = pytest.mark.broker

PASSWORD, KEY_PASSWORD, WRONG = "correct-horse-7", "battery-staple-8", "mistyped-secret-9"
DEFAULT = CLIENTS[0]
SECURITY = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def certify(name, *options):
        command = f"openssl req -x509 -newkey rsa:2048 -days 2 -subj /CN={name}".split()
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    issued = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"]
    certify("ca", "-nodes", "-addext", "keyUsage=keyCertSign")
    certify("stranger", "-nodes")
    certify("broker", "-nodes", *issued, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("worker", "-passout", f"pass:{KEY_PASSWORD}", *issued)
    both = (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    (folder / "broker.store").write_text(both)
    return folder


@pytest.fixture(scope="module")
def secured(keys):
    """The tests' own clients use the plain listener, whose anonymous user may do anything."""
    scram = f"{SECURITY}.scram.ScramLoginModule required;"
    plain = f'{SECURITY}.plain.PlainLoginModule required user_worker="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.store",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.bare.plain.sasl.jaas.config": plain,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "group.max.session.timeout.ms": 30_000,
        "transaction.max.timeout.ms": 30_000,
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "BARE": "SASL_PLAINTEXT"}
    with Broker(listeners=listeners, properties=properties) as broker:
        with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                user = UserScramCredentialUpsertion("worker", mechanism, PASSWORD)
                admin.alter_user_scram_credentials([user])
        yield broker


@pytest.fixture
def logins(secured, keys):
    tls = {"security_protocol": "SSL", "ssl_ca": str(keys / "ca.pem")}
    certificate = {"ssl_certificate": str(keys / "worker.pem"), "ssl_key": str(keys / "worker.key")}
    sasl = {"security_protocol": "SASL_SSL", "sasl_username": "worker"}
    at = {name: {"bootstrap_server": address} for name, address in secured.addresses.items()}
    return {
        "TLS": at["TLS"] | tls,
        "mutual TLS": at["MUTUAL"] | tls | certificate,
        "PLAIN": at["SASL"] | tls | sasl,
        "SCRAM-SHA-256": at["SASL"] | tls | sasl | {"sasl_mechanism": "SCRAM-SHA-256"},
        "SCRAM-SHA-512": at["SASL"] | tls | sasl | {"sasl_mechanism": "SCRAM-SHA-512"},
        "PLAIN without TLS": at["BARE"] | sasl | {"security_protocol": "SASL_PLAINTEXT"},
    }


@pytest.fixture
def app(secured, request, monkeypatch):
    monkeypatch.setenv("BAYESTREAM_KAFKA__SASL_PASSWORD", PASSWORD)
    monkeypatch.setenv("BAYESTREAM_KAFKA__SSL_KEY_PASSWORD", KEY_PASSWORD)
    client = request.getfixturevalue("client") if "client" in request.fixturenames else None
    with Application(secured, client=client or DEFAULT) as application:
        application.create("in")
        yield application


def allow(app, lacking=None):
    """Grants what the manual lists, and no more."""
    every = ("CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
    topics = {"in": ("READ",), "journal": (*every, "DELETE"), "state": every, "cursors": every}
    topics |= dict.fromkeys(("out", "rejected", "monitor"), ("CREATE", "WRITE", "DESCRIBE_CONFIGS"))
    needs = [("TOPIC", app.topic(role), each) for role in topics for each in topics[role]]
    needs += [("GROUP", app.name, "READ"), ("TRANSACTIONAL_ID", app.topic(""), "WRITE")]
    acls = [
        ACL(
            "User:worker",
            "*",
            ACLOperation[operation],
            ACLPermissionType.ALLOW,
            ResourcePattern(ResourceType[kind], name, ACLResourcePatternType.PREFIXED),
        )
        for kind, name, operation in needs
        if (name.removeprefix(app.name), operation) != lacking
    ]
    with app.admin() as admin:
        assert not admin.create_acls(acls)["failed"]


@pytest.mark.parametrize(
    "login", ["TLS", "mutual TLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN without TLS"]
)
@pytest.mark.usefixtures("client")
def test_a_worker_runs_with_the_documented_acls(app, logins, login, caplog):
    caplog.set_level(logging.DEBUG)
    allow(app)
    app.send(sent := readings(100))
    with app.working(**logins[login]):
        app.await_decisions(len(sent))
    assert_exact(app, sent)
    written = b"".join(
        it.value() or b"" for role in ("state", "monitor") for it in app.reread(role)
    )
    for secret in (PASSWORD, KEY_PASSWORD):
        assert secret not in caplog.text + repr(app.config)
        assert secret.encode() not in written


@pytest.mark.parametrize(
    ("lacking", "advice", "client"),
    [
        (("-in", "READ"), r"Read on the topic \S+-in", DEFAULT),
        (("-out", "CREATE"), r"Create on the topic \S+-out", DEFAULT),
        (("-out", "WRITE"), r"Write on the topic \S+-out", DEFAULT),
        (("-journal", "DELETE"), r"Delete on the topic \S+-journal", DEFAULT),
        (("-state", "DESCRIBE_CONFIGS"), r"DescribeConfigs on the topic \S+-state", DEFAULT),
        *((("", "READ"), "Read on the group", client) for client in CLIENTS),
        *((("-", "WRITE"), "Write on transactional ids with", client) for client in CLIENTS),
    ],
)
def test_a_missing_acl_is_named(app, logins, lacking, advice, client):
    allow(app, lacking)
    with pytest.raises(UserError, match=f"an ACL must allow {advice}"):
        app.run_until_refused(**logins["PLAIN without TLS"])


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_ends_the_worker_with_one_line_that_does_not_show_it(app, logins, login):
    worker = app.start(os.environ | {"BAYESTREAM_KAFKA__SASL_PASSWORD": WRONG}, **logins[login])
    assert until(worker.process.poll) == 1
    assert "BAYESTREAM_KAFKA__SASL_PASSWORD" in worker.log.splitlines()[-1]
    assert WRONG not in worker.log
    assert "Traceback" not in worker.log


def test_each_mistake_in_the_settings_says_what_to_do(app, logins, keys, monkeypatch):
    def refusal(login, *dropped, **changes):
        settings = {key: it for key, it in (logins[login] | changes).items() if key not in dropped}
        with pytest.raises(UserError) as raised:
            sender.send(load_config(app.write_config(**settings)), app.topic("in"), [])
        return str(raised.value), isinstance(raised.value, BrokerError)

    def advice(*arguments, **changes):
        text, worth_waiting = refusal(*arguments, **changes)
        assert not worth_waiting, text
        return text

    stranger = {
        "ssl_certificate": str(keys / "stranger.pem"),
        "ssl_key": str(keys / "stranger.key"),
    }
    by_name = logins["TLS"]["bootstrap_server"].replace("127.0.0.1", "localhost")
    assert "set kafka.ssl_ca" in advice("TLS", "ssl_ca")
    assert "holds no PEM certificate" in advice("TLS", ssl_ca=str(keys / "ca.key"))
    assert "certificate for another host" in advice("TLS", bootstrap_server=by_name)
    assert "kafka.sasl_mechanism" in advice("PLAIN without TLS", sasl_mechanism="SCRAM-SHA-256")
    assert "security_protocol" in advice("PLAIN without TLS", bootstrap_server=app.broker.address)
    assert "kafka.ssl_certificate" in refusal("mutual TLS", *stranger)[0]
    assert "kafka.ssl_certificate" in refusal("mutual TLS", **stranger)[0]
    assert "security_protocol" in refusal("TLS", "ssl_ca", "security_protocol")[0]
    assert "security_protocol" in refusal("TLS", bootstrap_server=app.broker.address)[0]
    assert "security_protocol" in refusal("PLAIN", "sasl_username", security_protocol="SSL")[0]
    monkeypatch.setenv("BAYESTREAM_KAFKA__SSL_KEY_PASSWORD", WRONG)
    assert "SSL_KEY_PASSWORD does not open it" in advice("mutual TLS")


@pytest.mark.usefixtures("client")
def test_readers_need_no_right_on_the_group(app, logins):
    allow(app, lacking=("", "READ"))
    app.send(readings(3))
    config = load_config(app.write_config(**logins["PLAIN without TLS"]))
    batches = islice(reader.follow(config, app.topic("in")), 15)  # long enough for a refusal
    assert sum(len(batch.records) for batch in batches) == 3


@pytest.mark.parametrize("timeout", ["session_timeout", "transaction_timeout"])
@pytest.mark.usefixtures("client")
def test_a_timeout_that_the_broker_does_not_allow_is_named(app, timeout):
    with pytest.raises(UserError, match=f"kafka.{timeout}"):
        app.run_until_refused(**{timeout: "40s"})
