"""`hgss-tune train`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hgss_tune.cli import options
from hgss_tune.errors import score_text
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.importable import own_analysis


def train(
    dataset: Annotated[
        str | None, Option(help="A catalogue name, imported name or .npz path. Default: demo.")
    ] = None,
    method: Annotated[str | None, Option(help="METHOD or METHOD@BACKBONE. Default: erm.")] = None,
    backbone: Annotated[
        str | None, Option(help=f"Unless the method pins one. {options.DEFAULT_BACKBONE}")
    ] = None,
    shift: Annotated[str | None, Option(help=options.SHIFTS)] = None,
    metric: options.MetricFlag = None,
    fixed: options.SetFlag = None,
    epochs: options.Epochs = None,
    seed: Annotated[int | None, options.number(int, 0, help="Default: 0.")] = None,
    split: Annotated[
        int | None, options.number(int, 0, help="The official split. Default: 0.")
    ] = None,
    config: Annotated[
        Path | None,
        Option(
            metavar="FILE|NAME",
            help="A report/best/*.toml, or a name from `hgss-tune list chosen`. Flags override it.",
        ),
    ] = None,
    plugin: options.Plugins = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Option(help="auto uses a GPU if there is one.")
    ] = "auto",
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
) -> None:
    """Train one configuration, without Ray, and score it on the test nodes."""
    with own_analysis():
        from analysis.selection.replay import make_replay
        from analysis.selection.train_once import train_once
    from hgss_tune.plugins import registry
    from hgss_tune.spaces import overrides

    keep_freed_memory()
    registry.load_files(plugin or [])
    flags = {"dataset": dataset, "method": method, "backbone": backbone, "shift": shift}
    numbers = {"epochs": epochs, "seed": seed, "split": split}
    replay = make_replay(config, {**flags, **numbers, "metric": metric})
    result = train_once(replay, overrides.from_flags(fixed or []), device)
    if as_json:
        print(json.dumps(result))
        return
    val, test, high, low = (score_text(result[k]) for k in ("val", "test", "test_high", "test_low"))
    print(
        f"{result['method']}@{result['backbone']} on {result['dataset']}, {result['metric']}\n"
        f"validation {val} at epoch {result['best_epoch']} of {result['epochs']} "
        f"({1000 * result['seconds_per_epoch']:.1f} ms each on {result['device']})\n"
        f"test {test} (High Hom {high}, Low Hom {low})"
    )
    for name, score in result["test_graphs"].items():
        print(f"  {name} {score_text(score)}")
