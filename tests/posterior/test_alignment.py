from itertools import permutations

import numpy as np
from numpy.testing import assert_array_equal

from bayesfa.posterior.alignment import assign, column_signs


def test_assignment_is_the_best_of_all_permutations():
    similarity = np.random.default_rng(0).random((200, 4, 4))
    candidates = np.array(list(permutations(range(4))))
    best = similarity[:, np.arange(4), candidates].sum(axis=2).argmax(axis=1)
    assert_array_equal(assign(similarity), candidates[best])


def test_a_factor_points_the_way_of_its_loadings_sum():
    loadings = np.array([[0.05, -0.05, 0], [-0.6, 0.6, 0], [0.8, -0.8, 0]])
    for scale in (1e-6, 1, 1e6):
        assert_array_equal(column_signs(scale * loadings), [1, -1, 1])
