"""`python -m analysis.summarize`, which is also `hgss-summarize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hgss_tune.cli import options
from hgss_tune.cli.running import new_app, resume_advice, run
from hgss_tune.execution.stopping import stoppable

app = new_app()


@app.command()
def summarize(
    runs: Annotated[
        list[Path] | None, Argument(help="Run folders. Default: the latest under runs/.")
    ] = None,
    seeds: Annotated[
        int | None,
        options.number(
            int, 1, 1000, help="Final runs per study. Default: the search's, which is 5."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="For the report; needed for several runs. Default: RUN/report."),
    ] = None,
    data_dir: options.DataDir = None,
    gpus: options.Gpus = None,
    gpus_per_trial: options.GpusPerTrial = None,
    cpus: options.Cpus = None,
    device: options.Device = "auto",
    device_memory: options.DeviceMemory = None,
    address: options.Address = None,
) -> None:
    """Choose each study's configuration, train it with several seeds, and write the report."""
    with stoppable(resume_advice()):
        from analysis import pipeline
        from hgss_tune.execution.hardware import Resources

        resources = Resources(gpus, gpus_per_trial, cpus, device, device_memory, address)
        pipeline.summarize(runs or [], seeds, out, resources)


def main() -> None:
    run(app)


if __name__ == "__main__":
    main()
