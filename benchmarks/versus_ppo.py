"""`FittedCritic` against Stable-Baselines3's PPO, until the pole is balanced."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import MAX_ANGLE, STEPS
from timing import Race, timed
lazy import torch
lazy from stable_baselines3 import PPO

import capslib as cl

SEEDS, OWN_SEEDS, FREE_TRIALS = 4, 20, 3


class Liu(gym.Wrapper):
    """Gymnasium's cart-pole with Liu's starts and length of trial."""

    def __init__(self) -> None:
        super().__init__(gym.make("CartPole-v1", max_episode_steps=STEPS))

    def reset(self, **options: Any) -> tuple[Any, dict]:
        _, info = self.env.reset(**options)
        start = np.array([0, 0, self.np_random.uniform(-MAX_ANGLE, MAX_ANGLE), 0])
        self.unwrapped.state = start
        return start.astype(np.float32), info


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
    torch.set_num_threads(1)
    env, test = Liu(), Liu()
    test.reset(seed=1000 + seed)
    model, seconds, success = PPO("MlpPolicy", env, seed=seed, device="cpu"), 0.0, False
    while not success and model.num_timesteps < cap:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        success = any(balances(model.policy, test) for _ in range(FREE_TRIALS))
    return {"success": success, "seconds": seconds}


def fitted(seed: int) -> dict[str, Any]:
    seconds, run = timed(cl.simulate, cl.FittedCritic(), cl.Balance(), seed=seed)
    return run.outcome | {"seconds": seconds}


def against_ppo(quick: bool) -> Race:
    """The mean time of one run on one core. A capped run of PPO counts with what it used."""
    seeds, own_seeds, cap = (2, 2, 2048) if quick else (SEEDS, OWN_SEEDS, 30 * 2048)
    cl.study(cl.FittedCritic(), cl.Balance(), runs=2)  # to compile
    ours = pd.DataFrame(map(fitted, range(own_seeds)))
    theirs = pd.DataFrame(Parallel(-1)(delayed(ppo)(seed, cap) for seed in range(seeds)))
    if not ours["success"].all():
        raise SystemExit("FittedCritic did not balance the pole")
    return Race("FittedCritic, one run", ours["seconds"].mean(), theirs["seconds"].mean())
