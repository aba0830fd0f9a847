"""A learned policy, which can be called, tried on other tasks, and saved."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from capslib.methods import Agent, Controller, Sense
from capslib.numerics.pickling import Portable
from capslib.numerics.vectors import Vector, lone
from capslib.policies.ports import Ports
from capslib.policies.saving import read, write
from capslib.settings import numbers_for
from capslib.tasks import Task


@dataclass(frozen=True, repr=False, eq=False)
class Policy(Portable, Controller):
    """What a run has learned, held fixed. Call it at a state, or pass it to `simulate` or `study`.

    Get one from ``run.policy``, or from `load`.
    """

    learned: Agent
    ports: Ports

    @classmethod
    def of(cls, agent: Agent, task: Task) -> Policy:
        """The policy of an agent on this task."""
        return cls(agent.held_fixed(), Ports.of(task))

    def __call__(self, state: Sequence[float], goal: Sequence[float] | None = None) -> Any:
        """The input at a state: a float, or a tuple for several. The goal is zero if none."""
        names, agent = self.ports.states, self.learned
        aim = (0.0,) * len(names) if goal is None else numbers_for("goal", goal, names)
        at = self.ports.wrapped(numbers_for("state", state, names), aim)
        with np.errstate(all="ignore"):
            _, u, _ = agent.act(deepcopy(agent.memory), Sense(at, aim, 0.0, 0.0), agent.settings)
        inputs: Vector = self.ports.driven(np.ravel(u).tolist())
        return lone(inputs)

    def agent(self, task: Task) -> Agent:
        for what in "states", "inputs":
            if (own := getattr(self.ports, what)) != (theirs := getattr(task.plant, what)):
                raise ValueError(f"this policy is for the {what} {own}, not {theirs}")
        if self.learned.formula is None or self.ports.kept_by(Ports.of(task)):
            return self.learned
        return self.ports.around(self.learned)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the weights as JSON. [Saved policies](policies.md) gives the format."""
        agent, ports = self.learned, self.ports
        if agent.formula is None:
            raise ValueError(
                "only the library's own methods have a formula to save; keep this one with pickle"
            )
        formula = agent.formula(agent.memory)
        formula.check(len(ports.states), len(ports.inputs))
        if not self._acts_like(Policy(formula.agent(), ports)):
            raise ValueError(
                f"this policy does not act as its {formula.kind} formula does; keep it with pickle"
            )
        write(path, ports, formula)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Policy:
        """Read what `save` wrote. It needs no plant, and runs no code from the file."""
        ports, formula = read(path)
        return cls(formula.agent(), ports)

    def _acts_like(self, other: Policy) -> bool:
        """Compare at states of many sizes, since a subclass may have changed how a method acts."""
        directions = np.random.default_rng(0).normal(size=(40, len(self.ports.states)))
        states = directions * np.geomspace(1e-3, 10, 40)[:, None]
        ours, theirs = ([policy(state) for state in states] for policy in (self, other))
        return np.allclose(ours, theirs, rtol=1e-6, atol=1e-12)

    def __repr__(self) -> str:
        return f"<Policy from {', '.join(self.ports.states)} to {', '.join(self.ports.inputs)}>"
