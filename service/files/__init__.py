"""Readings and labels from files and pipes, streamed in constant memory."""

from bayestream.service.files.block import UnreadableFile
from bayestream.service.files.reader import Input, read_events
from bayestream.service.files.rejections import Rejections

__all__ = ["Input", "Rejections", "UnreadableFile", "read_events"]
