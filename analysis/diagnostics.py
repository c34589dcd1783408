"""Signs that a score is not what it seems. The thresholds are rules of thumb."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from analysis.cells import GROUPS, Benchmark, Cell, grouped
from analysis.comparisons import baselines, paired_test
from analysis.formats.text import ABSENT, counted, setting_text
from analysis.results import StudyResult
from analysis.table import Remark, Remarks
from hgss_tune.errors import InputError
from hgss_tune.runs.journal import ranked, spent
from hgss_tune.runs.record import Study
from hgss_tune.search import auto
from hgss_tune.settings import Value
from hgss_tune.spaces.ranges import Choices, Interval, Range
from hgss_tune.spaces.scopes import NAME
from hgss_tune.training.config import declarations

EDGE = 0.05
"""Of a continuous range, on its own scale."""
COLLAPSED_SHARE = 0.9
LEAST_WEIGHT_CHANGE = 0.05
"""Of some environment's weight, between any two values of z."""
NIL_SHARE_OF_LOSS, NIL_PENALTY = 0.01, 1e-4
LEAST_SURVIVING_GAIN = 0.25
LATE_TRIALS, LEAST_TRIALS = 0.2, 5
LATE_EPOCHS = 0.05

Findings = Iterator[tuple[str, str]]


def diagnostics(benchmark: Benchmark) -> Remarks:
    remarks = [
        Remark(str(model), kind, text)
        for model, cell in benchmark.cells.items()
        for check in _CHECKS
        for kind, text in check(benchmark, cell)
    ]
    return Remarks(benchmark.title, [*unequal_ranges(benchmark), *remarks])


def _failures(_: Benchmark, cell: Cell) -> Findings:
    for study in cell.studies:
        if not study.choice:
            trials = spent(study.trials)
            where = f" on split {study.study.key.tuning_split}" if len(cell.studies) > 1 else ""
            states = _tally([trial.state for trial in trials]) or "none has finished"
            error = next((f" The first error: {t.error}" for t in trials if t.error), "")
            yield "no score", f"No trial{where} has one: {states}.{error}"
    if failed := [final.result.state for final in cell.finals if not final.scores]:
        text = f"{_tally(failed)}, of {len(cell.finals)}. Means and comparisons leave them out."
        yield "failed final runs", text


def _budget(benchmark: Benchmark, cell: Cell) -> Findings:
    if benchmark.short_of_budget(cell):
        yield "unequal budget", budget_text(benchmark, cell)


def budget_text(benchmark: Benchmark, cell: Cell) -> str:
    least = min(cell.studies, key=lambda result: len(spent(result.trials)))
    return (
        f"It had {len(spent(least.trials))} of its {counted(least.study.budget, 'trial')}, of up "
        f"to {least.study.epochs} epochs. The most that a study here had is "
        f"{benchmark.most_trials}, of up to {benchmark.most_epochs}."
    )


def unequal_ranges(benchmark: Benchmark) -> Iterator[Remark]:
    for backbone, cells in grouped(benchmark.cells.values(), lambda c: c.model.backbone).items():
        studies = [(cell.model, result.study) for cell in cells for result in cell.studies]
        keys = dict.fromkeys(key for _, study in studies for key in study.start)
        for key in (key for key in keys if not key.startswith("method.")):
            users: dict[str, dict[str, None]] = {}
            for model, study in studies:
                users.setdefault(range_text(study, key), {})[str(model)] = None
            if len(users) > 1:
                text = "; ".join(f"{text} for {', '.join(own)}" for text, own in users.items())
                yield Remark(f"{key} on {backbone}", "unequal ranges", f"It was {text}.")


def range_text(study: Study, key: str) -> str:
    if key not in study.start:
        return ABSENT
    allowed: Range = study.ranges.get(key, Choices(choices=(study.start[key],)))
    return f"fixed at {setting_text(study.start[key])}" if allowed.size == 1 else str(allowed)


def _below_majority(benchmark: Benchmark, cell: Cell) -> Findings:
    group = benchmark.primary_group
    pairs = [
        (final.scores[group], benchmark.majority[final.result.rerun.split][group])
        for final in cell.finals
        if group in final.scores and group in benchmark.majority[final.result.rerun.split]
    ]
    if pairs:
        score, constant = np.mean(pairs, axis=0).round(2)
        if score < constant:
            text = (
                f"It scores {score:.2f} on the {GROUPS[group]} test nodes, and always answering "
                f"the commonest training label scores {constant:.2f}."
            )
            yield "below the majority class", text


def _gain_on_seen_nodes(benchmark: Benchmark, cell: Cell) -> Findings:
    for baseline in filter(None, map(benchmark.cells.get, baselines(cell.model))):
        full, unseen = (paired_test(benchmark, cell, baseline, g) for g in ("full", "unseen"))
        gain = round(full.mean, 2) if full else 0
        if unseen and gain > 0 and unseen.mean < LEAST_SURVIVING_GAIN * gain:
            text = (
                f"Against {baseline.model} it gains {gain:+z.2f} on all test nodes, but "
                f"{unseen.mean:+z.2f} on those that selection never scored. --protocol nested "
                "keeps selection away from all of them."
            )
            yield "gain not on unseen nodes", text


def in_effect_erm(cell: Cell) -> bool:
    return cell.model.declared.control_is_erm and _mostly(_nil_runs(cell))


