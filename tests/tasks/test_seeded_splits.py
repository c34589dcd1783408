import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.tasks.splits import Part, class_counts, seeded_splits


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 10))
def test_every_part_of_every_split_has_every_class_and_the_test_set_is_one(sizes, unlabelled):
    labels = np.repeat(range(-1, len(sizes)), [unlabelled, *sizes])
    splits = seeded_splits(labels)
    for split in splits:
        assert class_counts(split, labels).all()
        assert np.array_equal(split > 0, labels >= 0)
        assert np.array_equal(split == Part.TEST, splits[0] == Part.TEST)
        shares = np.bincount(split)[1:] - np.array([0.5, 0.25, 0.25]) * sum(sizes)
        assert abs(shares).max() <= len(sizes)


def test_seeded_splits_deal_the_other_nodes_anew():
    validates = seeded_splits(np.arange(2000) % 3) == Part.VALIDATION
    shared = validates.astype(int) @ validates.T
    assert np.diag(shared).tolist() == [500] * 5
    assert abs(shared[np.triu_indices(5, 1)] - 500 / 3).max() < 35
