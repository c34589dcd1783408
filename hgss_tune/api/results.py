"""What a summary returns."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from analysis.report.contents import Written


class Results:
    """What `Run.summarize` wrote. It prints as text, and shows as tables in a notebook."""

    def __init__(self, written: "Written") -> None:
        self._written = written
        self.path: Path = written.path
        """The report's folder."""
        self.scores: pd.DataFrame = written.sheets["results"].frame()
        """As `results.csv`."""
        self.comparisons: pd.DataFrame = written.sheets["comparisons"].frame()
        """As `comparisons.csv`."""
        self.controls: pd.DataFrame = written.sheets["controls"].frame()
        """As `controls.csv`."""
        self.pooled: pd.DataFrame = written.sheets["pooled"].frame()
        """As `pooled.csv`."""

    def show(self) -> None:
        """Print it, with bold text where the output is a terminal."""
        import typer

        typer.echo(self._written.terminal)

    def __repr__(self) -> str:
        from rich.text import Text

        return Text.from_ansi(self._written.terminal).plain

    def _repr_html_(self) -> str:
        return self._written.notebook
