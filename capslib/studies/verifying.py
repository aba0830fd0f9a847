"""Try a learned policy on the real plant. Weights can settle on an answer that is wrong."""

import math
from collections.abc import Sequence

import numpy as np

from capslib.methods import Solution
from capslib.numerics.vectors import Array, as_matrix
from capslib.studies.playing import ready, record
from capslib.tasks import Regulate
from capslib.tasks.costs import states_that_matter

STARTS = 32
#: A policy has failed if it costs this many times what its critic promised.
BROKEN_PROMISE = 5.0


def cost_to_go(task: Regulate, solution: Solution, state: Sequence[float]) -> float:
    """What the policy costs from a state, on the undisturbed plant. It is inf if that never ends.

    The policy runs until the critic's estimate of the rest no longer changes the sum.
    """
    calm, agent, now, n = task.undisturbed, solution.agent, np.array(state), len(state)
    frozen = ready(calm, agent).held_fixed()

    def rest(x: Array) -> float:
        return float(solution.critic(task.wrapped(x[None]))[0]) if solution.critic else 0.0

    spent, discount, estimate = 0.0, 1.0, rest(now)
    with np.errstate(all="ignore"):
        for _ in range(10):
            truth = record(calm, frozen, 0.0, tuple(now.tolist()), calm.steps).truth
            weights = discount * solution.gamma ** np.arange(len(truth))
            last = max(1, int((weights > 1e-30).sum()) - 1)
            spent += float(weights[:last] @ calm.costs(truth[:last, :n], truth[:last, n:]))
            now, discount = truth[last, :n], weights[last]
            before, estimate = estimate, spent + discount * rest(now)
            if not math.isfinite(estimate):
                break
            negligible = solution.critic and estimate - spent <= 1e-3 * spent
            if negligible or abs(estimate - before) <= 1e-3 * estimate:
                return float(max(estimate, spent))
    return math.inf


def _cost_near_rest(task: Regulate, solution: Solution) -> Array | None:
    """P, such that the linearised loop costs x'Px; or None if that loop is unstable."""
    (a, b), (q, cross, r), k = task.simulator.linear_step, task.cost_near_rest, solution.gain
    assert k is not None
    closed, p = math.sqrt(solution.gamma) * (a - b @ k), q - cross @ k - (cross @ k).T + k.T @ r @ k
    matters = states_that_matter(q, closed)
    closed = closed * np.outer(matters, matters)
    if not np.isfinite(closed).all() or np.abs(np.linalg.eigvals(closed)).max() > 1 + 1e-9:
        return None
    for _ in range(24):  # each round doubles the steps that p adds up
        p, closed = p + closed.T @ p @ closed, closed @ closed
    return np.asarray(p)


def _arrives(task: Regulate, solution: Solution) -> bool:
    """Whether nine starts in ten end near the goal, on the undisturbed plant."""
    calm, n = task.undisturbed, len(task.plant.states)
    frozen, starts = ready(calm, solution.agent).held_fixed(), task.draw(0, np.arange(STARTS), 1)[1]
    last = slice(-calm.steps // 10, None)
    with np.errstate(all="ignore"):
        ends = [record(calm, frozen, 0.0, x, calm.steps).truth[last, :n] for x in as_matrix(starts)]
        return bool(task.arrived(np.stack(ends, axis=1)).mean() >= 0.9)


def status_on_the_plant(task: Regulate, solution: Solution) -> str:
    """The status of a solution whose weights have settled."""
    if solution.critic is None:  # it promised nothing, and its trial will show what it does
        return "converged"
    if solution.approximate:  # it may chatter, or rest a little off the goal
        return "converged" if _arrives(task, solution) else "failed on the plant"
    if (p := _cost_near_rest(task, solution)) is None:
        return "an unstable gain"
    states = task.learning_region().states(np.random.default_rng(0), 8 * STARTS)
    promised, tried = solution.critic(states), states[:STARTS]
    if promised.min() < -0.01 * np.abs(promised).mean():
        return "a negative cost-to-go"
    if task.region:
        paid = sum(cost_to_go(task, solution, state) for state in tried)
    else:
        paid = ((tried @ p) * tried).sum()
    kept = paid <= BROKEN_PROMISE * promised[:STARTS].sum()
    return "converged" if kept else "failed on the plant"
