"""Time to converge (HEI's Table 5)."""

from collections.abc import Sequence

from analysis.report.document import Table
from analysis.report.formats.text import ABSENT
from analysis.report.tables.names import HEADER, fidelity_note, model_blocks
from analysis.report.tables.scores import cell_entry, legend
from analysis.statistics.cells import Benchmark, Model, models_of


def timing_table(benchmarks: Sequence[Benchmark]) -> Table:
    models = models_of(benchmarks)
    blocks = model_blocks(models, lambda model: [_seconds(b, model) for b in benchmarks])
    notes = [
        "Seconds until the epoch with the best validation score, warm-up included: mean ± "
        "standard deviation of the final runs. Each method has its own chosen settings, and runs "
        "share the machine."
    ]
    finals = [final for b in benchmarks for cell in b.cells.values() for final in cell.completed]
    hardware = dict.fromkeys(final.result.hardware for final in finals)
    if len(hardware) > 1:
        notes.append("They ran on different hardware, so these times may not compare.")
    else:
        notes += [f"They ran on {own}." for own in hardware if own]
    return Table(
        f"Time to converge: {benchmarks[0].conditions}",
        [*HEADER, *(benchmark.dataset for benchmark in benchmarks)],
        blocks,
        [*notes, *legend(blocks), fidelity_note(models)],
        len(HEADER),
    )


def _seconds(benchmark: Benchmark, model: Model) -> str:
    if not (cell := benchmark.cells.get(model)):
        return ABSENT
    seconds = [final.result.seconds_to_best for final in cell.completed]
    return cell_entry(cell, seconds, len(cell.finals))
