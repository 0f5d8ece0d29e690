import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

from bayesfa.workflow.targeting import direct


def test_direct_effects_give_the_posterior_mean_under_the_wider_prior():
    rng = np.random.default_rng(0)
    columns, centre = rng.normal(size=(40, 3)) * [1, 5, 0.2], np.array([0.1, 0.0, -0.3])
    information, estimate = columns.T @ columns, np.array([0.7, 0.02, 0.4])
    error, prior = np.linalg.inv(information), np.diag([0.01, 0.0005, 0.2])

    def posterior(extra):
        total = prior + extra + error
        mean = centre + (prior + extra) @ np.linalg.solve(total, estimate - centre)
        return mean, multivariate_normal(centre, total).logpdf(estimate)

    cases, alone = [(direct._NONE, np.zeros((3, 3)))], np.linalg.inv(prior + error).diagonal()
    for variance, chance in zip(900 * direct._VARIANCES, direct._CHANCES, strict=True):
        if variance < 900 * direct._VARIANCES[direct._SMALL]:
            share = chance / direct._CHANCES[: direct._SMALL].sum()
            cases.append((direct._ALL * share, np.diag(variance / information.diagonal())))
        cases += [(direct._ONE * chance / 3, np.diag(4 * variance * own / alone)) for own in np.eye(3)]
    means, logs = zip(*(posterior(extra) for _, extra in cases), strict=True)
    wanted = softmax(np.log([chance for chance, _ in cases]) + logs) @ np.array(means)
    spread = np.linalg.inv(information + np.linalg.inv(prior))
    moved = direct.direct_effects(information @ (estimate - means[0]), information, spread, 900)
    np.testing.assert_allclose(means[0] + moved, wanted, rtol=1e-8)
