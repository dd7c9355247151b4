"""Print for an operator: tables, times, and what users wrote."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def plain(text: str) -> str:
    """One line that a terminal shows and does not obey: reasons can quote what a user wrote."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A line for each row, never wrapped or cut, so that ids can be copied and rows found with grep."""
    cells = [list(header), *([plain(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def moment(entry_id: str) -> str:
    """When an entry was added."""
    return f"{datetime.fromtimestamp(int(entry_id.partition('-')[0]) // 1000, UTC):%Y-%m-%d %H:%M:%S}Z"
