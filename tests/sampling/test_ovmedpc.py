import numpy as np
import pytest
from sklearn.datasets import make_blobs

from rbsrisea.sampling import OVMEDPC
from rbsrisea.sampling.ovmedpc import outvoted


def test_votes_match_a_worked_tree():
    parents = np.array([-1, 0, 0, 1, 1, 2, 5, 5])
    labels = np.array([0, 1, 0, 0, 0, 2, 1, 1])
    # Row 1 loses 1 to 3, and row 5 loses 1 to 2. A leaf can only tie.
    assert np.flatnonzero(outvoted(parents, labels)).tolist() == [1, 5]


def test_planted_noise_goes_unless_it_is_a_leaf():
    X, y = make_blobs([900, 150], centers=[[0, 0], [12, 12]], random_state=0)
    planted = np.arange(len(y)) % 25 == 0
    sampler = OVMEDPC(random_state=0)
    _, labels = sampler.fit_resample(X, y ^ planted)
    removed = np.isin(np.arange(len(y)), sampler.removed_indices_)
    has_child = np.isin(np.arange(len(y)), sampler.clusterer_.parent_)
    assert removed[planted & has_child].mean() > 0.85
    assert removed[~planted].mean() < 0.01
    assert np.sum(labels == 0) == np.sum(labels == 1)


def test_the_filter_spares_a_class_that_it_would_empty():
    X, y = np.array([[0.0], [1], [-1], [5], [9]]), np.array([1, 0, 0, 0, 0])
    sampler = OVMEDPC(random_state=0)
    _, labels = sampler.fit_resample(X, y)
    assert outvoted(sampler.clusterer_.parent_, y)[0]
    assert np.bincount(labels).tolist() == [4, 4]


def test_new_rows_fill_the_box_between_their_base_and_its_classs_densest_row():
    X, y = make_blobs([600, 60], centers=[[0, 0], [2, 2]], random_state=0)
    sampler = OVMEDPC(n_clusters=3, random_state=0)
    new = sampler.fit_resample(X, y)[0][sampler.synthetic_]
    bases, peaks = sampler.sample_indices_[sampler.synthetic_], sampler.clusterer_
    minority = np.setdiff1d(np.flatnonzero(y), sampler.removed_indices_)
    assert np.ptp(np.bincount(bases)[minority]) <= 1 and set(bases) == set(minority)

    mates = (minority[peaks.labels_[minority] == peaks.labels_[base]] for base in bases)
    anchors = np.array([rows[peaks.density_[rows].argmax()] for rows in mates])
    apart = anchors != bases
    steps = (new - X[bases])[apart] / (X[anchors] - X[bases])[apart]
    assert steps.min() >= 0 and steps.max() <= 1
    assert abs(np.corrcoef(steps.T)[0, 1]) < 0.15


@pytest.mark.parametrize("ratio", [0.21, 0.5])
def test_a_ratio_counts_the_rows_left_by_the_filter(ratio):
    X, y = make_blobs([300, 60], centers=[[0, 0], [2, 2]], random_state=0)
    sampler = OVMEDPC(sampling_strategy=ratio, random_state=0)
    _, labels = sampler.fit_resample(X, y)
    majority, minority = np.bincount(labels)
    assert len(sampler.removed_indices_) > 0
    assert minority == int(majority * ratio)
