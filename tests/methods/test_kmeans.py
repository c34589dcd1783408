import torch
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.methods.parts.kmeans import KMeans


@given(st.integers(0, 2**16), st.integers(1, 6))
def test_calls_continue_lloyds_algorithm(seed, count):
    torch.manual_seed(seed)
    kmeans, centres = KMeans(count), 2 * torch.randn(count, 3, dtype=torch.float64)
    kmeans.centres = centres.clone()
    for points in torch.randn(2, 15, 3, dtype=torch.float64):
        for _ in range(2):
            nearest = torch.tensor([(centres - point).norm(dim=1).argmin() for point in points])
            for k in nearest.unique():
                centres[k] = points[nearest == k].mean(dim=0)
        members = kmeans.partition(points, iterations=2)
        assert torch.equal(members, torch.eye(count, dtype=torch.float64)[nearest].T)
        torch.testing.assert_close(kmeans.centres, centres)


def test_more_centres_than_points_leaves_some_empty():
    members = KMeans(5).partition(torch.eye(3), iterations=2)
    assert members.sum(dim=0).tolist() == [1, 1, 1]
    assert sorted(members.sum(dim=1).tolist()) == [0, 0, 1, 1, 1]
