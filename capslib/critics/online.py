"""A critic that learns its model, its cost-to-go and its policy at every step, from nothing.

With z = (x, u), the model is Δx = Θ'z, a step costs z'Wz, and the critic is J(x) = x'Px. The
products of matrices are written as loops, so that a step allocates nothing.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from capslib.critics.polynomials import LinearFormula
from capslib.methods import DIVERGED, Agent, Controller, Experience, Learner, Sense, Weighted
from capslib.numerics.compiling import equation
from capslib.numerics.elementary import clip
from capslib.numerics.unrolling import load, store
from capslib.numerics.vectors import Array, Vector, each, subtract
from capslib.settings import Positive, Share, Within
from capslib.tasks import Balance, Regulate, SetPoint, Task, Tracking, push
from capslib.tasks.disturbances import PROBE_DRAWS, draw
from capslib.tasks.rules import wrap


class Design(NamedTuple):
    """`OnlineCritic` and its task, as compiled code sees them."""

    learns: bool
    switches: bool  # whether the plant gets only the sign of an input
    forgetting: float
    smoothing: float
    caution: float
    sweeps: int
    first_steps: int
    first_probe: float
    probe: float
    limits: Vector
    turns: Vector
    sizes: Vector  # of each entry of z
    ceiling: float  # on the trace of P
    cost: Array  # W


class Memory(NamedTuple):
    """What has been learned, and room to work in. It all starts at zero."""

    model: Array  # Θ
    critic: Array  # P
    gain: Array  # K
    latest: Array  # z, and then the Δx that came of it
    smooth: Array  # the same, filtered
    sums: Array  # of the filtered z (z', Δx'), with the past fading
    ahead: Array
    work: Array


@equation
def eliminate(a: Array, first: int, rows: int, columns: int) -> None:
    """Gauss-Jordan elimination on the pivots from ``first`` on, which are all positive here."""
    for i in range(first, rows):
        inverse = 1 / a[i, i]
        for j in range(columns):
            a[i, j] *= inverse
        for k in range(rows):
            if k != i:
                factor = a[k, i]
                for j in range(columns):
                    a[k, j] -= factor * a[i, j]


@equation
def fit(memory: Memory, n: int, design: Design) -> None:
    """Add the latest step to the sums, and solve (Σzz' + D) Θ = ΣzΔx' + D Θ_old.

    The diagonal D holds the model where it was, in the directions that the data say little of.
    """
    model, _, _, latest, smooth, sums, _, work = memory
    size, energy = len(design.sizes), 1e-30  # never zero, or a plant at rest would give 0/0
    for j in range(size + n):
        smooth[j] = design.smoothing * smooth[j] + (1 - design.smoothing) * latest[j]
    for i in range(size):
        energy += (smooth[i] / design.sizes[i]) ** 2 / size
        for j in range(size + n):
            work[i, j] = sums[i, j] = design.forgetting * sums[i, j] + smooth[i] * smooth[j]
    for i in range(size):
        # The second term keeps rounding errors out of the pivots.
        hold = design.caution * energy * design.sizes[i] ** 2 + 1e-12 * sums[i, i]
        work[i, i] += hold
        for j in range(n):
            work[i, size + j] += hold * model[i, j]
    eliminate(work, 0, size, size + n)
    for i in range(size):
        for j in range(n):
            model[i, j] = work[i, size + j]


@equation
def sweep(memory: Memory, n: int, design: Design) -> None:
    """One sweep of value iteration on the model, whose next state is Fz.

    Q(x, u) = z'Hz, with H = W + F'PF. Eliminating u leaves the new P in H's rows for x, and the
    greedy gain in its rows for u.
    """
    model, critic, gain, _, _, _, ahead, h = memory
    size, trace = len(design.sizes), 0.0
    for j in range(size):
        for i in range(n):
            total = critic[j, i] if j < n else 0.0
            for k in range(n):
                total += model[j, k] * critic[k, i]
            ahead[j, i] = total  # F'P
    for i in range(size):
        for j in range(i + 1):
            total = ahead[i, j] if j < n else 0.0
            for k in range(n):
                total += ahead[i, k] * model[j, k]
            h[i, j] = h[j, i] = design.cost[i, j] + total
    eliminate(h, n, size, size)
    for i in range(n):
        trace += h[i, i]
    for j in range(n):
        for i in range(n):  # on a model that no input can steady, P runs away, and starts again
            critic[i, j] = h[i, j] if trace < design.ceiling else 0.0
        for i in range(size - n):
            gain[i, j] = h[n + i, j]


@equation
def act(memory: Memory, sense: Sense, design: Design) -> tuple[Memory, Vector, Vector]:
    """Learn from the step just taken. Then choose the greedy input, and add a probe."""
    n, latest, error = len(sense.state), memory.latest, subtract(sense.state, sense.goal)
    if design.learns and sense.step > 0:
        change = subtract(sense.state, load(sense.state, latest, 0, 1))
        store(each(wrap, change, 0.0, design.turns), latest, len(design.sizes), 1)
        fit(memory, n, design)
        for _ in range(design.sweeps):
            sweep(memory, n, design)
    store(sense.state, latest, 0, 1)
    for j, limit in enumerate(design.limits):
        u = 0.0
        for i in range(n):
            u -= memory.gain[j, i] * error[i]
        if design.learns:
            tap = push(draw(sense.key, sense.step, PROBE_DRAWS + j) - 0.5, design.sizes[n + j])
            early = sense.step < design.first_steps
            u = design.first_probe * tap if early else u + design.probe * tap
        latest[n + j] = push(u, limit) if design.switches else clip(u, limit)
    return memory, load(design.limits, latest, n, 1), ()


def _formula(memory: Memory) -> LinearFormula:
    return LinearFormula(gain=memory.gain)


@dataclass(frozen=True, repr=False, kw_only=True)
class OnlineCritic(Weighted, Controller, Learner):
    """A critic that learns while it controls: one trial like `CAPS`, with Liu's three modules.

    At each step it refits a linear model by least squares, improves a quadratic critic by value
    iteration on that model, and applies the greedy input u = -K (x - goal), plus a random probe.
    It is told the cost of a step, the inputs' limits and the sizes of the starts, and nothing of
    the plant. Like `LQR` it has no feed-forward term, and expects the plant to rest at zero.

    On `Balance` it keeps all that it has learned from one trial to the next. It hears a cost at
    every step there, where the other learners hear only of failure.

    A run's ``policy`` is the last gain, with no probe. A trial's ``memory`` has the arrays
    ``model``, ``critic`` and ``gain``.

    Parameters
    ----------
    Q
        A matrix over all the states. By default it is that of `Regulate`. On other tasks every
        state weighs one over its size squared: its bound, or its largest start, or else 1. On
        `Tracking` that is divided by 10,000, and the scored state gains 100 over the square of
        its largest start or goal.
    R
        By default that of `Regulate`, or else two over the square of each input's limit.
    probe
        The size of the probe, whose sign is random, as a share of the input's limit. On `Regulate`
        it is a share of the input that costs as much as the worst start, if that is less.
    first_probe
        The same for the first steps, one for each state and input, which have no feedback.
    forgetting
        What is left of a step's weight in the fit, one step later.
    smoothing
        What the filter on the model's data keeps of its last output. It stops sensor noise from
        biasing the fit, and 0 turns it off.
    caution
        The weight of the last model in the fit, against that of the latest step. It keeps noise
        from wrecking the first models. A plant whose state changes wholly in one step does better
        with far less, such as 1e-6, and with a limit on its inputs.
    sweeps
        Sweeps of value iteration in each step.
    max_trials
        On `Balance`, a run that has not succeeded by then is reported as capped.
    """

    probe: Share = 0.005
    first_probe: Share = 0.3
    forgetting: Share = 0.995
    smoothing: Share = 0.9
    caution: Positive = 0.5
    sweeps: Annotated[int, Within(1, 1000)] = 5

    tasks = (SetPoint, Tracking, Balance, Regulate)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothing == 1:
            raise ValueError("smoothing must be below 1, or no data can pass the filter")

    def check(self, task: Task) -> None:
        self.cost(task)
        if not isinstance(task, Balance):
            self.refuse_changed(["max_trials"], "where there is one trial")

    def cost(self, task: Task) -> Array:
        """The matrix W for which a step costs z'Wz, with z = (x - goal, u)."""
        if isinstance(task, Regulate):
            q, cross, r = task.cost_near_rest
        else:
            q = np.diag([size**-2 for size in task.sizes().values()])
            r = np.diag([2 * limit**-2 for limit in task.max_inputs])
            cross = np.zeros((len(q), len(r)))
        if isinstance(task, Tracking):  # the other states must move, if one is to follow a goal
            scored = np.divide(task.output[0], task.reach[0] or 1.0)
            q = 100 * np.outer(scored, scored) + 1e-4 * q
        q, r = self.in_place_of(q, r)
        if not (q.any() and np.linalg.eigvalsh(r)[0] > 1e-12 * r.max()):
            raise ValueError(
                "OnlineCritic needs a cost with a term in the square of some state, and of each "
                "input; give it Q and R"
            )
        cost = np.block([[q, cross], [cross.T, r]])
        if np.linalg.eigvalsh(cost)[0] < -1e-6 * cost.max():
            raise ValueError("with the task's cross term, this Q and R make some costs negative")
        return cost

    def agent(self, task: Task) -> Agent:
        cost, states, limits = self.cost(task), task.plant.states, task.max_inputs
        n, size = len(states), len(cost)
        sizes = np.r_[task.simulator.sizes[:n], limits]  # from the starts, and not from the plant
        if isinstance(task, Regulate):
            worth = np.diag(cost)[:n] @ sizes[:n] ** 2
            sizes[n:] = np.minimum(limits, np.sqrt(worth / np.diag(cost)[n:]))
        design = Design(
            learns=True,
            switches=task.drive is push,
            forgetting=self.forgetting,
            smoothing=self.smoothing,
            caution=self.caution,
            sweeps=self.sweeps,
            first_steps=size,
            first_probe=self.first_probe,
            probe=self.probe,
            limits=limits,
            turns=tuple(math.tau * (name in task.angles) for name in states),
            sizes=tuple(sizes.tolist()),
            ceiling=DIVERGED * float(cost.trace()),
            cost=cost,
        )
        wide = size + n
        shapes = (size, n), (n, n), (size - n, n), wide, wide, (size, wide), (size, n), (size, wide)
        memory = Memory(*(np.zeros(shape) for shape in shapes))
        return Agent(act, memory, design, design._replace(learns=False), formula=_formula)

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        agent = self.agent(task)
        while True:
            trial = yield agent
            left = max(0, agent.settings.first_steps - len(trial.table) + 1)
            settings = agent.settings._replace(first_steps=left)
            agent = agent._replace(memory=trial.memory, settings=settings)
