"""The TOML file that holds one configuration, and the ones that ship with the package."""

from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.errors import unknown
from hgss_tune.options import MOST_SEED
from hgss_tune.plugins import registry
from hgss_tune.storage import migrations
from hgss_tune.toml_files import read_toml, validated


class Replay(BaseModel):
    """A stored format: `best/*.toml`, and what `train --config` reads."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dataset: str = "demo"
    fingerprint: str | None = None
    shift: str = "none"
    metric: str | None = None
    method: str = "erm"
    backbone: str | None = None
    epochs: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, le=2 * MOST_SEED)
    split: int = 0
    plugins: tuple[str, ...] = ()
    """Relative to the file."""
    settings: dict[str, Any] = {}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


def shipped_configurations() -> dict[str, Path]:
    """What this project's saved studies chose."""
    folder = Path(__file__).with_name("chosen")
    paths = sorted(folder.rglob("*.toml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def make_replay(config: Path | None, flags: dict[str, Any]) -> Replay:
    """Flags, where they are not None, over the file or the shipped configuration of that name."""
    if config and config.suffix.lower() != ".toml" and not config.is_file():
        if str(config) not in shipped_configurations():
            summary = "a .toml file, or a name from `hgss-tune list chosen`"
            raise unknown("configuration", str(config), shipped_configurations(), summary)
        config = shipped_configurations()[str(config)]
    saved = validated(Replay, read_toml(config), config) if config else Replay()
    if config:
        registry.load_files(config.parent / name for name in saved.plugins)
    given = {key: value for key, value in flags.items() if value is not None}
    if "dataset" in given:  # the file's graph and metric no longer apply
        given = {"fingerprint": None, "metric": None} | given
    settings = migrations.configuration(saved.method.partition("@")[0], saved.settings)
    return validated(Replay, saved.model_dump() | {"settings": settings} | given, "The flags")
