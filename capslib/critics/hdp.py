"""Heuristic dynamic programming (Liu, section 2)."""

from dataclasses import dataclass

import numpy as np

from capslib.critics.modules import Critic, ModelBased, Step
from capslib.critics.sweeping import Problem, fitter
from capslib.numerics.vectors import Array


@dataclass(frozen=True, repr=False, kw_only=True)
class HDP(ModelBased):
    """An adaptive critic that learns the cost-to-go J, with a model and an action module.

    From zero weights, each sweep fits the critic to U + gamma J(x+) at sampled states, then the
    actor to the input that lowers that most. All fits are least squares. It learns on the
    undisturbed plant, before the task's one trial, and calls no Riccati solver.

    A run has ``gain``, ``value`` and ``convergence``: see `Run`.

    Parameters
    ----------
    gamma
        The discount. Only at 1 is the task's own cost minimised.
    degree
        J is a polynomial with terms of degree 2 up to this, and the actor has those of degree 1 up
        to one less. Above 2, the task needs a ``region``.
    model
        The ``"plant"``'s own function, or a polynomial ``"fitted"`` to sampled transitions.
    actor
        ``"newton"``, or the ``"textbook"`` update, which diverges when the input is cheap.
    samples
        How many states to draw. Their negatives are used too. By default 100, or twice the number
        of terms if that is more.
    tolerance
        It has converged when the critic and the gain differ by less than this share from what they
        were half as many sweeps ago.
    max_sweeps
        A run that has not converged by then says so.
    """

    def critic(self, problem: Problem, here: Array) -> Critic:
        fit = fitter(here, problem.monomials.between(2, self.degree))
        value = np.zeros(here.shape[1])

        def refit(step: Step) -> Array:
            value[:] = fit @ step.value_target(value)
            return (problem.monomials.derivative @ value).T

        return refit
