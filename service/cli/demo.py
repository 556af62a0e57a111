"""bayestream demo"""

from typing import Annotated

import typer

from bayestream.service.cli.dashboard import DEFAULT_PORT
from bayestream.service.cli.stopping import until_stopped

Seconds = Annotated[
    float | None, typer.Option(min=0, help="End after this long. Left out, run until Ctrl-C.")
]


def demo(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help=f"The dashboard's. Left out, the first free from {DEFAULT_PORT}."
        ),
    ] = None,
    seconds: Seconds = None,
    shuttle: Annotated[
        bool, typer.Option("--shuttle", help="Replay river's Shuttle data, which are real.")
    ] = False,
) -> None:
    """Watch a simulated plant being learned, here and in a dashboard. Needs no Kafka."""
    with until_stopped():
        from bayestream.service.demo import plant, show
        from bayestream.service.demo import shuttle as shuttle_data
        from bayestream.service.listening import listen

        listener = listen("127.0.0.1", DEFAULT_PORT if port is None else port, or_next=port is None)
        show.run(shuttle_data.scene() if shuttle else plant.scene(), listener, seconds)
