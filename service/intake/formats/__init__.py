"""The shapes of JSON that plants send. Each is translated into our own."""

from bayestream.schemas.config.input import Format
from bayestream.service.intake.formats.base import MessageFormat
from bayestream.service.intake.formats.mapped import MappedJson
from bayestream.service.intake.formats.senml import Senml
from bayestream.service.intake.formats.telegraf import Telegraf

FORMATS: dict[Format, type[MessageFormat]] = {
    "bayestream": MessageFormat,
    "json": MappedJson,
    "telegraf": Telegraf,
    "senml": Senml,
}
