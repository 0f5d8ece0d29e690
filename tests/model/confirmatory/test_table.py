import numpy as np
import pytest
from confirmatory_models import THREE, table_of

from bayesfa.model.confirmatory.coordinates import Units, lay_out
from bayesfa.model.confirmatory.identification import check_identified
from bayesfa.model.confirmatory.moments import elements, imply
from bayesfa.model.confirmatory.scaling import align_signs, release_markers, restore_markers
from bayesfa.model.confirmatory.standardizing import GroupDraws
from bayesfa.model.confirmatory.tokens import ModelError

SCALAR = ("loadings", "intercepts")
BIFACTOR = THREE + "; g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9"


@pytest.mark.parametrize(
    ("text", "options", "count"),  # lavaan's npar, with a mean structure
    [
        (THREE, {}, 30),
        (THREE, {"orthogonal": True}, 27),
        (THREE + "; g =~ visual + textual + speed", {}, 30),
        (THREE + "; visual + textual ~ speed", {}, 30),
        (THREE + "; visual ~ speed; textual ~ visual", {}, 29),
        (THREE + "; visual =~ a*x1 + a*x2; x4 ~~ v*x4; x5 ~~ v*x5", {}, 28),
        (THREE + "; single =~ x10", {}, 35),
        (BIFACTOR, {"orthogonal": True}, 36),
        (THREE, {"n_groups": 2}, 60),
        (THREE, {"n_groups": 2, "equal": ("loadings",), "std_lv": True}, 54),
        (THREE, {"n_groups": 2, "equal": SCALAR}, 48),
        (THREE, {"n_groups": 2, "equal": SCALAR, "free": ("x3~1", "x7 ~ 1")}, 50),
        (THREE, {"n_groups": 2, "equal": (*SCALAR, "residuals")}, 39),
    ],
)
def test_defaults_are_lavaans(text, options, count):
    table = table_of(text, **options)
    check_identified(table)
    assert len(set(table.parameter[table.free])) == count


@pytest.mark.parametrize(
    ("text", "options", "named", "spared"),
    [
        ("f =~ x1 + x2", {}, "f =~ x2", "x1 ~ 1"),
        ("f =~ x1 + x2 + x3; g =~ x4 + x5", {"orthogonal": True}, "g =~ x5", "f =~"),
        ("f =~ x1 + x2 + x3; g =~ NA*x4 + x5 + x6", {}, "g ~~ g", "f =~"),
        ("f =~ x1 + x2 + x3; x1 ~~ x2", {}, "x1 ~~ x2", "x1 ~ 1"),
        (THREE + "; visual ~ 1", {}, "visual ~ 1", "x4"),
        (THREE + "; g =~ visual + speed; g ~~ 0*textual", {}, "g =~ speed", "x4"),
        (BIFACTOR, {}, "g =~ x2", "x1 ~ 1"),
        (THREE, {"n_groups": 3, "equal": SCALAR, "free": ("x1~1", "x2~1", "x3~1")}, "visual ~ 1", "x4"),
        (THREE + "; speed =~ NA*x7", {"n_groups": 2, "equal": SCALAR}, "speed =~ x7", "visual =~"),
    ],
)
def test_a_model_that_is_not_identified_is_told_where(text, options, named, spared):
    with pytest.raises(ModelError, match="not identified") as caught:
        check_identified(table_of(text, **options))
    assert named in str(caught.value)
    assert spared not in str(caught.value)


def test_free_must_name_a_parameter():
    with pytest.raises(ModelError, match=r"`free` has 'visual=~x5'.*Did you mean"):
        table_of(THREE, 2, equal=SCALAR, free=("visual=~x5",))


