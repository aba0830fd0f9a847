"""Dual heuristic programming."""

from dataclasses import dataclass

import numpy as np

from capslib.critics.modules import Critic, ModelBased, Step
from capslib.critics.sweeping import Problem, fitter
from capslib.numerics.vectors import Array


@dataclass(frozen=True, repr=False, kw_only=True)
class DHP(ModelBased):
    """An adaptive critic that learns lambda = dJ/dx directly, and never J itself.

    Each sample gives it a target for every state, where `HDP` gets one, so it needs fewer samples.
    It takes the settings of `HDP`. A run's ``value`` is the integral of lambda from zero.
    """

    def critic(self, problem: Problem, here: Array) -> Critic:
        fit = fitter(here, problem.monomials.between(1, self.degree - 1))
        costate = np.zeros((here.shape[1], len(problem.sizes)))

        def refit(step: Step) -> Array:
            costate[:] = fit @ step.costate_target(costate)
            return costate.copy()

        return refit
