"""Polynomials with no constant term, as weights on a list of monomials."""

import math
from functools import reduce
from itertools import combinations_with_replacement
from operator import add, mul

import numpy as np

from capslib.methods import Sense
from capslib.numerics.compiling import equation
from capslib.numerics.unrolling import unrolled
from capslib.numerics.vectors import Array, Matrix, Vector, dot, multiply, subtract

MAX_TERMS = 600


class Monomials:
    """All products of 0 to ``degree`` variables, the lowest degrees first."""

    def __init__(self, variables: int, degree: int) -> None:
        if (count := math.comb(variables + degree, degree)) > MAX_TERMS:
            raise ValueError(
                f"degree {degree} in {variables} variables has {count:,} terms, over {MAX_TERMS}"
            )
        terms = [
            t for k in range(degree + 1) for t in combinations_with_replacement(range(variables), k)
        ]
        place = {term: i for i, term in enumerate(terms)}
        self.degrees = np.array([len(term) for term in terms])
        self._layers = [
            np.array([(place[t], place[t[:-1]], t[-1]) for t in terms if len(t) == k]).T
            for k in range(1, degree + 1)
        ]
        #: ``derivative[i] @ w`` are the weights of the derivative by variable i.
        self.derivative = np.zeros((variables, len(terms), len(terms)))
        for term in terms:
            for k, i in enumerate(term):
                self.derivative[i, place[term[:k] + term[k + 1 :]], place[term]] += 1

    def __call__(self, z: Array) -> Array:
        """Each monomial at each row of z."""
        values = np.ones((len(self.degrees), len(z)))
        for where, shorter, variable in self._layers:
            values[where] = values[shorter] * z.T[variable]
        return values.T

    def between(self, low: int, high: int) -> Array:
        """Ones for the terms with these degrees, and zeros for the others."""
        return np.where((low <= self.degrees) & (self.degrees <= high), 1.0, 0.0)

    def by_degree(self, weights: Array, high: int) -> Matrix:
        """The weights of degree 1, of degree 2 and so on, as `polynomial_of` takes them."""
        return tuple(tuple(weights[self.degrees == k].tolist()) for k in range(1, high + 1))


@unrolled
def polynomial_of(weights: Matrix, z: Vector) -> float:
    """A polynomial at one point, for compiled code."""
    parts = (
        dot(row, tuple(reduce(mul, term) for term in combinations_with_replacement(z, k)))
        for k, row in enumerate(weights, start=1)
    )
    result: float = reduce(add, parts)
    return result


@equation
def polynomial_act(weights: Matrix, sense: Sense, factors: Vector) -> tuple[Matrix, float, Vector]:
    """u is a polynomial of the scaled error."""
    return weights, polynomial_of(weights, multiply(factors, subtract(sense.state, sense.goal))), ()
