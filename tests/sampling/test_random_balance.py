import collections

import numpy as np
from imblearn.ensemble import BalancedBaggingClassifier
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from rbsrisea.sampling import RandomBalance
from rbsrisea.sampling._smote import random_balance

X, y = make_blobs([60, 15, 5], shuffle=False, random_state=0)


def test_it_draws_what_the_ensembles_draw_and_tells_the_sizes():
    sampler = RandomBalance(k_neighbors=3, random_state=4)
    out, labels = sampler.fit_resample(X, y)
    assert_array_equal(out, random_balance(X, y, np.random.default_rng(4), k=3)[0])
    assert sampler.sampling_strategy_ == collections.Counter(labels)
    assert sampler.synthetic_.sum() == len(sampler.removed_indices_) > 0


def test_bagging_gives_each_member_its_own_class_shares():
    bagging = BalancedBaggingClassifier(sampler=RandomBalance(), random_state=0).fit(X, y)
    sizes = {member["sampler"].sampling_strategy_[0] for member in bagging.estimators_}
    assert len(sizes) > 5
    assert bagging.score(X, y) > 0.9
