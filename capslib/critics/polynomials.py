"""Polynomials of the state: evaluated, differentiated, and fitted by least squares."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from capslib.formulas import Formula, Shapes
from capslib.methods import Agent, Sense
from capslib.numerics.compiling import equation
from capslib.numerics.unrolling import load
from capslib.numerics.vectors import Array, Matrix, Vector, as_matrix, matvec, scale, subtract

MAX_TERMS = 900


class Monomials:
    """All products of 0 to ``degree`` variables, the lowest degrees first."""

    def __init__(self, variables: int, degree: int) -> None:
        if (count := math.comb(variables + degree, degree)) > MAX_TERMS:
            raise ValueError(
                f"degree {degree} in {variables} variables has {count:,} terms, over {MAX_TERMS}"
            )
        each = range(variables)
        terms = [t for k in range(degree + 1) for t in combinations_with_replacement(each, k)]
        place = {term: i for i, term in enumerate(terms)}
        self.degrees = np.array([len(term) for term in terms])
        self.powers = np.array([[term.count(i) for i in each] for term in terms])
        self._layers = [
            np.array([(place[t], place[t[:-1]], t[-1]) for t in terms if len(t) == k]).T
            for k in range(1, degree + 1)
        ]
        #: For each term under the top degree, and each variable, the place of their product.
        self.times = np.array(
            [[place[tuple(sorted((*t, i)))] for i in each] for t in terms if len(t) < degree]
        )

    def __call__(self, z: Array) -> Array:
        """Each monomial at each row of z."""
        values = np.ones((len(self.degrees), len(z)))
        for where, shorter, variable in self._layers:
            values[where] = values[shorter] * z.T[variable]
        return values.T


monomials = cache(Monomials)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Polynomials in x / sizes, which keeps a fit well conditioned however the plant is scaled.

    The weights have a row for each monomial and a column for each output. Any axes before those
    hold further polynomials, and come out first in each result.
    """

    sizes: Array
    degree: int
    weights: Array

    def __call__(self, x: Array) -> Array:
        """The outputs, with a row for each row of x."""
        return np.asarray(monomials(len(self.sizes), self.degree)(x / self.sizes) @ self.weights)

    def gradient(self) -> Polynomial:
        """The derivatives: those of the first output by each state, then those of the next."""
        terms = monomials(len(self.sizes), self.degree)
        factors = (terms.powers[: len(terms.times)] + 1) / self.sizes
        slopes = (self.weights[..., terms.times, :] * factors[..., None]).swapaxes(-1, -2)
        return Polynomial(self.sizes, self.degree - 1, slopes.reshape(*slopes.shape[:-2], -1))

    def without(self, states: Any) -> Polynomial:
        """The same, less each term that has any of the states marked True."""
        powers = monomials(len(self.sizes), self.degree).powers[:, states]
        return replace(self, weights=self.weights * ~powers.any(axis=1, keepdims=True))

    def jacobian(self, x: Array) -> Array:
        """At each row of x, the derivative of each output by each state."""
        return self.gradient()(x).reshape(len(x), -1, len(self.sizes))

    @property
    def slope_at_zero(self) -> Array:
        """The linear part, with a row for each output."""
        return np.asarray(self.weights[1 : 1 + len(self.sizes)].T / self.sizes)


def basis(sizes: Array, low: int, high: int) -> Polynomial:
    """Each monomial with a degree from low to high, as a polynomial of its own."""
    degrees = monomials(len(sizes), high).degrees
    return Polynomial(sizes, high, np.eye(len(degrees))[degrees >= low, :, None])


def least_squares(terms: Polynomial, design: Array) -> Callable[[Array], Polynomial]:
    """A function from targets, a column for each output, to the sum of terms that fits them best.

    ``design`` holds what each term gives where the targets are.
    """
    left, singular, right = np.linalg.svd(design.reshape(len(design), -1).T, full_matrices=False)
    if len(singular) < len(design) or singular[-1] < 1e-13 * singular[0]:
        raise ValueError(f"the samples are too few to fix {len(design)} weights; raise samples")
    inverse = terms.weights[:, :, 0].T @ (right.T / singular) @ left.T
    return lambda targets: Polynomial(terms.sizes, terms.degree, inverse @ targets)


def fitter(x: Array, sizes: Array, low: int, high: int) -> Callable[[Array], Polynomial]:
    """`least_squares` for targets at the rows of x, with the terms of degree low to high."""
    terms = monomials(len(sizes), high)
    return least_squares(basis(sizes, low, high), terms(x / sizes).T[terms.degrees >= low])


def fitted(x: Array, sizes: Array, low: int, high: int, targets: Array) -> Polynomial:
    """One such fit. Zeros need no samples to fix them."""
    if targets.any():
        return fitter(x, sizes, low, high)(targets)
    terms = len(monomials(len(sizes), high).powers)
    return Polynomial(sizes, high, np.zeros((terms, targets.shape[1])))


@equation
def linear_act(gain: Matrix, sense: Sense, settings: Vector) -> tuple[Matrix, Vector, Vector]:
    """u = -K (x - goal)."""
    return gain, scale(-1.0, matvec(gain, subtract(sense.state, sense.goal))), ()


class LinearFormula(Formula):
    """The weights of `linear_act`."""

    kind = "linear"

    def shapes(self) -> Shapes:
        return {"gain": ("inputs", "states")}

    def agent(self) -> Agent:
        return Agent(linear_act, as_matrix(self["gain"]), formula=lambda k: LinearFormula(gain=k))


def linear_agent(gain: Array) -> Agent:
    """The agent with this K, which has a row for each input."""
    return LinearFormula(gain=gain).agent()


@equation
def polynomial_act(u: Vector, sense: Sense, settings: Any) -> tuple[Vector, Vector, Vector]:
    """Each input is a polynomial of the scaled error."""
    sizes, powers, weights = settings
    error, sums = subtract(sense.state, sense.goal), np.zeros(len(u))
    for k in range(len(powers)):
        term = 1.0
        for i in range(len(error)):
            for _ in range(powers[k, i]):
                term *= error[i] / sizes[i]
        for j in range(len(u)):
            sums[j] += weights[k, j] * term
    return u, load(u, sums, 0, 1), ()


class PolynomialFormula(Formula):
    """The weights of `polynomial_act`."""

    kind = "polynomial"

    def shapes(self) -> Shapes:
        return {
            "sizes": ("states",),
            "powers": ("terms", "states"),
            "coefficients": ("terms", "inputs"),
        }

    def check(self, states: int, inputs: int) -> None:
        super().check(states, inputs)
        self.need_positive("sizes")
        if len(self["powers"]) > MAX_TERMS or not np.isin(self["powers"], range(MAX_TERMS)).all():
            raise ValueError(
                f"powers must be at most {MAX_TERMS} rows of whole numbers, 0 to {MAX_TERMS - 1}"
            )

    def agent(self) -> Agent:
        settings = self["sizes"], self["powers"].astype(int), self["coefficients"]
        zeros = (0.0,) * self["coefficients"].shape[1]
        return Agent(polynomial_act, zeros, settings, formula=lambda _: self)


def polynomial_agent(actor: Polynomial) -> Agent:
    """The agent that acts on this polynomial."""
    if actor.degree == 1:
        return linear_agent(-actor.slope_at_zero)
    powers = monomials(len(actor.sizes), actor.degree).powers
    return PolynomialFormula(sizes=actor.sizes, powers=powers, coefficients=actor.weights).agent()
