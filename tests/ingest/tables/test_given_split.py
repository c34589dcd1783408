import numpy as np
import pytest

from hgss_tune.errors import InputError
from tests.ingest.samples import (
    PART,
    PLAIN,
    ROWS,
)

WORDS = np.array(["", "train", "val", "test"])[PART]

SPLITS = {
    "words": {"fold": WORDS},
    "masks": {f"{word}_mask": word == WORDS for word in ("train", "val", "test")},
    "numbers": {"is_train": 1 * (PART == 1), "Valid": 1.0 * (PART == 2), "test": PART // 3},
}


@pytest.mark.parametrize("form", SPLITS)
def test_a_split_in_the_table_is_used_and_is_no_feature(read_plain, form):
    nodes = PLAIN.assign(**SPLITS[form])
    raw = read_plain(nodes)
    assert raw.splits.tolist() == [PART.tolist()]
    assert [column.name for column in raw.columns] == ["x"]
    assert read_plain(nodes, ignore=[*SPLITS[form]]).splits is None
    both = nodes.assign(other=WORDS[::-1])
    with pytest.raises(InputError, match="several splits"):
        read_plain(both)
    raw = read_plain(both, split="other")
    assert raw.splits[0, 0] == 3 and raw.features.shape[1] == 1


def test_columns_that_only_resemble_a_split_stay_features(read_plain):
    nodes = PLAIN.assign(is_valid=ROWS % 2, by=["train", "bus"] * 20, env=["dev", "test"] * 20)
    raw = read_plain(nodes)
    assert raw.splits is None and len(raw.columns) == 4


def test_nodes_outside_a_tables_split(read_plain):
    outside = ROWS % 5 == 0
    nodes = PLAIN.assign(label=PLAIN.label.mask(outside, "c"), split=np.where(outside, "NA", WORDS))
    assert read_plain(nodes).class_names == ["a", "b"]
    masks = {name: mask | outside for name, mask in SPLITS["masks"].items()}
    with pytest.raises(InputError, match=r"row 2.*must not overlap"):
        read_plain(PLAIN.assign(**masks))
    raw = read_plain(PLAIN.assign(label=PLAIN.label.mask(outside, ""), **masks))
    assert (raw.splits[0] == PART)[~outside].all()
