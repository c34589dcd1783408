"""Plain text for stdout. A line that cannot be wrapped at a space runs on: nothing is cut."""

import textwrap
from collections.abc import Iterable
from itertools import islice

import typer
from tabulate import tabulate

from analysis.report.document import Best, Remarks, Section, Table
from analysis.report.formats.text import printable

WIDTH = 80
_GAP, _LEAST_ROOM = 2, 14


def terminal(sections: Iterable[Section]) -> str:
    """With a terminal's codes for bold text."""
    paragraphs = []
    for section in sections:
        paragraphs.append(typer.style(section.title, bold=True) + "\n" + "=" * len(section.title))
        for part in section.parts:
            lines = _table(part) if isinstance(part, Table) else _remarks(part)
            title = typer.style(_wrapped(part.title), bold=True)
            paragraphs.append("\n".join([title, *lines, *map(_wrapped, part.notes)]))
    return "\n\n".join(paragraphs) + "\n"


def _remarks(part: Remarks) -> list[str]:
    return [_wrapped(f"- {remark}", indent="  ") for remark in part.remarks]


def _table(table: Table) -> list[str]:
    rows = [[printable(entry) for entry in row] for row in table.rows]
    name = table.labels - 1  # the last column of names gives way
    if _room(table, rows) < _LEAST_ROOM:
        rows = [row[: name + 1] + [e.replace(" ± ", "±") for e in row[name + 1 :]] for row in rows]
    room = max(_room(table, rows), _LEAST_ROOM)
    for row, entries in zip(rows, table.rows, strict=True):
        row[name] = _wrapped(row[name], room)
        for column, entry in enumerate(entries):
            if isinstance(entry, Best):
                row[column] = typer.style(row[column], bold=True)
    align = ["left"] * table.labels + ["right"] * (len(table.header) - table.labels)
    grid = tabulate([table.header, *rows], tablefmt="plain", colalign=align, disable_numparse=True)
    header, *lines = grid.splitlines()
    rule = "-" * len(header)
    heights = (row[name].count("\n") + 1 for row in rows)
    body, ruled = iter(lines), [header, rule]
    for block in filter(None, table.blocks):
        ruled += [*islice(body, sum(islice(heights, len(block)))), rule]
    return ruled


def _room(table: Table, rows: list[list[str]]) -> int:
    widths = [max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    return WIDTH - sum(widths) + widths[table.labels - 1] - _GAP * (len(widths) - 1)


def _wrapped(text: str, width: int = WIDTH, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