def _nil_penalty(_: Benchmark, cell: Cell) -> Findings:
    if _mostly(nil := _nil_runs(cell)):
        meaning = "the model is in effect ERM" if in_effect_erm(cell) else "it did little there"
        yield "nil penalty", f"It was negligible at the chosen epoch {_in_runs(nil)}: {meaning}."


def _nil_runs(cell: Cell) -> list[bool]:
    nil = []
    for study in cell.studies:
        weight = float(study.choice.values.get("method.penalty_weight", 1)) if study.choice else 0
        for curves in (final.result.curves for final in study.finals if final.scores):
            if weight and "penalty" in curves:
                negligible = max(NIL_SHARE_OF_LOSS * curves["loss"], NIL_PENALTY)
                nil.append(abs(weight * curves["penalty"]) < negligible)
    return nil


def _environments(_: Benchmark, cell: Cell) -> Findings:
    collapsed, alike = [], []
    for result in (final.result for final in cell.completed):
        shares = [share for name, share in result.curves.items() if name.startswith("env_share/")]
        if len(shares) > 1:
            collapsed.append(max(shares) >= COLLAPSED_SHARE)
            if weights := result.explanation.get("env_weights"):
                alike.append(bool(np.ptp(weights, axis=1).max() < LEAST_WEIGHT_CHANGE))
    if _mostly(collapsed):
        text = f"One held {COLLAPSED_SHARE:.0%} or more of the nodes {_in_runs(collapsed)}."
        yield "environments collapsed", text
    elif _mostly(alike):
        text = f"Their weights hardly depend on z {_in_runs(alike)}, so all hold the same nodes."
        yield "environments alike", text


def _edges(_: Benchmark, cell: Cell) -> Findings:
    found = [_at_edge(study) for study in cell.studies if study.choice]
    texts = {
        edge: text
        for edges in found
        for edge, text in edges.items()
        if _mostly([edge in other for other in found])
    }
    if texts:
        yield "edge of range", f"{'; '.join(texts.values())}. A wider range may do better."


def _at_edge(result: StudyResult) -> dict[tuple[str, str], str]:
    """By setting and end. An end that the setting's own bounds forbid to move does not count."""
    chosen = result.choice.values if result.choice and len(ranked(result.trials)) > 1 else {}
    study = auto.part(result.study, chosen.get(NAME))
    try:
        declared = declarations(study.key.backbone, study.key.method)
    except InputError:  # a component that this release does not have
        declared = {}
    edges = {}
    for key, allowed in study.ranges.items():
        if key in chosen and (end := _end_reached(allowed, chosen[key])):
            bound, extreme = ("ge", min) if end == "bottom" else ("le", max)
            limit = extreme(map(float, allowed.corners()))
            constraints = declared[key].metadata if key in declared else []
            if not any(getattr(constraint, bound, None) == limit for constraint in constraints):
                edges[key, end] = f"{key} = {setting_text(chosen[key])}, at the {end} of {allowed}"
    return edges


def _end_reached(allowed: Range, value: Value) -> str | None:
    if allowed.size < 3 or isinstance(value, str | bool):
        return None
    scale = math.log if isinstance(allowed, Interval) and allowed.log else float
    corners = [scale(float(corner)) for corner in allowed.corners()]
    position = (scale(value) - min(corners)) / (max(corners) - min(corners))
    margin = EDGE if math.isinf(allowed.size) else 0
    return "bottom" if position <= margin else "top" if position >= 1 - margin else None


def _search_still_improving(_: Benchmark, cell: Cell) -> Findings:
    late, texts = [], []
    for result in cell.studies:
        trials, study = spent(result.trials), result.study
        if len(trials) >= LEAST_TRIALS and study.budget == study.trials and ranked(trials):
            position = trials.index(ranked(trials)[0]) + 1
            late.append(position > (1 - LATE_TRIALS) * len(trials))
            texts.append(f"{position} of {len(trials)}")
    if _mostly(late):
        text = (
            f"Its best score came with trial {', '.join(texts)}. A larger --trials may do better."
        )
        yield "search still improving", text


def _training_still_improving(_: Benchmark, cell: Cell) -> Findings:
    late = [
        final.result.epochs >= study.study.epochs
        and final.result.epochs - final.result.best_epoch < LATE_EPOCHS * study.study.epochs
        for study in cell.studies
        for final in study.finals
        if final.scores
    ]
    if _mostly(late):
        text = f"The best epoch was among the last {_in_runs(late)}. More --epochs may do better."
        yield "training still improving", text


def _mostly(flags: Sequence[bool]) -> bool:
    return any(flags) and 2 * sum(flags) >= len(flags)


def _in_runs(flags: Sequence[bool]) -> str:
    return f"in {sum(flags)} of {counted(len(flags), 'final run')}"


def _tally(states: Sequence[str]) -> str:
    return ", ".join(f"{states.count(s)} {s.replace('_', ' ')}" for s in dict.fromkeys(states))


_CHECKS: tuple[Callable[[Benchmark, Cell], Findings], ...] = (
    _failures,
    _budget,
    _below_majority,
    _gain_on_seen_nodes,
    _nil_penalty,
    _environments,
    _edges,
    _search_still_improving,
    _training_still_improving,
)
