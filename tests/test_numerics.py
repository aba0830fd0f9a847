"""Elementary functions and tuple arithmetic, compiled and not, against math and NumPy."""

import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from capslib.numerics import vectors as v
from capslib.numerics.elementary import clip, cos, exp, log, sign, sin, tanh
from capslib.numerics.linear import add_equation, no_equations, solve_ridge
from capslib.numerics.unrolling import leaves, load, store

NAMES = ("sin", "cos", "exp", "tanh")


@numba.njit
def elementary(x):
    return sin(x), cos(x), exp(x), tanh(x)


@pytest.fixture(scope="module", params=["plain", "compiled"])
def pick(request):
    return lambda function: function if request.param == "compiled" else function.py_func


@pytest.mark.parametrize(
    ("name", "reach", "rtol", "atol"),
    [
        ("sin", 1e5, 0, 1e-15),
        ("sin", 1.5, 1e-15, 0),
        ("cos", 1e5, 0, 1e-15),
        ("exp", 300, 1e-15, 0),
        ("tanh", 1e3, 3e-15, 0),
    ],
)
def test_accuracy(pick, name, reach, rtol, atol):
    sizes = np.r_[0, np.geomspace(1e-12, reach, 300), np.linspace(0, min(reach, 25), 500)]
    xs = np.r_[sizes, -sizes].tolist()
    ours = [pick(elementary)(x)[NAMES.index(name)] for x in xs]
    assert_allclose(ours, [getattr(math, name)(x) for x in xs], rtol=rtol, atol=atol)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_finite_number_gives_bounded_values_with_the_same_bits_compiled(x):
    s, c, e, t = elementary(x)
    assert (s, c, e, t) == elementary.py_func(x)
    assert max(abs(s), abs(c), abs(t)) <= 1 + 1e-15
    assert 0 < e * e < math.inf


def test_log():
    near_one = 1 + np.outer([-1, 1], np.geomspace(1e-16, 0.5, 200)).ravel()
    xs = np.r_[1, np.geomspace(1e-300, 1e300, 500), np.linspace(0.01, 4, 500), near_one].tolist()
    ours = list(map(numba.njit(lambda x: log(x)), xs))
    assert ours == list(map(log, xs))
    assert_allclose(ours, list(map(math.log, xs)), rtol=1e-15, atol=0)


@pytest.mark.parametrize("unknowns", [1, 7, 8, 14])  # rows are padded to a multiple of 8
@pytest.mark.parametrize("equations", [0, 3, 40])
def test_weighted_ridge_regression(unknowns, equations):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(equations, unknowns)), rng.normal(size=equations)
    weights, ridge = rng.uniform(0, 2, equations), rng.uniform(0.1, 5, unknowns)
    sums = no_equations(unknowns)
    for row, target, weight in zip(a.tolist(), b, weights, strict=True):
        add_equation(sums, tuple(row), target, weight)
    design = np.vstack([np.sqrt(weights)[:, None] * a, np.diag(np.sqrt(ridge))])
    expected = np.linalg.lstsq(design, np.r_[np.sqrt(weights) * b, np.zeros(unknowns)])[0]
    for _ in range(2):  # Levenberg-Marquardt solves the same sums again
        assert_allclose(solve_ridge(sums, tuple(ridge)), expected, atol=1e-12)


def test_nan_stays_nan(pick):
    assert np.isnan(pick(elementary)(math.nan)).all()
    assert math.isnan(clip(math.nan, 1.0))


@given(st.floats(allow_nan=False), st.floats(0, 100))
def test_clip_and_sign(x, limit):
    assert clip(x, limit) == np.clip(x, -limit, limit)
    assert sign(x, 7.0) == (np.sign(x) or 7.0)


@numba.njit
def algebra(m, a, b):
    return (
        v.add(a, b),
        v.subtract(a, b),
        v.multiply(m, m),
        v.scale(b[0], m),
        v.total(m),
        v.dot(a, b),
        v.outer(a, b[:2]),
        v.matvec(m, a),
        v.transpose(m),
        v.flatten((m, a)),
        v.filled(m, b[1]),
        v.each(clip, a, 0.5),
        v.polynomial(v.flatten(m), b[2]),
    )


@given(numbers=arrays(float, (4, 3), elements=st.floats(-2, 2), unique=True))
def test_tuple_algebra(pick, numbers):
    m, (a, b) = numbers[:2], numbers[2:]
    expected = (
        a + b,
        a - b,
        m * m,
        b[0] * m,
        m.sum(),
        a @ b,
        np.outer(a, b[:2]),
        m @ a,
        m.T,
        np.r_[m.ravel(), a],
        np.full_like(m, b[1]),
        a.clip(-0.5, 0.5),
        np.polyval(m.ravel()[::-1], b[2]),
    )
    results = pick(algebra)(v.as_matrix(m), *v.as_matrix([a, b]))
    for ours, theirs in zip(results, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-12, strict=True)


@numba.njit
def copy_column(like, array, source, target):
    nest = load(like, array, source, array.shape[1])
    store(nest, array, target, array.shape[1])
    return nest


def test_load_and_store_touch_only_their_own_cells(pick):
    array = np.arange(24.0).reshape(6, 4)
    expected = array.copy()
    expected[:5, 3] = expected[:5, 1]
    nest = pick(copy_column)((((0.0, 0.0), (0.0, 0.0)), 0.0), array, 1, 3)
    assert nest == (((1, 5), (9, 13)), 17)
    assert leaves(nest) == [1, 5, 9, 13, 17]
    assert_array_equal(array, expected)
