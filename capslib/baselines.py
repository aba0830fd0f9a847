"""Methods to measure the others against."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from capslib.critics.actors import NetworkLearner, network_agent
from capslib.methods import Agent, Experience
from capslib.tasks import Balance


@dataclass(frozen=True, repr=False, kw_only=True)
class RandomSearch(NetworkLearner):
    """The control for `ADHDP`: a fresh random action network for each trial, and no learning.

    It takes those settings of `ADHDP` that describe the action network, with the same defaults:
    ``hidden``, ``inputs``, ``activation``, ``initial_weights``, ``weight_range``, ``action_bias``
    and ``max_trials``. Under one seed both methods have the same first trial and the same starts.
    """

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience, None]:
        wiring = self.wiring(task)
        while True:
            yield network_agent(self.new_network(rng, task), wiring)
