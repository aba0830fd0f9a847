"""Gymnasium's Pendulum-v1: as a task, as a score for a policy, and learned by SAC."""

import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
lazy import torch
lazy from stable_baselines3 import SAC

import capslib as cl

STARTS = range(200)


def pendulum(state: tuple[float, float], torque: float, p: Any) -> tuple[float, float]:
    """One step of Pendulum-v1."""
    angle, speed = state
    speed = min(max(speed + 0.05 * (15 * math.sin(angle) + 3 * torque), -8.0), 8.0)
    return angle + 0.05 * speed, speed


SWING_UP = cl.Regulate(
    plant=cl.Plant(pendulum, ("angle", "speed"), angles=("angle",), discrete=True, dt=0.05),
    Q=np.diag([1, 0.1]),
    R=0.001,
    max_input=2,
    duration=10,
    start={"angle": (-math.pi, math.pi), "speed": (-1, 1)},
    region={"angle": (-math.pi, math.pi), "speed": (-8, 8)},
)


def mean_cost(act: Callable[[np.ndarray], Any]) -> float:
    """A policy's mean cost over one episode from each start. It acts on rows of observations."""
    envs = [gym.make("Pendulum-v1") for _ in STARTS]
    seen, total = [env.reset(seed=seed)[0] for env, seed in zip(envs, STARTS, strict=True)], 0.0
    for _ in range(envs[0].spec.max_episode_steps):
        torques = np.reshape(act(np.array(seen)), (-1, 1))
        outcomes = [env.step(torque) for env, torque in zip(envs, torques, strict=True)]
        seen, rewards, *_ = zip(*outcomes, strict=True)
        total -= np.mean(rewards)
    return float(total)


def sac(seed: int, steps: int) -> dict[str, float]:
    """Train on one core. Only training is timed."""
    torch.set_num_threads(1)
    model = SAC("MlpPolicy", gym.make("Pendulum-v1"), learning_rate=0.001, seed=seed, device="cpu")
    start = time.process_time()
    model.learn(steps)
    seconds = time.process_time() - start
    cost = mean_cost(lambda seen: model.predict(seen, deterministic=True)[0])
    return {"steps": steps, "seconds": seconds, "cost": cost}
