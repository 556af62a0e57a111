"""The way in: bytes are decoded, validated and mapped to events, or set aside."""

from bayestream.service.intake.decoder import Records
from bayestream.service.intake.intake import Intake

__all__ = ["Intake", "Records"]
