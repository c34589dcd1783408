import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.errors import InputError
from hgss_tune.spaces import overrides
from hgss_tune.spaces.ranges import Choices, Interval
from hgss_tune.toml_files import read_toml


def from_text(folder, text, encoding="utf-8", method="hei"):
    path = folder / "space.toml"
    path.write_bytes(text.encode(encoding))
    return overrides.resolve(overrides.from_table(read_toml(path), path), "linkx", method)


@pytest.mark.parametrize(
    "text",
    [
        "[optim]\nlr = { low = 1e-3, high = 1, log = true }\n[backbone]\nhidden = [8, 16]\n",
        '\ufeff"optim.lr" = {low=0.001, high=1.0, log=true}\r\n"backbone.hidden" = [8, 16, 8]\r\n',
        "[optim.lr]\nlow = 1e-3\nhigh = 1\nlog = true\n[hei.backbone.hidden]\nchoices = [8, 16]\n",
    ],
)
def test_every_spelling_gives_the_same_ranges(tmp_path, text):
    ranges = from_text(tmp_path, text)
    assert ranges == {
        "optim.lr": Interval(low=1e-3, high=1.0, log=True),
        "backbone.hidden": Choices(choices=(8, 16)),
    }
    assert isinstance(ranges["optim.lr"].high, float)


def test_a_narrowed_value_wins_for_its_method_only():
    written = overrides.from_flags(["hei:optim.lr=0.5", "optim.lr=0.25", "method.num_envs=3"])
    assert overrides.resolve_values(written, "linkx", "hei") == {
        "optim.lr": 0.5,
        "method.num_envs": 3,
    }
    assert overrides.resolve_values(written, "linkx", "erm") == {"optim.lr": 0.25}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("backbone.dropout = { low = 0, high = 1.5 }", r"1\.5.*at least 0, below 1"),
        ("backbone.hidden = [16, 2.5]", r"2\.5.*whole number"),
        ("backbone.hidden = true", "True.*whole number"),
        ("backbone.hidden = []", "no choices"),
        ("optim.lr = nan", "nan.*above 0"),
        ("optim.lr = { low = 0.1, high = 0.01 }", "above high"),
        ("optim.lr = { low = 0.1 }", "Write a value"),
        ("optim.weight_decay = { low = 0, high = 1, log = true }", "above 0"),
        ("method.similarity = 'cosine'", "'cosine'.*local or agg or simrank"),
        ("method.similarity = { low = 'agg', high = 'local' }", "list of choices"),
        ("optim.lr = ", "space.toml.*line 1"),
    ],
)
def test_a_bad_range_names_the_value_and_what_is_accepted(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, line + "\n")


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        from_text(tmp_path, "optim.lr = 0.1", "utf-16")


@given(st.floats(1e-9, 1e3), st.integers(1, 8192))
def test_set_reads_numbers_exactly(rate, width):
    written = overrides.from_flags([f"optim.lr={rate!r}", f" backbone.hidden = {width}"])
    values = overrides.resolve_values(written, "linkx", "erm")
    assert values == {"optim.lr": rate, "backbone.hidden": width}


@given(st.integers(-50, 50), st.integers(0, 20), st.integers(-100, 100))
def test_clipping_lands_inside_and_keeps_what_is_inside(low, span, value):
    for allowed in (Interval(low=low, high=low + span), Choices(choices=(low, low + span))):
        assert allowed.contains(allowed.nearest(value))
        assert (allowed.nearest(value) == value) == allowed.contains(value)
