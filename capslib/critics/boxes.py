"""The actor-critic of Barto, Sutton and Anderson (1983): two tables over boxes of states.

We did not have that paper's text, so there are no equation numbers here. It speaks of a reward of
-1 at a failure. We use a cost of 1, which changes the sign of the critic and nothing else.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from capslib.critics.grids import GridLearner, box, reinforce, td_error
from capslib.critics.saved import BoxesFormula
from capslib.methods import DIVERGED, Agent, Experience, Sense
from capslib.numerics.compiling import equation
from capslib.numerics.draws import normal
from capslib.numerics.vectors import Array, Vector, subtract
from capslib.settings import Discount, NonNegative, Share
from capslib.tasks import Balance, push
from capslib.tasks.disturbances import AGENT_DRAW, draw

#: The rows of the agent's array, which has a column for each box.
ACTOR, CRITIC, ACTOR_TRACE, CRITIC_TRACE = range(4)


class Design(NamedTuple):
    """`BoxesActorCritic` and its task, as compiled code sees them."""

    learns: bool
    action_rate: float
    critic_rate: float
    action_decay: float
    critic_decay: float
    gamma: float
    noise: float
    max_input: float
    edges: Array


@equation
def act(memory: Any, sense: Sense, design: Design) -> tuple[Any, float, Vector]:
    """Learn from the step just taken, and choose the next. It remembers the tables and a box."""
    learns, alpha, beta, action_decay, critic_decay, gamma, sigma, max_input, edges = design
    (tables, before), here = memory, box(subtract(sense.state, sense.goal), edges)
    delta, a = 0.0, push(tables[ACTOR, here], 1.0)
    if learns:
        if sense.step > 0:
            delta = td_error(sense.failure, tables[CRITIC, here], tables[CRITIC, before], gamma)
            reinforce(tables[ACTOR], tables[ACTOR_TRACE], -alpha * delta, action_decay)
            reinforce(tables[CRITIC], tables[CRITIC_TRACE], beta * delta, critic_decay)
        first = draw(sense.key, sense.step, AGENT_DRAW)
        second = draw(sense.key, sense.step, AGENT_DRAW + 1)
        a = push(tables[ACTOR, here] + sigma * normal(first, second), 1.0)
        tables[ACTOR_TRACE, here] += (1 - action_decay) * a
        tables[CRITIC_TRACE, here] += 1 - critic_decay
    return (tables, here), a * max_input, (float(here), tables[CRITIC, here], delta)


def cost_to_go(tables: Array, edges: Array, state: Sequence[float], action: float) -> float:
    """The critic's J, which is the same for both actions."""
    return float(tables[CRITIC, box(tuple(state), edges)])


def _formula(design: Design, memory: Any) -> BoxesFormula:
    tables, _ = memory
    return BoxesFormula.of(design.edges, tables[ACTOR] >= 0, design.max_input)


@dataclass(frozen=True, repr=False, kw_only=True)
class BoxesActorCritic(GridLearner):
    """The ancestor of both papers' methods, with the constants of its authors' experiment.

    The states are cut into boxes, and each box has two numbers that start at zero. The actor's,
    plus noise, gives the sign of the push. The critic's, J, predicts the discounted cost of the
    failure to come. At every step the TD error corrects both, in the boxes lately visited. The
    1983 experiment starts each trial at rest, which is ``Balance(start={})``.

    A run's table gains ``box``, ``j`` and ``td_error``. ``trial.q`` gives J, whatever the action.
    A run's ``policy`` has no noise, and looks up the box of the state minus the goal.

    Parameters
    ----------
    edges
        For each named state, the rising values at which one box ends and the next begins; ``[]``
        ignores that state. The cart-pole has the 162 boxes of 1983. The limit is 10,000 boxes.
    scales
        For each named state, a size: its edges are then zero and ± a quarter of that. Off the
        cart-pole, the default is its bound, or its largest start, or else 1.
    action_rate, critic_rate
        The learning rates, α and β in 1983.
    action_decay, critic_decay
        What is left of each trace after one step, δ and λ in 1983. A trial starts with no traces.
    gamma
        The discount.
    noise
        The standard deviation of the actor's Gaussian noise, σ in 1983.
    max_trials
        A run that has not succeeded by then is reported as capped.
    """

    action_rate: NonNegative = 1000.0
    critic_rate: NonNegative = 0.5
    action_decay: Share = 0.9
    critic_decay: Share = 0.8
    gamma: Discount = 0.95
    noise: NonNegative = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        if 1 in (self.action_decay, self.critic_decay):
            raise ValueError("action_decay and critic_decay must be below 1, or no trace can grow")

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        edges, count = self.boxes(task)
        rates = self.action_rate, self.critic_rate, self.action_decay, self.critic_decay
        design = Design(True, *rates, self.gamma, self.noise, task.max_input, edges)
        frozen, tables = design._replace(learns=False), np.zeros((4, count))
        shown, formula = ("box", "j", "td_error"), partial(_formula, design)
        while np.abs(tables[CRITIC]).max() < DIVERGED and np.isfinite(tables).all():
            critic = partial(cost_to_go, tables, edges)
            agent = Agent(act, (tables, 0), design, frozen, shown, critic, formula)
            tables = (yield agent).memory[0].copy()
            tables[ACTOR_TRACE] = tables[CRITIC_TRACE] = 0.0
