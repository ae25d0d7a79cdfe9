import numpy as np
import pytest
from imblearn.under_sampling import TomekLinks
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from rbsrisea.sampling import ACCSMOTE
from rbsrisea.sampling.acc_smote import share_out


@pytest.mark.parametrize(
    ("total", "sizes", "quotas"),
    [
        (100, [30, 15, 5], [20, 35, 45]),
        (10, [8, 2], [2, 8]),
        (7, [9], [7]),
        (10, [1, 2, 4], [4, 4, 2]),  # 4.29, 3.57 and 2.14
    ],
)
def test_quotas_match_worked_values(total, sizes, quotas):
    assert share_out(total, np.array(sizes)).tolist() == quotas


def test_small_clusters_get_more_and_no_row_lands_between_clusters():
    centres = [[0, 0], [100, 0], [200, 0], [300, 0]]
    X, blob = make_blobs([150, 30, 15, 5], centers=centres, random_state=0)
    sampler = ACCSMOTE(random_state=0)
    new = sampler.fit_resample(X, blob > 0)[0][sampler.synthetic_, 0]
    assert [np.sum(np.abs(new - x) < 5) for x in (100, 200, 300)] == [20, 35, 45]
    assert_array_equal(sampler.cluster_labels_ == -1, blob == 0)


def test_each_cleaning_takes_its_end_of_the_tomek_links():
    X, y = make_blobs([300, 40], centers=[[0, 0], [1, 1]], random_state=0)
    by_class, by_origin = (ACCSMOTE(clean=end, random_state=0) for end in ("majority", "synthetic"))
    without_majority, _ = by_class.fit_resample(X, y)
    without_synthetic, _ = by_origin.fit_resample(X, y)

    grown = np.vstack([X, without_majority[by_class.synthetic_]])
    labels = np.r_[y, np.ones(260, dtype=int)]
    unlinked = np.zeros(600, dtype=bool)
    tomek = TomekLinks(sampling_strategy="all")
    tomek.fit_resample(grown, labels)
    unlinked[tomek.sample_indices_] = True
    assert_array_equal(without_majority, grown[unlinked | (labels == 1)])
    assert_array_equal(without_synthetic, grown[unlinked | (np.arange(600) < 340)])
    assert len(without_majority) < len(without_synthetic) < 600


@pytest.mark.parametrize(
    ("strategy", "sizes"),
    [("auto", [50, 50, 50]), ("minority", [50, 20, 50]), ({"b": 33}, [50, 33, 8])],
)
def test_the_strategy_sets_the_sizes_of_several_classes(strategy, sizes):
    X, y = make_blobs([50, 20, 8], centers=[[0], [50], [100]], random_state=0)
    sampler = ACCSMOTE(sampling_strategy=strategy, random_state=0)
    _, labels = sampler.fit_resample(X, np.array(["a", "b", "c"])[y])
    assert np.unique(labels, return_counts=True)[1].tolist() == sizes
