"""ADHDP and random search as a Gymnasium loop with NumPy networks."""

from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np
from problems import ACTION_EPOCHS, CRITIC_EPOCHS, FACTORS, GAMMA, MAX_TRIALS, RATE, Draws
from timing import once

from capslib.numerics.vectors import Array

Network = tuple[Array, Array]
SWAP = [2, 3, 0, 1]  # Gymnasium puts the cart first


def attempt(env: gym.Env, actor: Network, start: Array) -> tuple[Array, bool]:
    """One trial: a row a step of the scaled state and the action, and whether it failed."""
    env.reset()
    plant: Any = env.unwrapped
    plant.state = start[SWAP]
    rows, failed, finished = [], False, False
    while True:
        z = FACTORS * plant.state[SWAP]  # the observation is only float32
        u = np.tanh(actor[1] @ np.tanh(actor[0] @ z))
        rows.append((*z.tolist(), u))
        if failed or finished:
            return np.array(rows), failed
        _, _, failed, finished, _ = env.step(int(u >= 0))


def train_critic(critic: Network, table: Array) -> None:
    hidden, output = critic
    inputs = np.column_stack([table, np.ones(len(table))])
    for t in range(1, len(table)):
        q_now = output[:6] @ np.tanh(hidden @ inputs[t]) + output[6]
        target, before = (t == len(table) - 1) + GAMMA * q_now, inputs[t - 1]
        for _ in range(CRITIC_EPOCHS):
            h = np.tanh(hidden @ before)
            change = 2 * RATE * (output[:6] @ h + output[6] - target)
            hidden -= (change * output[:6] * (1 - h * h))[:, None] * before
            output[:6] -= change * h
            output[6] -= change


def train_actor(actor: Network, critic: Network, z: Array) -> None:
    hidden, output = actor
    fixed, by_u = z @ critic[0][:, :4].T + critic[0][:, 5], critic[0][:, 4]
    for _ in range(ACTION_EPOCHS):
        h = np.tanh(z @ hidden.T)
        u = np.tanh(h @ output)
        g = np.tanh(fixed + u[:, None] * by_u)
        q = g @ critic[1][:6] + critic[1][6]
        change = 2 * RATE / len(z) * q * ((1 - g * g) @ (critic[1][:6] * by_u)) * (1 - u * u)
        hidden -= (change[:, None] * output * (1 - h * h)).T @ z
        output -= change @ h


def run(draws: Draws, steps: int, spent: Counter) -> dict[str, Any]:
    """One run's results. The seconds for each part of the work are added to ``spent``."""
    env = gym.make("CartPole-v1", max_episode_steps=steps)
    critic = draws.critic and tuple(part.copy() for part in draws.critic)
    experience = 0
    for trial in range(MAX_TRIALS):
        if trial == 0 or not critic:
            actor = tuple(part[trial].copy() for part in draws.actors)
        seconds, (table, failed) = once(attempt, env, actor, draws.starts[trial])
        spent["acting"] += seconds
        if not failed or trial + 1 == MAX_TRIALS:
            break
        experience += len(table) - 1
        if critic:
            spent["critic"] += once(train_critic, critic, table).seconds
            spent["actor"] += once(train_actor, actor, critic, table[:-1, :4]).seconds
    last = len(table) - 1
    return {"success": not failed, "trials": trial + 1, "steps": last, "experience": experience}
