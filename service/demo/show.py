"""The demo in the terminal: one live screen, or lines where there is no terminal."""

from collections import deque
from collections.abc import Iterator
from socket import socket
from time import monotonic

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from bayestream.schemas.dashboard import StreamDetail, StreamQuery
from bayestream.schemas.monitor import ClassSummary
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.dashboard.server import serving
from bayestream.service.dashboard.terminal import STYLES, name, plain, stream_table, table
from bayestream.service.demo.rig import Rig
from bayestream.service.demo.scene import MOMENTS_A_SECOND, Scene, paced
from bayestream.service.demo.story import Story
from bayestream.service.learner import warm_up

_MOMENTS_A_FRAME = 5
_SECONDS_BETWEEN_TABLES = 10  # without a terminal
_LINES_BESIDE_STORY = 20
_BAR_WIDTH = 21


def run(scene: Scene, listener: socket, seconds: float | None) -> None:
    console, fleet = Console(highlight=False), Fleet()
    with serving(fleet, listener) as url:
        console.print(f"Dashboard: {url}   (Ctrl-C ends the demo)")
        warm_up(scene.config.learner())
        frames = _play(scene, Rig(scene.config, fleet), seconds)
        (_draw if console.is_interactive else _print)(console, fleet, frames)


def _play(scene: Scene, rig: Rig, seconds: float | None) -> Iterator[list[Text]]:
    """Yields the story's new lines, a few times a second."""
    story, news = Story(rig.fleet), list[Text]()
    for tick, moment in enumerate(paced(scene, seconds)):
        rig.take(moment.records(), monotonic())
        if moment.news:
            news.append(plain(moment.news, "bold"))
        if tick % _MOMENTS_A_FRAME == 0:
            minutes, second = divmod(tick // MOMENTS_A_SECOND, 60)
            news += (Text("→ ") + line for line in story.news())
            yield [Text.assemble((f"{minutes}:{second:02} ", "dim"), line) for line in news]
            news = []


def _draw(console: Console, fleet: Fleet, frames: Iterator[list[Text]]) -> None:
    story = deque[Text](maxlen=max(3, console.height - _LINES_BESIDE_STORY))
    with Live(console=console, auto_refresh=False) as live:
        for news in frames:
            for line in news:
                line.truncate(console.width, overflow="ellipsis")
            story += news
            live.update(Group(_tables(fleet), *story), refresh=True)


def _print(console: Console, fleet: Fleet, frames: Iterator[list[Text]]) -> None:
    frames_between = _SECONDS_BETWEEN_TABLES * MOMENTS_A_SECOND // _MOMENTS_A_FRAME
    try:
        for frame, news in enumerate(frames):
            for line in news:
                console.print(line, soft_wrap=True)
            if frame % frames_between == frames_between // 4:
                console.print(_tables(fleet))
    finally:
        console.print(_tables(fleet))


def _tables(fleet: Fleet) -> Group:
    """The fleet, and the posteriors and last decision of its top row."""
    page = fleet.page(StreamQuery())
    detail = fleet.detail(page.rows[0].stream) if page.rows else None
    closer = (_posteriors(detail), _last_decision(detail)) if detail else ()
    return Group(Text(), stream_table(page, fleet.overview().time), Text(), *closer, Text())


def _posteriors(detail: StreamDetail) -> Table:
    rows = table([detail.summary.stream, "feature", "95% interval"], ["estimate", "n"])
    for each in detail.model.classes if detail.model else ():
        posterior = each.posterior
        for feature, parameter in list(posterior.parameters.items())[:2]:
            low, high = parameter.interval
            rows.add_row(
                name(posterior.label),
                name(feature),
                Text(_bar(each, feature), STYLES[posterior.convergence.status]),
                f"{parameter.mean:.3f} ± {(high - low) / 2:.3f}",
                f"{posterior.n:,}",
            )
    return rows


def _bar(summary: ClassSummary, feature: str) -> str:
    """The interval's width, against the widest that it has had since its fifth reading."""
    low, high = summary.posterior.parameters[feature].interval
    trace = summary.history.features[feature]
    marks = zip(summary.history.n, trace.low, trace.high, strict=True)
    widths = [(top or 0) - (bottom or 0) for n, bottom, top in marks if n >= 5]
    share = (high - low) / (max([high - low, *widths]) or 1)
    return ("━" * (1 + 2 * round(share * (_BAR_WIDTH // 2)))).center(_BAR_WIDTH, "·")


def _last_decision(detail: StreamDetail) -> Text:
    if not detail.decisions:
        return Text()
    decision = detail.decisions[-1]
    risks = ", ".join(f"{action} {risk:.2f}" for action, risk in decision.risks.items())
    return plain(f"last decision: {decision.action or 'none'} ({decision.reason}); risks: {risks}")
