import weakref

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu import cpu_peak
from hgss_tune.graph import sparse
from hgss_tune.graph.sparse import SparseOperator, recurring_rows
from hgss_tune.tasks.toy import toy_task
from tests.graphs import assert_same_function, dense

CPU = torch.device("cpu")
seeds, sizes = st.integers(0, 2**16), st.integers(1, 12)
densities = st.sampled_from([0, 0.1, 0.5, 1])


@pytest.fixture(scope="module", autouse=True, params=["cpu", "cuda"])
def kernel(request):
    """Every test here runs on the CPU with each device's kernel."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sparse.KERNELS, "cpu", sparse.KERNELS[request.param])
        yield


def random_matrix(seed, rows, columns, density, binary=False):
    torch.manual_seed(seed)
    mask = (torch.rand(rows, columns) < density).float()
    return mask if binary else mask * torch.randn(rows, columns)


def operator_of(matrix, symmetric=False):
    return SparseOperator.from_scipy(sp.csr_array(matrix.numpy()), CPU, symmetric)


def assert_multiplies_like(operator, matrix):
    for fast, plain in [(operator, matrix), (operator.T, matrix.T)]:
        weight = torch.randn(plain.shape[1], 3, requires_grad=True)
        assert_same_function(fast @ weight, plain @ weight, [weight])


@given(seeds, sizes, sizes, densities, st.booleans())
def test_product_equals_the_dense_one(seed, rows, columns, density, binary):
    matrix = random_matrix(seed, rows, columns, density, binary)
    assert_multiplies_like(operator_of(matrix), matrix)
    torch.testing.assert_close(operator_of(matrix).row_sums(), matrix.sum(dim=1))


@given(seeds, sizes, densities)
def test_scalings_and_self_loops_compose(seed, size, density):
    matrix = random_matrix(seed, size, size, density)
    left, right, outer = torch.rand(3, size)
    operator = operator_of(matrix).with_self_loops().scaled(left, right).scaled(left=outer)
    expected = (outer * left).diag() @ (matrix + torch.eye(size)) @ right.diag()
    assert_multiplies_like(operator, expected)


@given(seeds, sizes, densities, st.booleans())
def test_new_values_reach_the_transpose(seed, size, density, symmetric):
    pattern = random_matrix(seed, size, size, density, binary=True)
    pattern = pattern.maximum(pattern.T) if symmetric else pattern
    operator, values = operator_of(pattern, symmetric), torch.randn(size, size)
    assert_multiplies_like(operator.with_values(values[operator.entries]), pattern * values)
    assert torch.equal(dense(operator), pattern)


def test_a_binary_matrix_is_stored_without_values_and_with_small_indices():
    operator = SparseOperator.from_scipy(sp.csr_array(np.eye(4, dtype=bool)), CPU)
    assert operator.values is None
    assert operator.entries[1].dtype == torch.int32


def test_second_derivatives_and_strided_factors():
    operator = operator_of(random_matrix(0, 5, 4, 0.5))
    weight = torch.randn(2, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda w: (operator @ w.T).square(), [weight])


@given(seeds, sizes, densities, st.booleans(), st.data())
def test_a_product_over_some_rows_equals_those_rows(seed, size, density, recurring, data):
    nodes = np.array(data.draw(st.lists(st.integers(0, size - 1), min_size=1)))
    rows = recurring_rows(nodes, CPU) if recurring else torch.from_numpy(nodes)
    plain = operator_of(random_matrix(seed, size, size, density))
    weight = torch.randn(size, 3, requires_grad=True)
    scaled = plain.scaled(*torch.rand(2, size))
    revalued = scaled.with_values(torch.rand(len(plain.entries[1])))
    for operator in (plain, scaled, scaled.T, scaled.with_self_loops(), revalued):
        expected = dense(operator)[rows] @ weight
        assert_same_function(operator.rows_product(rows, weight), expected, [weight])


def test_recurring_rows_are_cut_once_and_released_with_their_tensor(monkeypatch):
    used, kernel = [], sparse.KERNELS["cpu"]
    monkeypatch.setitem(sparse.KERNELS, "cpu", lambda m, w: used.append(m) or kernel(m, w))
    operator, rows = operator_of(random_matrix(0, 9, 4, 0.5)), recurring_rows(np.arange(2), CPU)
    for _ in range(2):
        operator.rows_product(rows, torch.ones(4, 1))
    assert used[0] is used[1] and used[0].layout.shape == (2, 4)
    cut = weakref.ref(used[0])
    used.clear()
    del rows
    assert cut() is None


def test_cudas_kernel_allocates_its_result_once():
    operator, dense = toy_task(nodes=2000).graph.adjacency, torch.ones(2000, 256)
    products = (sparse.KERNELS["cuda"](operator._matrix, dense).sum() for _ in range(9))
    assert dense.nbytes <= cpu_peak(lambda: products) < 1.1 * dense.nbytes
