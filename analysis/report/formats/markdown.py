"""GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from analysis.report.document import Best, Remarks, Section, Table
from analysis.report.formats.text import printable

# An underscore between two letters or digits is plain text, and most settings' names have one.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def markdown(sections: Iterable[Section]) -> str:
    paragraphs = []
    for section in sections:
        paragraphs.append(f"## {section.title}")
        for part in section.parts:
            body = _table(part) if isinstance(part, Table) else _remarks(part)
            paragraphs += [f"### {_escaped(part.title)}", body, _escaped(" ".join(part.notes))]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _remarks(part: Remarks) -> str:
    return "\n".join(f"- {_escaped(str(remark))}" for remark in part.remarks)


def _table(table: Table) -> str:
    header = list(table.header)
    if table.spans:
        for column in range(table.labels, len(header)):
            span = table.spans[(column - table.labels) // table.span_width]
            header[column] = f"{span}: {header[column]}"
    return tabulate(
        [[_entry(entry) for entry in row] for row in table.rows],
        [_escaped(name) for name in header],
        tablefmt="pipe",
        colalign=["left"] * table.labels + ["right"] * (len(header) - table.labels),
        disable_numparse=True,
    )


def _entry(entry: str) -> str:
    text = _escaped(entry)
    return f"**{text}**" if isinstance(entry, Best) else text


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))
