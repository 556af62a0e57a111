from rich.console import Console

from bayestream.schemas.dashboard import StreamQuery
from bayestream.service.dashboard.terminal import fleet_view
from tests.service.monitor.support import Watched, readings, two_classes


def view(watched, limit=50):
    watched.settle()
    console = Console(width=80, force_terminal=True, color_system=None)
    with console.capture() as captured:
        page = watched.fleet.page(StreamQuery(limit=limit))
        console.print(fleet_view(watched.fleet.overview(), page))
    return captured.get()


def test_the_worst_streams_are_shown_and_the_rest_counted():
    watched = Watched()
    watched.send(*two_classes("calm"), *two_classes("failing"), *readings("failing", 20, None, 8))

    lines = view(watched, limit=1).splitlines()

    assert lines[1].strip() == "1 alarming · 2 converged"
    assert lines[-2].split()[:4] == ["failing", "converged", "stop", "600"]
    assert lines[-1].strip() == "and 1 more"


def test_names_from_outside_stay_text():
    watched = Watched(loss={})
    watched.send(
        *readings("[/red]\x1b[2J\x9b", 30, "a"), *readings("[/red]\x1b[2J\x9b", 30, "b", 9)
    )

    shown = view(watched)

    assert r"[/red]\x1b[2J\x9b" in shown
    assert not {"\x1b", "\x9b"} & set(shown)
