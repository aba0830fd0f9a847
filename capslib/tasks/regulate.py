"""The task with an exact answer: return to rest at the least cost."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from capslib.numerics.vectors import Array, as_matrix, lone
from capslib.plants.functions import Function
from capslib.plants.simulator import for_each_row
from capslib.settings import ByName, cost_matrix, input_price, number_or_range
from capslib.tasks import costs, sampling
from capslib.tasks.base import Task
from capslib.tasks.defaults import BY_PLANT
from capslib.tasks.regions import Region, Transitions
from capslib.tasks.rules import Totals

NO_LIMIT = 1e300
#: A state is near the goal if it costs no more than those of this share of the region do.
NEAR = 0.07


@dataclass(frozen=True, repr=False, kw_only=True)
class Regulate(Task):
    """Return to zero, paying x'Qx + u'Ru, or a cost of your own, at each step.

    The plant must be at rest at zero. By default a trial lasts 20 s, the input has no limit, and
    the start is uniform over ``region`` or, with no region, 0.1 in the first state. It takes the
    settings of `Task`, and those below.

    A study's table has ``cost``, the sum over one trial; ``on_goal``, whether every state ended
    within 5% of the largest start; and ``diverged``. A method that learns before its trial adds
    ``converged``, ``status``, ``sweeps``, ``experience`` (the steps that it took on the plant) and
    a ``gain_`` column for each entry of K. Without convergence there is no trial: the cost is
    infinite and the gains are NaN.

    Settled weights count as ``"converged"`` only once they have been tried on the real plant. The
    status is otherwise ``"an unstable gain"``, ``"a negative cost-to-go"``, or ``"failed on the
    plant"``, which means at five times the cost that the critic promised.

    Parameters
    ----------
    Q
        A symmetric matrix with a row for each state. By default, the identity.
    R
        The price of the input, by default 1. For several inputs, a matrix or one price for each.
    cost
        A function ``cost(state, u)`` in place of Q and R, where ``state`` is a tuple.
        It is zero at the goal, is never
        negative, and is given angles in (-π, π]. It is what methods learn, and what is scored.
    region
        For each state, the range ``(low, high)`` over which a critic learns, together with its
        mirror image. With none, it learns the problem that is linear about rest.
    """

    Q: Any = BY_PLANT
    R: Any = BY_PLANT
    cost: Callable[[Any, Any], float] | None = None
    region: Mapping[str, Any] | None = None

    suited: ClassVar[str] = "HDP, DHP, GDHP, FittedCritic or LQR"
    ways: ClassVar[tuple[str, ...]] = ("solve", "agent")
    measure: ClassVar[str] = "cost"

    def _defaults(self) -> dict[str, Any]:
        states = self.plant.states
        if self.region is not None:
            region = ByName("region", self.region, states, number_or_range)
            for name in states:
                if not np.ptp(region.get(name, 0.0)):
                    raise ValueError(f"region needs a range (low, high) for {name}")
            self._set("region", region)
        own = {"start": self.region or {states[0]: 0.1}, "max_input": NO_LIMIT}
        if cost := self.cost or type(self).cost:  # a subclass may have one
            return super()._defaults() | own | {"cost": cost}
        return super()._defaults() | own | {"Q": np.eye(len(states)), "R": 1.0}

    def _check(self) -> None:
        states, inputs = self.plant.states, self.plant.inputs
        if self.cost is None:
            self._set("Q", cost_matrix("Q", self.Q, len(states)))
            self._set("R", input_price(self.R, len(inputs)))
        else:
            self._check_cost()
        drifts = self.plant.evaluate((0.0,) * len(states), lone((0.0,) * len(inputs)))
        for name, drift in zip(states, drifts, strict=True):
            if not abs(drift) < 1e-12:
                raise ValueError(
                    f"Regulate needs a plant that rests at zero, but with u = 0 its function gives "
                    f"{drift:.3g} for {name}; measure the states and u from their resting values"
                )

    def _check_cost(self) -> None:
        if self.Q is not None or self.R is not None:
            raise ValueError("cost replaces Q and R; give one or the other")
        if not callable(self.cost):
            raise TypeError(f"cost must be a function(state, u), not {self.cost!r}")
        sizes, n = self.simulator.sizes, len(self.plant.states)
        shares = np.random.default_rng(0).uniform(-1, 1, (16, len(sizes)))
        for point in np.vstack([0 * sizes, np.diag(sizes), -np.diag(sizes), shares * sizes]):
            state, u = tuple(self.wrapped(point[:n]).tolist()), lone(tuple(point[n:].tolist()))
            (cost,) = self.cost_code.probe(state, u)
            if cost < -1e-12 or (cost > 1e-12 and not point.any()):
                raise ValueError(
                    "the cost must be zero at the goal and never negative, but it is "
                    f"{cost:.3g} at the state {state} with u = {u}"
                )

    @cached_property
    def cost_code(self) -> Any:
        ports = self.plant.states, self.plant.inputs, ("the cost",)
        return self.cost and Function("the cost", costs.with_params(self.cost), (), *ports)

    def current(self) -> Self:
        task = super().current()
        return replace(task) if self.cost and not self.cost_code.is_current() else task

    def _given(self) -> dict[str, Any]:
        """A copy gets the cost as this task has used it."""
        if not self.cost or self.cost_code.is_current():
            return super()._given()
        fixed = self.cost_code.fixed
        return super()._given() | {"cost": lambda state, u: fixed(state, u, ())}

    @cached_property
    def probes(self) -> Array:
        corners = [self.region[name] for name in self.plant.states] if self.region else []
        return np.vstack([self.starts.extremes, *np.transpose(corners)])

    @cached_property
    def _cost(self) -> tuple[Any, Any]:
        """The one equation for the cost, and its constants."""
        if self.cost:
            return self.cost_code.equation, self.cost_code.constants
        return costs.quadratic, (self.Q, as_matrix(np.atleast_2d(self.R)))

    @property
    def step_cost(self) -> Any:
        return costs.for_each_step(self._cost[0])

    def _scoring(self) -> Any:
        return self._cost[1], float(self.steps)

    def costs(self, x: Array, u: Array) -> Array:
        """U for each row of states and of inputs."""
        return for_each_row(self._cost[0], self.wrapped(x), u, self._cost[1], 1)[:, 0]

    @cached_property
    def cost_near_rest(self) -> tuple[Array, Array, Array]:
        """Q, N and R, such that the cost near rest is x'Qx + 2x'Nu + u'Ru."""
        n, m = len(self.plant.states), len(self.plant.inputs)
        if self.cost is None:
            return np.array(self.Q), np.zeros((n, m)), np.atleast_2d(self.R)
        evaluate, sizes = self.cost_code.evaluate, self.simulator.sizes.clip(max=1)
        h = costs.curvature(lambda s: evaluate(s[:n], lone(s[n:]))[0], sizes)
        return h[:n, :n], h[:n, n:], h[n:, n:]

    @property
    def gain_names(self) -> list[str]:
        """A column's name for each entry of K, row by row."""
        inputs = [f"{name}_" for name in self.plant.inputs] if len(self.max_inputs) > 1 else [""]
        return [f"gain_{u}{state}" for u in inputs for state in self.plant.states]

    def learning_region(self) -> Region:
        """``region``; or else a tiny box about rest, shaped by the inputs' reach."""
        return sampling.box(self)

    @cached_property
    def whole_region(self) -> Region:
        """``region`` with the limits of the inputs. It tells nothing of the plant."""
        low, high = self.probes[-2:]
        return Region(low, high, np.array(self.max_inputs))

    def arrived(self, paths: Array) -> Array:
        """For states indexed by step and by trial, whether each trial stays near the goal.

        Near is judged by the mean cost with no input, so a state with no price may be anywhere.
        """

        def price(x: Array) -> Array:
            return self.costs(x, np.zeros((len(x), len(self.max_inputs))))

        near = price(NEAR * self.whole_region.states(np.random.default_rng(0), 250)).mean()
        paid = price(paths.reshape(-1, paths.shape[-1])).reshape(paths.shape[:-1])
        return np.asarray(paid.mean(axis=0) <= near)

    @cached_property
    def sampling_region(self) -> tuple[Region, int]:
        """Where `transitions` come from, and how many steps on the plant it took to choose that."""
        return (sampling.box(self), 0) if self.region else sampling.most_linear_box(self)

    def transitions(self, rng: np.random.Generator, count: int = 100) -> Transitions:
        """Try the plant for one step from so many random states, and from their negatives.

        The inputs are random too. The result has the arrays ``x``, ``u``, ``cost`` and ``x_next``,
        with a row for each step, and has met the task's noise and delay.
        """
        return sampling.transitions(self, self.sampling_region[0], rng, count)

    @cached_property
    def undisturbed(self) -> Regulate:
        """This task with nothing in its way, and long enough to show where a policy leads."""
        calm: Any = {"sensor_noise": None, "force_noise": 0.0, "delay": 0, "changes": None}
        task = replace(self, duration=min(max(self.steps, 1000), 100_000) * self.dt, **calm)
        task._set("cost_code", self.cost_code)  # as it was when this task was made
        return task

    def score(self, totals: Totals) -> dict[str, Any]:
        start, end = (np.abs(self.wrapped(x)).max(axis=1) for x in (totals.start, totals.end))
        return {
            "cost": np.where(totals.finite, totals.cost, np.inf),
            "on_goal": (end <= 0.05 * start) & totals.finite,
            "diverged": ~totals.finite,
        }
