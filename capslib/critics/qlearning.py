"""Q-learning with eligibility traces: the value function approach of Naba's section 2.1.

Naba maximises a reward. Here Q is a cost, as everywhere in the library, so max becomes min.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from capslib.critics.grids import GridLearner, box, cell_count, gaussians, reinforce, td_error
from capslib.critics.saved import BoxesFormula, BumpsFormula
from capslib.methods import DIVERGED, Agent, Experience, Sense
from capslib.numerics.compiling import equation
from capslib.numerics.vectors import Array, Vector, multiply, subtract
from capslib.settings import Discount, NonNegative, Share, Within
from capslib.tasks import Balance
from capslib.tasks.disturbances import AGENT_DRAW, draw

#: The rows of the agent's array: each action's weights, their traces, and room for the features.
LEFT, RIGHT, TRACES, FEATURES = 0, 1, 2, 4


class Design(NamedTuple):
    """`QLearning` and its task, as compiled code sees them."""

    learns: bool
    eta: float
    gamma: float
    trace_decay: float
    epsilon: float
    max_input: float
    edges: Array
    factors: Vector
    bumps: int  # 0 for a table
    width: float


@equation
def encode(error: Vector, tables: Array, design: Design) -> tuple[int, int]:
    """Write down the features, which are dQ/dw. Return the range outside which they are zero."""
    if design.bumps:
        gaussians(multiply(design.factors, error), design.bumps, design.width, tables[FEATURES])
        return 0, tables.shape[1]
    here = box(error, design.edges)
    tables[FEATURES, here] = 1.0
    return here, here + 1


@equation
def q_values(tables: Array, first: int, end: int) -> tuple[float, float]:
    """Q = w'phi, for a push to the left and for one to the right."""
    left = right = 0.0
    for i in range(first, end):
        left += tables[LEFT, i] * tables[FEATURES, i]
        right += tables[RIGHT, i] * tables[FEATURES, i]
    return left, right


@equation
def update(tables: Array, delta: float, eta: float, gamma: float, trace_decay: float) -> None:
    """w += eta delta G (eq. 5, with a trace), and then G fades by kappa gamma."""
    for action in (LEFT, RIGHT):
        reinforce(tables[action], tables[TRACES + action], eta * delta, trace_decay * gamma)


@equation
def epsilon_greedy(left: float, right: float, sense: Sense, epsilon: float) -> int:
    """The action with the lower Q. With chance epsilon, or at a tie, a coin decides."""
    if left == right or draw(sense.key, sense.step, AGENT_DRAW) < epsilon:
        return RIGHT if draw(sense.key, sense.step, AGENT_DRAW + 1) < 0.5 else LEFT
    return RIGHT if right < left else LEFT


@equation
def act(memory: Any, sense: Sense, design: Design) -> tuple[Any, float, Vector]:
    """Learn from the step just taken, and choose the next. It keeps the tables and its last Q."""
    tables, q_before = memory
    first, end = encode(subtract(sense.state, sense.goal), tables, design)
    left, right = q_values(tables, first, end)
    delta, action = 0.0, RIGHT if right <= left else LEFT
    if design.learns:
        if sense.step > 0:
            delta = td_error(sense.failure, min(left, right), q_before, design.gamma)  # eq. 6
            update(tables, delta, design.eta, design.gamma, design.trace_decay)
            left, right = q_values(tables, first, end)
        action = epsilon_greedy(left, right, sense, design.epsilon)
        for i in range(first, end):
            tables[TRACES + action, i] += tables[FEATURES, i]
    q, u = (right, design.max_input) if action == RIGHT else (left, -design.max_input)
    return (tables, q), u, (left, right, delta)


def q_value(tables: Array, design: Design, state: Sequence[float], action: float) -> float:
    """Q of a push with the sign of the action."""
    own = tables.copy()
    return float(q_values(own, *encode(tuple(state), own, design))[RIGHT if action >= 0 else LEFT])


def _formula(design: Design, memory: Any) -> BoxesFormula | BumpsFormula:
    tables, _ = memory
    if not design.bumps:
        return BoxesFormula.of(design.edges, tables[RIGHT] <= tables[LEFT], design.max_input)
    grid = {"factors": design.factors, "bumps": design.bumps, "width": design.width}
    return BumpsFormula(**grid, left=tables[LEFT], right=tables[RIGHT], force=design.max_input)


@dataclass(frozen=True, repr=False, kw_only=True)
class QLearning(GridLearner):
    """Learn Q(state, action) at every step, and take the action with the lower Q.

    This is the method that Naba reviews and sets aside. The paper runs no experiment with it, so
    **the features and all defaults are ours**, tuned on Liu's cart-pole. Q starts at zero, and
    the only cost is 1 at a failure. As in the paper's formula, traces add up, and a random action
    does not cut them. A trial starts with none.

    A run's table gains ``q_left``, ``q_right`` and ``td_error``. A run's ``policy`` does not
    explore, pushes right at a tie, and acts on the state minus the goal.

    Parameters
    ----------
    approximator
        A ``"table"`` over the boxes of `BoxesActorCritic`, or a weighted sum of normalised
        ``"gaussian"`` bumps on a grid. The limit is 10,000 boxes or bumps.
    eta
        The learning rate, which eq. (5) calls α.
    gamma
        The discount.
    trace_decay
        κ: each step multiplies the traces by κγ. With 0, a table follows eq. (5) to the letter.
    epsilon
        The chance, at each step of every trial, that a coin picks the action.
    edges
        The table's boxes, as for `BoxesActorCritic`.
    scales
        For each named state, a size. The outermost bumps are at ± that, and beyond three times
        that Q stays level; a table has edges at zero and ± a quarter of it. Off the cart-pole, the
        default is the state's bound, or its largest start, or else 1.
    bumps, width
        How many Gaussians there are along each state, and their standard deviation as a share of
        their spacing.
    max_trials
        A run that has not succeeded by then is reported as capped.
    """

    approximator: Literal["table", "gaussian"] = "table"
    eta: NonNegative = 0.15
    gamma: Discount = 0.99
    trace_decay: Share = 0.8
    epsilon: Share = 0.001
    bumps: Annotated[int, Within(2)] = 3
    width: Annotated[float, Within(0.05, 100)] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        unused = ("bumps", "width") if self.approximator == "table" else ("edges",)
        self.refuse_changed(unused, f"with approximator={self.approximator!r}")

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        tuned = task.plant.presets.get("QLearning", {})
        factors = tuple(1 / size for size in task.sizes(tuned | dict(self.scales or {})).values())
        if self.approximator == "table":
            (edges, count), bumps = self.boxes(task), 0
        else:
            edges, bumps = np.empty((0, 0)), self.bumps
            count = cell_count([bumps] * len(factors), "use fewer bumps")
        rates = self.eta, self.gamma, self.trace_decay, self.epsilon
        design = Design(True, *rates, task.max_input, edges, factors, bumps, self.width)
        frozen, tables = design._replace(learns=False), np.zeros((5, count))
        shown, formula = ("q_left", "q_right", "td_error"), partial(_formula, design)
        while np.abs(tables).max() < DIVERGED:
            critic = partial(q_value, tables, design)
            agent = Agent(act, (tables, 0.0), design, frozen, shown, critic, formula)
            tables = (yield agent).memory[0].copy()
            tables[TRACES:] = 0.0
