"""Readings and labels from files and pipes, streamed in constant memory."""

from bayestream.service.files.reader import Input, read_events

__all__ = ["Input", "read_events"]
