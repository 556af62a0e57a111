"""Telegraf's JSON, a metric at a time or in batches."""

from typing import Any

from bayestream.schemas.telegraf import TelegrafMetric
from bayestream.service.intake.formats.base import Envelope, as_object
from bayestream.service.intake.formats.mapped import MappedJson


class Telegraf(MappedJson):
    """Fields are the features. `[input]` may name a field, a tag, `tags.NAME` or `name`."""

    def split(self, document: Any) -> list[Any]:
        batch = isinstance(document, dict) and isinstance(document.get("metrics"), list)
        return super().split(document["metrics"] if batch else document)

    def translate(self, part: Any, envelope: Envelope) -> dict[str, Any]:
        metric = TelegrafMetric.model_validate(as_object(part))
        config = self.config
        fields = {
            name: str(value) if isinstance(value, dict | list) else value
            for name, value in metric.fields.items()
        }
        series = dict(metric.tags)
        # Only tags that are named: OPC UA's `id` and a disk's `label` tell machines apart.
        for role in filter(None, (*config.stream, *config.time, config.id, config.label)):
            if (tag := role.removeprefix("tags.")) in series:
                fields.setdefault(role, series.pop(tag))
            elif role == "name":
                fields.setdefault(role, metric.name)
        if "label" in series:
            self.notices.say("the tag 'label' is not taken for the class (see [input] label)")
        if not config.stream:
            tags = (f"{tag}={value}" for tag, value in sorted(series.items()))
            fields["stream"] = ",".join([metric.name, *tags])
        fields["time"] = fields.get("time") if "time" in config.time else metric.timestamp
        return self.mapped(fields, envelope)
