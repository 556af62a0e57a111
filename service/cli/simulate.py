"""bayestream simulate"""

from bayestream.service.cli.demo import Seconds
from bayestream.service.cli.options import BootstrapServer, ConfigArgument
from bayestream.service.cli.stopping import until_stopped


def simulate(
    config: ConfigArgument = None, bootstrap_server: BootstrapServer = None, seconds: Seconds = None
) -> None:
    """Publish the readings and labels of the demo's simulated plant."""
    with until_stopped():
        from bayestream.service.demo import plant
        from bayestream.service.demo.scene import live_records
        from bayestream.service.kafka import sender
        from bayestream.service.settings import load_config

        settings = load_config(config, kafka={"bootstrap_server": bootstrap_server})
        topic = settings.kafka.input
        first_topic = topic if isinstance(topic, str) else topic[0]
        sender.send(settings, first_topic, live_records(plant.scene(), seconds))
