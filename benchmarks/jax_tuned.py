"""JAX tuned by hand: the run as the last axis, vectorisable functions, and a thread a core."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax_learners
import numpy as np
from jax import Array, lax
from joblib import cpu_count
from problems import (
    ALPHA,
    CAPS_DT,
    CAPS_FORCE,
    CENTRES,
    ETA,
    FACTORS,
    LIU_DT,
    LIU_FORCE,
    WIDTHS,
    Draws,
    cart_pole,
)

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # each thread runs its own calls

# Compile each loop into one function, which XLA otherwise does only for tiny loops. The flags hold
# for the whole process, so this module needs one of its own.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000 "
    "--xla_cpu_prefer_vector_width=512"
)

BLOCK = 128


def _series(first: int, angle: Array) -> Array:
    """The Taylor series of cos (first = 0) or sin (1). XLA's own are scalar calls in float64."""
    turns = jnp.rint(angle / math.pi)
    r, total = angle - turns * math.pi, 0.0
    for n in reversed(range(11)):
        total = total * (r * r) + (-1) ** n / math.factorial(2 * n + first)
    return (1 - 2 * (turns - 2 * jnp.floor(turns / 2))) * total * r**first


sin, cos = partial(_series, 1), partial(_series, 0)


def moved(state: tuple, dt: float, rates: tuple) -> tuple:
    return tuple(value + dt * rate for value, rate in zip(state, rates, strict=True))


def rk4(state: tuple, u: Array) -> tuple:
    k = [cart_pole(state, u, 9.81, sin, cos)]
    for dt in (CAPS_DT / 2, CAPS_DT / 2, CAPS_DT):
        k.append(cart_pole(moved(state, dt, k[-1]), u, 9.81, sin, cos))
    return moved(state, CAPS_DT / 6, [a + d + 2 * (b + c) for a, b, c, d in zip(*k, strict=True)])


def memberships(value: Array, centres: Any, widths: Any) -> Array:
    place, centres = np.arange(5)[:, None], centres[:, None]
    beyond = ((place == 0) & (value < centres)) | ((place == 4) & (value > centres))
    return jnp.where(beyond, 1.0, jnp.exp(-0.5 * ((value - centres) / widths[:, None]) ** 2))


def fuzzy(error: tuple) -> Array:
    first, second = map(memberships, error, CENTRES, WIDTHS, strict=True)
    return ((first / (sum(first) * sum(second)))[:, None] * second).reshape(25, -1)


def caps(features: Callable[[tuple], Array], start: Array, steps: Array) -> dict[str, Array]:
    def step(t: Array, carry: tuple) -> tuple:
        state, w, last_phi, last_u, delta_u, last_d, cost, fell = carry
        d = jnp.sqrt(state[0] ** 2 + state[1] ** 2 + ALPHA * last_u**2)
        slope = jnp.where(d > last_d, jnp.where(delta_u < 0, -1.0, 1.0), 0.0)
        w = w - ETA * d * slope * CAPS_DT * last_phi
        phi = features(state[:2])
        u = jnp.clip(sum(w * phi), -CAPS_FORCE, CAPS_FORCE)
        cost += jnp.where(t >= steps // 2, state[0] ** 2, 0.0)
        state = rk4(state, u)
        return state, w, phi, u, u - last_u, d, cost, fell | (abs(state[0]) >= jnp.pi / 2)

    state, zero = tuple(start), jnp.zeros_like(start[0])
    zeros = jnp.zeros_like(features(state[:2]))
    end = lax.fori_loop(0, steps, step, (state, zeros, zeros, zero, zero, zero, zero, zero > 0))
    return {"rms_error": jnp.sqrt(end[-2] / (steps // 2)), "fell": end[-1], "x": end[0][2]}


def compile_caps(controller: str, runs: int) -> Callable[..., dict[str, Any]]:
    """A compiled ``study(starts, steps)``, which works in blocks that fit the cache."""
    width = min(BLOCK, 8 * math.ceil(runs / cpu_count() / 8))
    function = jax.jit(partial(caps, fuzzy if controller == "fuzzy" else jnp.stack))
    compiled = function.lower(np.zeros((4, width)), 0).compile()

    def study(starts: Any, steps: int) -> dict[str, Any]:
        blocks = np.resize(starts, (math.ceil(runs / width), width, 4))
        with ThreadPoolExecutor(cpu_count()) as pool:
            parts = list(pool.map(lambda block: jax.device_get(compiled(block.T, steps)), blocks))
        return {name: np.concatenate([part[name] for part in parts])[:runs] for name in parts[0]}

    return study


def tanh(x: Array) -> Array:
    """A continued fraction for tanh(x/8), doubled three times, as in capslib."""
    y = 0.125 * jnp.clip(x, -20, 20)
    s = y * y
    top, bottom = (
        y * (135135 + s * (17325 + s * (378 + s))),
        135135 + s * (62370 + s * (3150 + 28 * s)),
    )
    for _ in range(3):
        top, bottom = 2 * top * bottom, top * top + bottom * bottom
    return top / bottom


def advance(actors: tuple[Array, Array], states: Array, steps: Array) -> tuple[Array, Array]:
    """The states after so many steps, and which failed. Only the action's sign matters here."""
    hidden, output = (actors[0] * FACTORS).transpose(2, 1, 0), actors[1].T

    def step(_: Array, carry: tuple) -> tuple:
        state, failed = carry
        h = tanh(sum(row * value for row, value in zip(hidden, state, strict=True)))
        force = jnp.where(sum(output * h) >= 0, LIU_FORCE, -LIU_FORCE)
        state = moved(state, LIU_DT, cart_pole(state, force, 9.8, sin, cos))
        return state, failed | jax_learners.outside(state)

    state, failed = lax.fori_loop(0, steps, step, (tuple(states.T), jnp.zeros(len(states), bool)))
    return jnp.stack(state, axis=1), failed


def compile_learner(like: Draws) -> Callable[..., list[dict[str, Any]]]:
    """A compiled ``study(draws, steps)``, whose threads take the runs in shares."""
    alone = jax_learners.compile_learner(like, advance)

    def study(draws: list[Draws], steps: int) -> list[dict[str, Any]]:
        size = min(jax_learners.WIDTHS[-1], math.ceil(len(draws) / cpu_count()))
        shares = [draws[first : first + size] for first in range(0, len(draws), size)]
        with ThreadPoolExecutor(cpu_count()) as pool:
            return [row for part in pool.map(alone, shares, [steps] * len(shares)) for row in part]

    return study
