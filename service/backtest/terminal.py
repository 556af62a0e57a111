"""A backtest's tables in a terminal."""

from rich import box, table
from rich.console import Console

from bayestream.service.backtest.tables import Summary, headline, tables
from bayestream.service.dashboard.terminal import plain


def show(summary: Summary) -> None:
    # Lines run on past a narrow terminal's edge, where Rich would cut the figures short.
    console = Console(width=1_000_000)
    console.print(plain(headline(summary)))
    for title, header, rows, best in tables(summary):
        drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, name in enumerate(header):
            drawn.add_column(plain(name), justify="right" if column else "left")
        for row, cells in enumerate(rows):
            styles = ["bold green" * ((row, column) in best) for column in range(len(cells))]
            drawn.add_row(*map(plain, cells, styles))
        console.print("", plain(title, "bold"), drawn, sep="\n")
