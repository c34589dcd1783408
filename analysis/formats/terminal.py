"""Plain text for stdout. A line that cannot be wrapped at a space runs on: nothing is cut."""

import textwrap
from collections.abc import Iterable
from itertools import islice

import typer
from tabulate import tabulate

from analysis.formats.text import printable
from analysis.table import Best, Remarks, Section, Table

WIDTH = 80
_GAP = 2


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
    widths = [max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    # The last column of names gives way.
    name = table.labels - 1
    room = max(WIDTH - sum(widths) + widths[name] - _GAP * (len(widths) - 1), 14)
    for row, entries in zip(rows, table.rows, strict=True):
        row[name] = _wrapped(row[name], room)
        for column, entry in enumerate(entries):
            if isinstance(entry, Best):
                row[column] = typer.style(row[column], bold=True)
    align = ["left"] * table.labels + ["right"] * (len(widths) - table.labels)
    grid = tabulate([table.header, *rows], tablefmt="plain", colalign=align, disable_numparse=True)
    header, *lines = grid.splitlines()
    rule = "-" * len(header)
    heights = (row[name].count("\n") + 1 for row in rows)
    body, ruled = iter(lines), [header, rule]
    for block in filter(None, table.blocks):
        ruled += [*islice(body, sum(islice(heights, len(block)))), rule]
    return ruled


def _wrapped(text: str, width: int = WIDTH, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
