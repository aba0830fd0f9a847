"""ADHDP and random search in JAX.

Failed trials last from one step to thousands, so vmap over whole runs would mostly compute padding.
Each run therefore learns in a jitted while_loop of its own, and the long trials, which are most of
the steps, advance together. As in capslib, they train nothing unless they fail.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from problems import (
    ACTION_EPOCHS,
    CRITIC_EPOCHS,
    FACTORS,
    GAMMA,
    LIU_DT,
    LIU_FORCE,
    MAX_ANGLE,
    MAX_TRIALS,
    MAX_X,
    RATE,
    STEPS,
    Draws,
    cart_pole,
)

jax.config.update("jax_enable_x64", True)

Network = tuple[Array, Array]
GLANCE, STRIDE = 600, 2500  # steps that a trial takes alone, and then between two looks at it
CHUNK = 32  # samples at a time in the actor's batch
WIDTHS = (4, 8, 16, 32, 64, 104)  # the sizes for which the batch of long trials is compiled


def act(actor: Network, state: Array) -> Array:
    return jnp.tanh(actor[1] @ jnp.tanh(actor[0] @ (FACTORS * state)))


def q_value(critic: Network, state: Array, u: Array) -> Array:
    hidden, output = critic
    h = jnp.tanh(hidden[:, :4] @ (FACTORS * state) + hidden[:, 4] * u + hidden[:, 5])
    return output[:6] @ h + output[6]


def move(actor: Network, state: Array) -> Array:
    force = jnp.where(act(actor, state) >= 0, LIU_FORCE, -LIU_FORCE)
    return state + LIU_DT * jnp.stack(cart_pole(state, force, 9.8, jnp.sin, jnp.cos))


def outside(state: Any) -> Array:
    return (abs(state[0]) >= MAX_ANGLE) | (abs(state[2]) >= MAX_X)


def descend(gradient: Callable[[Network], Network], net: Network, epochs: int) -> Network:
    def epoch(_: Array, net: Network) -> Network:
        return jax.tree.map(lambda w, slope: w - RATE * slope, net, gradient(net))

    return lax.fori_loop(0, epochs, epoch, net)


def train(actor: Network, critic: Network, states: Array, length: Array) -> tuple[Network, Network]:
    """The critic on each step of a failed trial in turn, then the actor on all of them."""

    def on_step(t: Array, critic: Network) -> Network:
        before, now = states[t], states[t + 1]
        target = (t + 1 == length) + GAMMA * q_value(critic, now, act(actor, now))
        u = act(actor, before)
        gradient = jax.grad(lambda net: (q_value(net, before, u) - target) ** 2)
        return descend(gradient, critic, CRITIC_EPOCHS)

    critic = lax.fori_loop(0, length, on_step, critic)

    def loss(net: Network, first: Array) -> Array:
        chunk = lax.dynamic_slice_in_dim(states, first, CHUNK)
        q = jax.vmap(lambda state: q_value(critic, state, act(net, state)))(chunk)
        return jnp.where(first + jnp.arange(CHUNK) < length, q**2, 0.0).sum() / length

    def gradient(net: Network) -> Network:
        def add(i: Array, total: Network) -> Network:
            return jax.tree.map(jnp.add, total, jax.grad(loss)(net, i * CHUNK))

        return lax.fori_loop(0, -(-length // CHUNK), add, jax.tree.map(jnp.zeros_like, net))

    return descend(gradient, actor, ACTION_EPOCHS), critic


class Progress(NamedTuple):
    """Where one run stands."""

    actor: Any
    critic: Any
    state: Any
    steps: Any = 0  # of the present trial
    failures: Any = 0
    experience: Any = 0


def pursue(now: Progress, draws: Draws, first_limit: Array, limit: Array) -> Progress:
    """Try and learn until a trial reaches the limit on its steps, or the trials run out."""
    learns = draws.critic is not None

    def attempt(now: Progress, states: Array, limit: Array) -> tuple[Progress, Array]:
        def step(carry: tuple) -> tuple:
            t, state, states = carry
            state = move(now.actor, state)
            return t + 1, state, states.at[t + 1].set(state) if learns else states

        start = draws.starts[now.failures]
        t, state, states = lax.while_loop(
            lambda carry: (carry[0] < limit) & ~outside(carry[1]),
            step,
            (0, start, states.at[0].set(start)),
        )
        return now._replace(state=state, steps=t), states

    def again(carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
        now, states = carry
        if learns:
            actor, critic = train(now.actor, now.critic, states, now.steps)
        else:
            actor, critic = tuple(part[now.failures + 1] for part in draws.actors), None
        now = Progress(actor, critic, now.state, 0, now.failures + 1, now.experience + now.steps)
        return attempt(now, states, limit)

    return lax.while_loop(
        lambda carry: outside(carry[0].state) & (carry[0].failures + 1 < MAX_TRIALS),
        again,
        attempt(now, jnp.zeros((STEPS + CHUNK if learns else 1, 4)), first_limit),
    )[0]


def _begin(draws: Draws) -> Progress:
    return Progress(tuple(part[0] for part in draws.actors), draws.critic, draws.starts[0])


def compile_learner(like: Draws, advance: Callable) -> Callable[..., list[dict[str, Any]]]:
    """A compiled ``study(draws, steps)``, which returns a row for each run."""
    alone = jax.jit(pursue).lower(_begin(like), like, 0, 0).compile()
    together = {
        n: jax.jit(advance)
        .lower((np.zeros((n, 6, 4)), np.zeros((n, 6))), np.zeros((n, 4)), 0)
        .compile()
        for n in WIDTHS
    }

    def study(draws: list[Draws], steps: int) -> list[dict[str, Any]]:
        glance = min(GLANCE, steps)
        runs = [jax.device_get(alone(_begin(one), one, glance, glance)) for one in draws]
        going = range(len(runs))
        while going := [i for i in going if runs[i].steps < steps and not outside(runs[i].state)]:
            some = going[: WIDTHS[-1]]
            width = next(n for n in WIDTHS if n >= len(some))
            batch = [runs[i] for i in np.resize(some, width)]
            actors = tuple(np.array([run.actor[k] for run in batch]) for k in (0, 1))
            count = int(min(STRIDE, *(steps - run.steps for run in batch)))
            ends = together[width](actors, np.array([run.state for run in batch]), count)
            for i, state, failed in zip(some, *jax.device_get(ends), strict=False):
                if failed:  # replay it alone, to have its steps, and go on from there
                    runs[i] = jax.device_get(alone(runs[i], draws[i], steps, glance))
                else:
                    runs[i] = runs[i]._replace(state=state, steps=runs[i].steps + count)
        return [
            {
                "success": not outside(run.state),
                "trials": int(run.failures) + 1,
                "steps": int(run.steps),
                "experience": int(run.experience),
            }
            for run in runs
        ]

    return study
