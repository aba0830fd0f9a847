"""Globalised dual heuristic programming."""

from dataclasses import dataclass

import numpy as np

from capslib.critics.modules import Critic, ModelBased, Step
from capslib.critics.sweeping import Problem, fitter
from capslib.numerics.vectors import Array


@dataclass(frozen=True, repr=False, kw_only=True)
class GDHP(ModelBased):
    """An adaptive critic whose one J is fitted to the targets of both `HDP` and `DHP`.

    It takes the settings of `HDP`. Both kinds of target count equally, in scaled units.
    """

    def critic(self, problem: Problem, here: Array) -> Critic:
        derivative = problem.monomials.derivative
        fit = fitter(
            np.vstack([here, *(here @ derivative)]), problem.monomials.between(2, self.degree)
        )
        value = np.zeros(here.shape[1])

        def refit(step: Step) -> Array:
            slopes = step.costate_target((derivative @ value).T)
            value[:] = fit @ np.concatenate([step.value_target(value), *slopes.T])
            return (derivative @ value).T

        return refit
