"""Summaries, metrics and health."""

from bayestream.schemas.config.base import Section


class MonitorConfig(Section):
    pass
