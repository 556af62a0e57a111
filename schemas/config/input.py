"""How a plant's own messages and files map to readings and labels."""

from bayestream.schemas.config.base import Section


class InputConfig(Section):
    pass
