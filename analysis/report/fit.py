"""What `fit` has found, for the terminal, a page and a notebook."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysis.report.document import Bar, Plot, Remark, Remarks, Section, Table, sections
from analysis.report.formats import page, terminal
from analysis.report.formats.text import ABSENT, counted
from hgss_tune.errors import duration
from hgss_tune.grouping import grouped
from hgss_tune.models.findings import ALONE, Estimate, Findings
from hgss_tune.models.record import ModelRecord
from hgss_tune.tasks.metrics import metric_named

_TERMINAL_ROWS = 8


@dataclass(frozen=True)
class FitReport:
    findings: Findings
    model: ModelRecord

    def terminal(self) -> str:
        return terminal.terminal(self._sections(_TERMINAL_ROWS))

    def page(self) -> str:
        return page.page(f"A model of {self.model.home.name}", self._sections(None), [], [])

    def notebook(self) -> str:
        return page.notebook(self._sections(_TERMINAL_ROWS))

    def _sections(self, most: int | None) -> list[Section]:
        """`most` limits the rows of a long table, and the rare classes to one."""
        return sections(
            {
                "What to expect": [
                    Remarks(f"Scores are {self.findings.metric}", [*self._scores()])
                ],
                "The model": [self._leaderboard(most), self._importance(most)],
                "Predictions": [self._calibration(), *[*self._thresholds()][: most and 1]],
            }
        )

    def _number(self, score: float | None, sign: str = "") -> str:
        return ABSENT if score is None else f"{score:{sign}.{self.findings.decimals}f}"

    def _interval(self, own: Estimate, sign: str = "") -> str:
        return f"95% interval: {self._number(own.low, sign)} to {self._number(own.high, sign)}"

    def _scores(self) -> Iterator[Remark]:
        found = self.findings
        for text in found.warnings:
            yield Remark("The data", "warning", text.removeprefix("Warning: "))
        if own := found.expected:
            left = f", for the {found.unknown:,} node(s) left to predict" * (found.unknown > 0)
            text = (
                f"{self._interval(own)}{left}. It comes from {own.nodes:,} held-out labels"
                f"{' of later nodes' * found.in_future}, which chose nothing. Always answering "
                f"{self.model.target.constant_answer} scores {self._number(found.constant)}."
            )
            yield Remark("Expected score", self._number(own.value), text)
        else:
            yield Remark("Expected score", "not known", "Too few labels were held out to tell.")
        if found.test is not None:
            text = (
                f"The {found.unknown:,} test labels were opened once, after the model was made. "
                "It has not learned from them."
            )
            yield Remark("Test score", self._number(found.test), text)
        if (scaling := self.model.calibration) and max(scaling.favours, default=1) > 1:
            text = (
                f"To serve {found.metric}, a rare class is predicted at a lower probability than "
                "a common one. The probabilities themselves are not changed."
            )
            yield Remark("The predicted class", "favours rare ones", text)
        if gain := found.graph_gain:
            least, most = sorted((found.sign * gain.low, found.sign * gain.high))
            verdict = "helped" if least > 0 else "harmed" if most < 0 else "no clear gain"
            alone = self._number(found.columns_alone)
            ran = sorted({own.backbone for own in found.leaderboard if own.reads == ALONE})
            without = (
                f"On the columns alone, the score of {' and '.join(ran)} is {alone}"
                if ran
                else f"No column varies, and a constant answer scores {alone}"
            )
            text = (
                f"{without}. The graph changes that by {self._number(gain.value, '+')} "
                f"({self._interval(gain, '+')})."
            )
            yield Remark("The graph", verdict, text)
        else:
            text = (
                "There was too little time, or too few labels, to compare with the columns alone."
            )
            yield Remark("The graph", "not measured", text)

    def _leaderboard(self, most: int | None) -> Table:
        found = self.findings
        rows = [
            [
                f"{own.trial} {own.backbone}",
                own.reads,
                self._number(own.score),
                str(own.trainings),
                Bar.of(f"{own.weight:.0%}", own.weight) if own.weight else ABSENT,
            ]
            for own in found.leaderboard[:most]
        ]
        note = (
            f"{counted(found.trials, 'trial')} in {duration(found.seconds)}. The model blends "
            f"{counted(len(self.model.members), 'training')}, which have learned from "
            f"{found.learned_from:,} of {found.labelled:,} labels. A validation score is of the "
            "folds that the trial has, and of labels that helped to choose it."
        )
        header = "Trial", "Reads", "Validation", "Trainings", "Weight"
        return Table("Leaderboard", header, [rows], [note], labels=2)

    def _importance(self, most: int | None) -> Table:
        found, steady = self.findings.importance[:most], self.model.target.steady_metric
        largest = max((own.loss or 0 for own in found), default=0)
        rows = [
            [
                own.kind,
                own.name,
                ABSENT
                if own.loss is None
                else Bar.of(f"{own.loss:.2f}", own.loss / (largest or 1)),
            ]
            for own in found
        ]
        note = (
            f"The points of {metric_named(steady)} that the leading trees or MLP lose when it is "
            "shuffled. Things that can stand in for each other all lose little."
        )
        note += " A dash found no time." * any(own.loss is None for own in found)
        return Table("What mattered", ("Kind", "Name", "Loss"), [rows], [note], labels=2)

    def _calibration(self) -> Table:
        bins = self.findings.calibration
        rows = [[f"{own.predicted:.3g}", f"{own.observed:.3g}", f"{own.count:,}"] for own in bins]
        points = [(own.predicted, own.observed) for own in bins]
        values = [value for point in points for value in point] or [0]
        note = "Means over labels that chose nothing. If it is calibrated, the two agree."
        note += " For MAE it aims at the median instead." * (self.model.metric == "mae")
        return Table(
            "Calibration",
            ("Predicted", "Observed", "Predictions"),
            [rows],
            [note],
            plot=Plot("Predicted", "Observed", points, (min(values), max(values)), diagonal=True),
        )

    def _thresholds(self) -> Iterator[Table]:
        for name, found in grouped(self.findings.thresholds, lambda own: own.output).items():
            rows = [
                [f"{o.threshold:g}", f"{o.flagged:,}", f"{o.precision:.1%}", f"{o.recall:.1%}"]
                for o in found
            ]
            yield Table(
                f"Finding {name!r}, which is rare",
                ("Threshold", "Flagged", "Precision", "Recall"),
                [rows],
                ["Of all held-out nodes, those with at least this probability are flagged."],
                plot=Plot("Recall", "Precision", [(own.recall, own.precision) for own in found]),
            )
