import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.graph.features import load_features
from hgss_tune.graph.matrices import compact
from hgss_tune.graph.sparse import recurring_rows
from tests.graphs import assert_same_function, dense

CPU = torch.device("cpu")


def awkward_features(seed):
    """Signed and sparse, with a zero column and a constant one."""
    rng = np.random.default_rng(seed)
    features = (rng.normal(size=(20, 6)) * (rng.random((20, 6)) < 0.4)).astype(np.float32)
    features[:, 0], features[:, 1] = 0, 0.1
    return features


def normalised(features, norm):
    x = features.astype(np.float64)
    if norm == "row":
        x = np.array([row / np.abs(row).sum() if row.any() else row for row in x])
    if norm == "standard":
        x = np.array([(c - c.mean()) / c.std() if np.ptp(c) else 0 * c for c in x.T]).T
    return torch.tensor(x, dtype=torch.float32)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("norm", ["none", "row", "standard"])
@given(seed=st.integers(0, 2**16))
def test_products_equal_those_of_the_normalised_matrix(form, norm, seed):
    features = awkward_features(seed)
    torch.manual_seed(seed)
    weight, scale = torch.randn(6, 3, requires_grad=True), torch.rand(6)
    loaded, expected = load_features(form(features), norm, CPU), normalised(features, norm)
    close = {"atol": 1e-4, "rtol": 1e-4}
    assert_same_function(loaded @ weight, expected @ weight, [weight], **close)
    scaled = loaded.scaled_columns(scale)
    assert_same_function(scaled @ weight, (expected * scale) @ weight, [weight], **close)
    rows = recurring_rows(np.array([1, 4, 19]), CPU)
    some = scaled.rows_product(rows, weight)
    assert_same_function(some, (expected * scale)[rows] @ weight, [weight], **close)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_zero_row_stays_zero(form):
    features = np.array([[0, 0], [1, -3]], np.float32)
    assert dense(load_features(form(features), "row", CPU)).tolist() == [[0, 0], [0.25, -0.75]]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_long_constant_column_standardises_to_zero(form):
    features = np.full((100_000, 10), np.random.default_rng(0).random(10), np.float32)
    assert not (load_features(form(features), "standard", CPU) @ torch.randn(10, 2)).any()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_array])
def test_compact_chooses_the_form_by_density(form):
    thin, full = compact(form(np.eye(20, dtype=np.int64))), compact(form(np.ones((3, 2))))
    assert isinstance(thin, sp.csr_array) and isinstance(full, np.ndarray)
    assert thin.dtype == full.dtype == np.float32
    assert np.array_equal(thin.toarray(), np.eye(20)) and np.array_equal(full, np.ones((3, 2)))
