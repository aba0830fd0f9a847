"""`FittedCritic` against Stable-Baselines3's PPO, until the pole is balanced."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from gym_loop import SWAP
from joblib import Parallel, delayed
from problems import MAX_ANGLE, STEPS
from timing import at_least, figure, span, table, timed

import capslib as cl

FREE_TRIALS = 3


class Liu(gym.Wrapper):
    """Gymnasium's cart-pole with Liu's starts and length of trial, counting its failures."""

    def __init__(self) -> None:
        super().__init__(gym.make("CartPole-v1", max_episode_steps=STEPS))
        self.failures = 0

    def reset(self, **options: Any) -> tuple[Any, dict]:
        _, info = self.env.reset(**options)
        start = np.array([self.np_random.uniform(-MAX_ANGLE, MAX_ANGLE), 0, 0, 0])[SWAP]
        self.unwrapped.state = start
        return start.astype(np.float32), info

    def step(self, action: Any) -> tuple:
        outcome = self.env.step(action)
        self.failures += outcome[2]
        return outcome


def balances(policy: Any, env: Liu) -> bool:
    """Whether the greedy policy lasts one whole trial. NumPy is quicker at this than PyTorch."""
    layers = (*policy.mlp_extractor.policy_net[::2], policy.action_net)
    *hidden, (weights, bias) = [
        (a.weight.detach().numpy(), a.bias.detach().numpy()) for a in layers
    ]
    seen, failed, finished = env.reset()[0], False, False
    while not (failed or finished):
        for w, b in hidden:
            seen = np.tanh(w @ seen + b)
        seen, _, failed, finished, _ = env.step(int((weights @ seen + bias).argmax()))
    return not failed


def ppo(seed: int, cap: int) -> dict[str, Any]:
    """Train on one core, and try the policy after each update. Only training is timed."""
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    env, test = Liu(), Liu()
    test.reset(seed=1000 + seed)
    model, seconds, success = PPO("MlpPolicy", env, seed=seed, device="cpu"), 0.0, False
    while not success and model.num_timesteps < cap:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        success = any(balances(model.policy, test) for _ in range(FREE_TRIALS))
    counts = {"trials": env.failures + success, "experience": model.num_timesteps}
    return {"success": success, "seconds": seconds} | counts


def fitted(seed: int) -> dict[str, Any]:
    seconds, run = timed(cl.simulate, cl.FittedCritic(), cl.Balance(), seed=seed)
    return run.outcome | {"seconds": seconds}


def section(quick: bool) -> str:
    seeds, own_seeds, cap = (2, 2, 2048) if quick else (4, 20, 30 * 2048)
    ours = pd.DataFrame(map(fitted, range(own_seeds)))
    theirs = pd.DataFrame(Parallel(-1)(delayed(ppo)(seed, cap) for seed in range(seeds)))
    if not ours["success"].all():
        raise SystemExit("FittedCritic did not balance the pole")
    bound = "" if theirs["success"].all() else "at least "
    rows = []
    for name, column, show, target in (
        ("time", "seconds", span, 100),
        ("trials", "trials", figure, 20),
    ):
        mine, other = ours[column].mean(), theirs[column].mean()
        row = {"Measure": f"Mean {name}", "FittedCritic": show(mine), "PPO": bound + show(other)}
        row |= at_least(other / mine, target)
        rows.append(row | {"Ratio": bound + row["Ratio"]})
    each = [
        {
            "PPO's seed": str(run.Index),
            "Outcome": "balanced" if run.success else "capped",
            "Time": span(run.seconds),
            "Trials": f"{run.trials:,}",
            "Steps": f"{run.experience:,}",
        }
        for run in theirs.itertuples()
    ]
    return f"""## Against PPO

PPO, proximal policy optimisation, is the usual first choice in deep reinforcement learning.
Both learn on Liu's cart-pole, from his starts, until a trial lasts {STEPS:,} steps. Each run has
one core. `FittedCritic` has {own_seeds} seeds, and is charged for everything, its last trial too.

PPO has {seeds} seeds, Stable-Baselines3's defaults (so float32) and Gymnasium's reward. After each
update its greedy policy gets {FREE_TRIALS} tries at a whole trial. Those cost it no time, and only
a success counts as a trial. A run is capped at {cap:,} steps, and counts with what it has used.

The two do different work: `FittedCritic` has features and scales chosen for this plant, and PPO
has no such knowledge.

{table(rows)}

{table(each)}"""
