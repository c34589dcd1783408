"""What a summary is asked for, besides its runs and its resources."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.errors import InputError, unknown
from hgss_tune.storage.runs.record import ENSEMBLE, MOST_SEEDS, StudyKey
from hgss_tune.toml_files import validated

LEAST_MARGIN, DEFAULT_MARGIN, MOST_MARGIN = 0.001, 1.0, 50.0


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, str_to_lower=True)

    seeds: int | None = Field(None, ge=1, le=MOST_SEEDS)
    out: Path | None = None
    against: tuple[str, ...] = ()
    """More baselines, named as a method names its own."""
    margin: float = DEFAULT_MARGIN
    """A difference within this many points is none."""
    ensemble: bool = False

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """From keywords that may be None."""
        given = {name: value for name, value in keywords.items() if value is not None}
        options = validated(cls, given, "The flags")
        if not LEAST_MARGIN <= options.margin <= MOST_MARGIN:
            accepted = f"points, from {LEAST_MARGIN:g} to {MOST_MARGIN:g}"
            raise InputError(f"--margin cannot be {options.margin:g}. Accepted: {accepted}.")
        return options

    def check(self, studies: Iterable[StudyKey]) -> None:
        studies = list(studies)
        if self.ensemble and any(ENSEMBLE in key.variant.split() for key in studies):
            raise InputError(f"A variant is called {ENSEMBLE!r}, as the rows of --ensemble are.")
        plain = [key for key in studies if not key.variant]
        pairs = {f"{key.method}@{key.backbone}" for key in plain}
        for name in self.against:
            if name not in pairs | {key.method for key in plain}:
                raise unknown("--against", name, pairs)