def random_values(table, seed):
    """Return entries whose variances are residual ones."""
    coordinates = lay_out(table, Units.plain(table))
    rng = np.random.default_rng(seed)
    size = coordinates.nearest(np.where(table.variance, 1.0, 0.3))
    values = coordinates.centre + coordinates.unit * coordinates.values(
        size * rng.uniform(0.5, 1.0, len(size))
    )
    for group in range(table.n_groups):
        own = table.entries(group)
        residual = imply(table, values[own], table.total[own]).residual.diagonal()
        values[own] = np.where(table.total[own], residual[table.row[own]], values[own])
    return values


@pytest.mark.parametrize(
    ("text", "options", "released"),
    [
        (THREE + "; g =~ visual + textual + speed; g ~ age", {}, 4),
        (THREE + "; speed ~ visual; visual =~ -2*x1", {"std_lv": False}, 3),
        (THREE + "; speed ~ visual", {"std_lv": True}, 3),
        (THREE + "; visual =~ a*x2 + a*x3; textual =~ b*x5; speed =~ b*x8", {}, 1),
        (THREE + "; visual =~ 1*x2; speed ~~ 0.1*textual", {}, 0),
        (THREE, {"n_groups": 2}, 6),
        (THREE + "; g =~ visual + textual + speed", {"n_groups": 3, "equal": SCALAR}, 4),
    ],
)
def test_unit_variances_give_the_same_model(text, options, released):
    table = table_of(text, **options)
    working, anchors = release_markers(table)
    assert len(anchors) == released
    values = random_values(working, 0)
    restored = restore_markers(values, anchors)
    np.testing.assert_allclose(restored[~table.free], table.value[~table.free])
    for parameter in set(table.parameter[table.free]):
        assert np.ptp(restored[table.parameter == parameter]) < 1e-12
    p, plain = len(table.variables), np.zeros(len(table.names), bool)
    for group in range(table.n_groups):
        before, after = (imply(table, own[table.entries(group)], plain) for own in (values, restored))
        np.testing.assert_allclose(after.covariance[:p, :p], before.covariance[:p, :p])
        np.testing.assert_allclose(after.coefficients[:p], before.coefficients[:p])
        draws = GroupDraws(table, restored[None, table.entries(group)])
        np.testing.assert_allclose(draws.variances[0], after.covariance.diagonal())
        np.testing.assert_allclose(draws.coefficients[0], after.coefficients[:p])


def test_a_weak_marker_does_not_flip_its_factor():
    table, anchors = release_markers(table_of("f =~ x1 + x2 + x3"))
    rng = np.random.default_rng(0)
    values = np.tile(random_values(table, 0), (400, 1))
    values[:, :3] = rng.normal([-0.05, 0.7, 0.7], 0.08, (400, 3)) * rng.choice([-1, 1], (400, 1))
    align_signs(values, table, anchors)
    assert (values[:, 1:3] < 0).all()
    assert 0.6 < np.mean(values[:, 0] > 0) < 0.9


def test_score_and_information_are_the_likelihoods_derivatives():
    table = table_of(THREE + "; speed ~ visual + age; x1 ~~ x4; x2 ~ age; visual ~ 1")
    values, plain, which = random_values(table, 1), np.zeros(len(table.names), bool), elements(table)
    implied = imply(table, values, plain)
    design, means = np.array([[50.0, 10.0], [10.0, 40.0]]), implied.coefficients[:9]
    expected = np.block([[design, design @ means.T], [means @ design, means @ design @ means.T]])
    expected[2:, 2:] += 50 * implied.covariance[:9, :9]
    steps = 1e-6 * np.eye(len(values))

    def slope(function):
        return (
            np.array(
                [
                    function(imply(table, values + h, plain)) - function(imply(table, values - h, plain))
                    for h in steps
                ]
            )
            / 2e-6
        )

    other = expected + np.diag(np.arange(11.0))
    np.testing.assert_allclose(
        implied.score(which, other), slope(lambda m: m.log_likelihood(other)), atol=1e-5
    )
    information = implied.information(which, which, design)
    np.testing.assert_allclose(information, -slope(lambda m: m.score(which, expected)), atol=1e-5)
    np.testing.assert_allclose(implied.own_information(which, design), information.diagonal())
