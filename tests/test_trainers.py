"""Both trainers on a small curve fit, against NumPy's solver and SciPy's least squares."""

import math

import numpy as np
import pytest
import references
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from capslib.critics.trainers import ON_BATCH, ON_SAMPLE, Training, batch

# From here the first steps overshoot, so that the damping must rise as well as fall.
START = (0.1, -3.0, 0.0)
SIZES = [1, 5, 15, 16, 17, 37]


def residual(w, sample, offset):
    """The offset keeps a row of padding from having a zero residual."""
    (a, b, c), (x, y) = w, sample
    wave = math.tanh(b * x)
    return a * wave + c + offset - y, (wave, a * x * (1 - wave * wave), 1.0)


def problem(size):
    rng = np.random.default_rng(size)
    x = rng.uniform(-2, 2, size)
    y = 1.5 * np.tanh(-0.8 * x) + 0.3 + rng.normal(0, 0.05, size)

    def errors(w):
        return w[..., 0] * np.tanh(w[..., 1] * x) + w[..., 2] + 0.5 - y

    return np.column_stack([x, y]), errors


@pytest.mark.parametrize("epochs", [0, 1, 4])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("trainer", ["gradient", "lm"])
def test_steps_on_a_batch_of_any_size(trainer, size, epochs):
    samples, errors = problem(size)
    ours = ON_BATCH[trainer](residual, START, batch(samples), 0.5, Training(0.1, epochs))
    expected = references.train(trainer, errors, np.array(START), 0.1, epochs)
    assert_allclose(ours, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("epochs", [0, 1, 4])
@pytest.mark.parametrize("trainer", ["gradient", "lm"])
def test_steps_on_one_sample(trainer, epochs):
    (sample,), errors = problem(1)
    ours = ON_SAMPLE[trainer](residual, START, tuple(sample), 0.5, Training(0.1, epochs))
    expected = references.train(trainer, errors, np.array(START), 0.1, epochs)
    assert_allclose(ours, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("size", SIZES[1:])
def test_levenberg_marquardt_ends_at_scipys_minimum(size):
    samples, errors = problem(size)
    start = (1.0, -1.0, 0.0)
    ours = ON_BATCH["lm"](residual, start, batch(samples), 0.5, Training(0.0, 100))
    best = least_squares(errors, start, method="lm", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    assert_allclose(ours, best.x, rtol=1e-5)


def test_levenberg_marquardt_stays_put_when_no_step_helps():
    def misleading(w, sample, context):
        return w[0] - sample[0], (-1.0,)

    how = Training(0.0, 10)
    assert ON_SAMPLE["lm"](misleading, (2.0,), (1.0,), None, how) == (2.0,)
    assert ON_BATCH["lm"](misleading, (2.0,), batch(np.ones((3, 1))), None, how) == (2.0,)
