"""Where a method on `Regulate` takes its samples, and what it sees of the plant there."""

import numpy as np

from capslib.numerics.vectors import Array, as_matrix, lone
from capslib.tasks.regions import Region, Transitions, input_size, reach
lazy from capslib.tasks.regulate import Regulate


def _prices(task: Regulate) -> Array:
    """What the square of each input costs at rest. A reader's cost need not be quadratic."""
    if not task.cost:
        return np.diag(task.cost_near_rest[2])
    n = len(task.plant.states)
    pushes = task.simulator.sizes[n:].clip(max=1)
    alone = [task.cost_code.evaluate((0.0,) * n, lone(u)) for u in as_matrix(np.diag(pushes))]
    return np.asarray(np.ravel(alone) / pushes**2)


def box(task: Regulate, share: float = 1e-4) -> Region:
    """The task's ``region``; or a box shaped by the inputs' reach, at this share of the starts."""
    prices = _prices(task)
    equal_worth = (prices / prices.max()) ** -0.5 if prices.min() > 0 else 0 * prices + 1
    a, b = task.simulator.linear_step
    moves = reach(a, b := b * equal_worth)
    high = share * (task.simulator.sizes[: len(a)] / moves).min() * moves
    low, high = task.probes[-2:] if task.region else (-high, high)
    inputs = input_size(a, b, np.maximum(-low, high)) * equal_worth
    return Region(low, high, np.minimum(inputs, task.max_inputs) if task.region else inputs)


HOLD = 40


def transitions(
    task: Regulate, region: Region, rng: np.random.Generator, count: int
) -> Transitions:
    """One step from random states of the region, and from their negatives, with noise and delay."""
    x, u, noise = region.states(rng, count), region.inputs(rng, count), task.rules.noise
    # Each input is held for HOLD steps. In the first of those, a delay delivers the one before.
    stale = np.tile(np.arange(count) % HOLD < task.delay, 2)[:, None]
    arriving = np.where(stale, region.inputs(rng, count), u) if task.delay else u
    x_next = task.simulator.steps(x, arriving + noise.forces * rng.uniform(-1, 1, u.shape))
    seen, seen_next = (task.wrapped(rng.normal(true, noise.sensors)) for true in (x, x_next))
    return Transitions(seen, u, task.costs(x, u), seen_next, np.zeros(len(x)))


def most_linear_box(task: Regulate) -> tuple[Region, int]:
    """The box in which the plant looks most linear, and the steps that it took to find.

    That is a tiny one on a smooth plant, but noise or dry friction would swamp a tiny one.
    """

    def misfit(region: Region) -> float:
        x, u, _, x_next, _ = transitions(task, region, np.random.default_rng(0), 50)
        both, change = np.hstack([x / region.sizes, u / region.input_sizes]), x_next - x
        miss = np.abs(change - both @ np.linalg.lstsq(both, change)[0]).mean(axis=0)
        return float((miss / (np.abs(change).mean(axis=0) + 1e-9 * region.sizes)).max())

    if misfit(tiny := box(task)) < 1e-3:
        return tiny, 100
    boxes = [box(task, 10.0**k) for k in range(-6, 2)]
    return min(boxes, key=misfit), 100 * (1 + len(boxes))
