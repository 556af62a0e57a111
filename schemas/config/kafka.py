"""The cluster and its topics."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    ByteSize,
    Field,
    FilePath,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from bayestream.schemas.config.base import Duration, Section

TopicName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]
Timeout = Annotated[Duration, Field(ge=timedelta(seconds=1), le=timedelta(minutes=1))]

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(\d{1,5})")


class KafkaConfig(Section):
    bootstrap_server: str | None = None
    """HOST:PORT, or several with commas between them."""
    application: TopicName = "bayestream"
    """The consumer group, and the prefix of the internal topics."""
    input: TopicName | Annotated[list[TopicName], Field(min_length=1)] = "observations"
    """The topic or topics of readings and labels."""
    output: TopicName = "results"
    """The topic of decisions and posteriors."""
    dead_letters: TopicName = "rejected"
    """The topic of messages that could not be used."""
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"
    """The client library. confluent-kafka comes with the extra `fast`."""
    shards: int = Field(8, ge=1, le=1024)
    """The journal's partitions, and so the most workers that can learn. Fixed at first start."""

    checkpoint_interval: Duration = timedelta(minutes=1)
    """The longest time that a shard's changes go without a checkpoint."""
    checkpoint_bytes: ByteSize = ByteSize(16 * 2**20)
    """The amount of a shard's journal that calls for a checkpoint, and so bounds recovery."""
    session_timeout: Timeout = timedelta(seconds=6)
    """How long a worker may be silent before the others take its shards. Brokers allow no less
    than 6 s, unless their group.min.session.timeout.ms is lowered."""
    transaction_timeout: Timeout = timedelta(seconds=5)
    """How long a dead worker's open transaction may hold up readers."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """The listener's protocol, as Kafka names it. SSL is TLS."""
    ssl_ca: FilePath | None = None
    """The PEM certificates that the brokers' must come from. Left out, the system's."""
    ssl_certificate: FilePath | None = None
    """Our PEM certificate, for mutual TLS."""
    ssl_key: FilePath | None = None
    """The PEM private key of that certificate."""
    ssl_key_password: SecretStr | None = None
    """The key's password. Give it as BAYESTREAM_KAFKA__SSL_KEY_PASSWORD."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How the password is proved."""
    sasl_username: str | None = None
    """The user to log in as."""
    sasl_password: SecretStr | None = None
    """The user's password. Give it as BAYESTREAM_KAFKA__SASL_PASSWORD."""

    @property
    def inputs(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else list(dict.fromkeys(self.input))

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @field_validator("bootstrap_server")
    @classmethod
    def _read_addresses(cls, text: str | None) -> str | None:
        if text is None:
            return None
        addresses = [address.strip() for address in text.split(",")]
        if not all((at := _ADDRESS.fullmatch(each)) and int(at[2]) < 2**16 for each in addresses):
            raise ValueError("must be HOST:PORT, or several with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_no_loop(self) -> Self:
        if looped := {self.output, self.dead_letters}.intersection(self.inputs):
            raise ValueError(f"the topic {looped.pop()} cannot be both read and written")
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if (self.ssl_ca or self.ssl_certificate) and not self.uses_tls:
            raise ValueError('the ssl_ keys need security_protocol = "SSL" or "SASL_SSL"')
        if bool(self.ssl_certificate) != bool(self.ssl_key):
            raise ValueError("ssl_certificate and ssl_key go together")
        if self.sasl_username and not self.uses_sasl:
            raise ValueError('sasl_username needs security_protocol "SASL_SSL" or "SASL_PLAINTEXT"')
        if self.uses_sasl and not (self.sasl_username and self.sasl_password):
            raise ValueError("SASL needs sasl_username and BAYESTREAM_KAFKA__SASL_PASSWORD")
        return self
