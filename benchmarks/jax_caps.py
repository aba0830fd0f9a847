"""CAPS in idiomatic JAX: one run as a loop over small arrays, under vmap and jit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from problems import ALPHA, CAPS_DT, CAPS_FORCE, CENTRES, ETA, WIDTHS, cart_pole

jax.config.update("jax_enable_x64", True)


def rk4(state: Array, u: Array) -> Array:
    def rates(at: Array) -> Array:
        return jnp.stack(cart_pole(at, u, 9.81, jnp.sin, jnp.cos))

    k1 = rates(state)
    k2 = rates(state + CAPS_DT / 2 * k1)
    k3 = rates(state + CAPS_DT / 2 * k2)
    k4 = rates(state + CAPS_DT * k3)
    return state + CAPS_DT / 6 * (k1 + k4 + 2 * (k2 + k3))


def fuzzy(error: Array) -> Array:
    value, place = error[:, None], np.arange(5)
    beyond = ((place == 0) & (value < CENTRES)) | ((place == 4) & (value > CENTRES))
    member = jnp.where(beyond, 1.0, jnp.exp(-0.5 * ((value - CENTRES) / WIDTHS) ** 2))
    member = member / member.sum(axis=1, keepdims=True)
    return jnp.outer(member[0], member[1]).ravel()


FEATURES = {"linear": lambda error: error, "fuzzy": fuzzy}


def run(features: Callable[[Array], Array], start: Array, steps: Array) -> dict[str, Array]:
    def step(t: Array, carry: tuple) -> tuple:
        state, w, last_phi, last_u, delta_u, last_d, cost, fell = carry
        error = state[:2]
        d = jnp.sqrt(jnp.sum(error**2) + ALPHA * last_u**2)
        slope = jnp.where(d > last_d, jnp.where(delta_u < 0, -1.0, 1.0), 0.0)
        w = w - ETA * d * slope * CAPS_DT * last_phi
        phi = features(error)
        u = jnp.clip(jnp.sum(w * phi), -CAPS_FORCE, CAPS_FORCE)
        cost += jnp.where(t >= steps // 2, error[0] ** 2, 0.0)
        state = rk4(state, u)
        return state, w, phi, u, u - last_u, d, cost, fell | (abs(state[0]) >= jnp.pi / 2)

    zeros = jnp.zeros_like(features(start[:2]))
    end = lax.fori_loop(0, steps, step, (start, zeros, zeros, 0.0, 0.0, 0.0, 0.0, False))
    return {"rms_error": jnp.sqrt(end[-2] / (steps // 2)), "fell": end[-1], "x": end[0][2]}


def compile_caps(controller: str, runs: int) -> Callable[..., dict[str, Any]]:
    """A compiled ``study(starts, steps)``. It returns the end state, so the cart is not dropped."""
    batched = jax.jit(jax.vmap(partial(run, FEATURES[controller]), in_axes=(0, None)))
    compiled = batched.lower(np.zeros((runs, 4)), 0).compile()
    return lambda starts, steps: jax.device_get(compiled(starts, steps))
