"""The progress view on stderr: a live table in a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text


@dataclass
class Tally:
    """One study's line."""

    label: str
    done: int
    total: int
    best: float | None = None
    done_before: int = field(init=False)
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.done_before = self.done

    def cells(self) -> tuple[str, str, str]:
        """The count, the best validation score and the time left at the pace so far."""
        best = "-" if self.best is None else f"{self.best:.2f}"
        left = "-"
        if self.done >= self.total:
            left = "0:00:00"
        elif self.done > self.done_before:
            pace = (time.monotonic() - self.started) / (self.done - self.done_before)
            left = str(timedelta(seconds=round(pace * (self.total - self.done))))
        return f"{self.done}/{self.total}", best, left


class Progress:
    def __init__(self, tallies: list[Tally], unit: str) -> None:
        self._tallies, self._unit = tallies, unit
        done, total = sum(t.done for t in tallies), sum(t.total for t in tallies)
        self._all = Tally("all studies", done, total)
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not self._console.is_terminal:
            yield
            return
        with Live(self, console=self._console, refresh_per_second=2, redirect_stdout=False):
            yield

    def advance(self, tally: Tally, score: float | None, news: str) -> None:
        tally.done += 1
        self._all.done = sum(each.done for each in self._tallies)
        if score is not None and (tally.best is None or score > tally.best):
            tally.best = score
        if not self._console.is_terminal:
            count, best, left = tally.cells()
            line = f"{tally.label}: {count} {self._unit}, best validation {best}, {left} left"
            self._console.print(f"{line} ({news})", soft_wrap=True)

    def __rich__(self) -> Table:
        table = Table("study", self._unit, "best validation", "time left", box=None)
        for column in table.columns[1:]:
            column.justify, column.no_wrap = "right", True
        # The total comes first, as a terminal cuts off a long table.
        for tally in [self._all, *self._tallies] if len(self._tallies) > 1 else self._tallies:
            table.add_row(Text(tally.label), *tally.cells())
        return table
