"""A backtest from a file to the terminal, JSON or a page."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from bayestream.schemas.config import Config
from bayestream.service.backtest import report
from bayestream.service.backtest.replay import Backtest
from bayestream.service.backtest.sample import Sample
from bayestream.service.errors import UserError
from bayestream.service.files import Input, Rejections
from bayestream.service.learner import warm_up
from bayestream.service.settings import load_config

log = logging.getLogger(__name__)


class Page(NamedTuple):
    path: Path
    stream: str | None
    plane: Sequence[str]


def load_configs(paths: Sequence[Path], flags: Mapping[str, object]) -> dict[str, Config]:
    """By name. The file is read once, as the first says."""
    if not paths:
        return {"bayestream": load_config(input=flags)}
    configs = {str(path): load_config(path, input=flags) for path in paths}
    (first_name, first), *others = configs.items()
    for name, config in others:
        if config.input != first.input and config.input != load_config(input=flags).input:
            raise UserError(
                f"{name}: its [input] differs from that of {first_name}, and all must meet the "
                "same rows; to compare features, set `features` under [model]"
            )
        if config.loss != first.loss:
            log.warning("%s has a loss table of its own, so its mean loss is not comparable", name)
    return configs


def backtest(
    path: Path,
    configs: Mapping[str, Config],
    delay: int,
    as_json: bool,
    baselines: bool,
    page: Page | None,
) -> None:
    first = next(iter(configs.values()))
    file = Input(path, first)
    if page is not None:
        _check_destination(page.path, path)
    learners = {name: config.learner() for name, config in configs.items()}
    for config in learners.values():
        warm_up(config)
    test = Backtest(learners, delay, baselines)
    shown = page and page.stream and first.model_name(page.stream)
    sample = Sample(test.trials[0].learner.models, shown or None)

    with _progress(file, test) as advance:
        for readings, cases in test.run(map(file.read, file.blocks()), Rejections().report):
            if page is not None:
                sample.add(readings, cases)
            advance()

    if as_json:
        print(orjson.dumps(test.summary()).decode())
    else:
        from bayestream.service.backtest import terminal

        terminal.show(test.summary())
    if page is not None:
        text = report.render(f"Backtest of {Path(file.source.name).name}", test, sample, page.plane)
        page.path.write_text(text, "utf-8")
        log.info("wrote %s", page.path)


def _check_destination(page: Path, source: Path) -> None:
    if not page.parent.is_dir():
        raise UserError(f"--report: there is no folder {page.parent}")
    if page.suffix.lower() not in (".html", ".htm") or page.resolve() == source.resolve():
        raise UserError(f"--report: give the name of an .html file to write, not {page}")


@contextmanager
def _progress(file: Input, test: Backtest) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = "backtest", BarColumn(), "{task.completed:,} rows", TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)

        def advance() -> None:
            # The file is read ahead of the deciding, so its share read only tells its length.
            total = test.truth.count / file.progress if file.progress else None
            progress.update(task, completed=test.trials[0].scorecard.rows, total=total)

        yield advance
