"""Proving who we are, and saying what to do when the cluster does not accept it."""

import ssl
from typing import Literal

from pydantic import SecretStr

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import UserError

Resource = Literal["group", "transaction", "topic"]


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def tls_context(config: KafkaConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ssl_ca)
    except ssl.SSLError:
        raise UserError(f"kafka.ssl_ca: {config.ssl_ca} holds no PEM certificate") from None
    if config.ssl_certificate:
        password = reveal(config.ssl_key_password) or ""  # with None, OpenSSL would prompt
        try:
            context.load_cert_chain(config.ssl_certificate, config.ssl_key, password)
        except ssl.SSLError:
            raise UserError(
                f"kafka.ssl_key: {config.ssl_key} is not the PEM key of {config.ssl_certificate}, "
                "or BAYESTREAM_KAFKA__SSL_KEY_PASSWORD does not open it"
            ) from None
    return context


def refusal(config: KafkaConfig, failure: Exception) -> UserError | None:
    """The error for a failed connection, unless waiting might put it right."""
    cause = f"{type(failure).__name__}: {failure}"
    advice = {
        "UnsupportedSaslMechanism": (
            f"does not offer {config.sasl_mechanism}: set kafka.sasl_mechanism"
        ),
        "IllegalSaslState": "does not use SASL on this port: check kafka.security_protocol",
        "SaslAuthenticationFailed": (
            f"refused the {config.sasl_mechanism} login of {config.sasl_username}: "
            "check kafka.sasl_username and BAYESTREAM_KAFKA__SASL_PASSWORD"
        ),
        "mismatch, certificate": (
            "has a certificate for another host: use that name in kafka.bootstrap_server"
        ),
        "CERTIFICATE_VERIFY_FAILED": (
            "has a certificate that is expired or not trusted: set kafka.ssl_ca to its issuer's"
        ),
        "_ALERT_": "ended the TLS handshake: check kafka.ssl_certificate and kafka.ssl_key",
    }
    found = (text for sign, text in advice.items() if sign in cause)
    text = next(found, None)
    return UserError(f"Kafka at {config.bootstrap_server} {text}") if text else None


def denied(operations: str, resource: str) -> UserError:
    return UserError(f"Kafka denied access: an ACL must allow {operations} on {resource}")


def denied_for(config: KafkaConfig, kind: Resource) -> UserError:
    """For a denial in the middle of the work, of which clients report only the kind."""
    needs = {
        "group": ("Read", f"the group {config.application}"),
        "transaction": ("Write", f"transactional ids with the prefix {config.application}-"),
        "topic": ("Read and Write", f"the topics of the application {config.application}"),
    }
    return denied(*needs[kind])
