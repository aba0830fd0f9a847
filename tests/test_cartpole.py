"""The plant and its integrators, against SymPy, SciPy and Gymnasium."""

import numpy as np
import pytest
import sympy as sp
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import STATES, rates
from scipy.integrate import solve_ivp

from capslib import CAPS, Balance, CartPole, RandomSearch, SetPoint, simulate
from capslib.plants.integrators import euler, rk4


@pytest.fixture(scope="module")
def lagrange():
    """The two accelerations, from a cart's and a uniform rod's energies and their dissipation."""
    t, u, g, cart, pole, half, wheels, hinge = sp.symbols("t u g M m l c h")
    q = sp.Matrix([sp.Function("theta")(t), sp.Function("x")(t)])
    theta, x = q
    centre = sp.Matrix([x + half * sp.sin(theta), half * sp.cos(theta)])
    speed, inertia = centre.diff(t), pole * (2 * half) ** 2 / 12
    kinetic = (cart * x.diff(t) ** 2 + pole * speed.dot(speed) + inertia * theta.diff(t) ** 2) / 2
    lagrangian = sp.Matrix([kinetic - pole * g * centre[1]])
    balance = lagrangian.jacobian(q.diff(t)).diff(t) - lagrangian.jacobian(q) - sp.Matrix([[0, u]])
    dissipation = sp.Matrix([(wheels * x.diff(t) ** 2 + hinge * theta.diff(t) ** 2) / 2])
    balance += dissipation.jacobian(q.diff(t))
    unknowns, state = sp.symbols("a:2"), sp.symbols("s:4")
    names = [
        *zip(q.diff(t, 2), unknowns, strict=True),
        *zip(q.diff(t), state[1::2], strict=True),
        *zip(q, state[::2], strict=True),
    ]
    mass, force = sp.linear_eq_to_matrix(balance.subs(names).expand(), unknowns)
    return sp.lambdify([state, u, g, cart, pole, half, wheels, hinge], list(mass.LUsolve(force)))


@given(
    state=st.tuples(*[st.floats(-10, 10)] * 4),
    u=st.floats(-20, 20),
    constants=st.tuples(*[st.floats(0.05, 20)] * 4),
)
def test_dynamics_follow_from_the_lagrangian(lagrange, state, u, constants):
    names = ("gravity", "cart_mass", "pole_mass", "half_length")
    plant = CartPole(**dict(zip(names, constants, strict=True)))
    turn, push = lagrange(state, u, *constants, 0, 0)
    expected = [state[1], turn, state[3], push]
    assert_allclose(plant.dynamics(state, u, plant.params), expected, rtol=1e-9, atol=1e-9)
    assert_allclose(rates(state, u, *constants), expected, rtol=1e-9, atol=1e-9)


@given(
    state=st.tuples(*[st.floats(-10, 10)] * 4),
    u=st.floats(-20, 20),
    constants=st.tuples(*[st.floats(0.05, 20)] * 6),
    gain=st.floats(-3, 3),
)
def test_friction_follows_from_the_dissipation_function(lagrange, state, u, constants, gain):
    names = ("gravity", "cart_mass", "pole_mass", "half_length", "cart_friction", "hinge_friction")
    plant = CartPole(**dict(zip(names, constants, strict=True)), actuator_gain=gain)
    turn, push = lagrange(state, gain * u, *constants)
    expected = [state[1], turn, state[3], push]
    assert_allclose(plant.dynamics(state, u, plant.params), expected, rtol=1e-9, atol=1e-9)


def exact(start, u, time, *constants):
    def slope(_, state):
        return rates(state, u, *constants)

    return solve_ivp(slope, (0, time), start, "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]


@pytest.mark.parametrize(("integrate", "order"), [(euler, 1), (rk4, 4)])
def test_order_of_convergence(integrate, order):
    plant, start, errors = CartPole(), (0.4, -0.5, 0.1, 0.3), []
    for steps in (100, 200):
        state = start
        for _ in range(steps):
            state = integrate(plant.dynamics, state, 2.0, plant.params, 0.5 / steps)
        errors.append(np.linalg.norm(state - exact(start, 2.0, 0.5, 9.81)))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


def test_a_compiled_run_of_another_plant_agrees_with_solve_ivp():
    plant = CartPole(gravity=3.7, cart_mass=2, pole_mass=0.7, half_length=0.3)
    start = (0.5, -1.0, 0.2, 0.4)
    task = SetPoint(plant, start=dict(zip(STATES, start, strict=True)), dt=0.002, duration=3)
    end = simulate(CAPS(eta=0), task).to_pandas().iloc[-1]
    assert end["time"] == pytest.approx(3)
    assert_allclose(end[STATES], exact(start, 0, 3, 3.7, 2, 0.7, 0.3), atol=1e-7)


def test_trials_match_gymnasium_step_for_step_and_fail_with_it():
    order, causes = ["x", "x_dot", "theta", "theta_dot"], set()
    task = Balance(start={"theta": (-0.2, 0.2), "x": (-2.3, 2.3)}, duration=10)
    for trial in simulate(RandomSearch(max_trials=40), task, seed=1).history[:-1]:
        table, env = trial.to_pandas(), CartPoleEnv()
        env.reset(seed=0)
        states = table[order].to_numpy()
        assert set(table["u"]) <= {-10, 10}
        assert len(table) == trial.steps + 1
        for step, u in enumerate(table["u"][:-1], start=1):
            env.state = states[step - 1]
            ended = env.step(int(u > 0))[2]
            assert_allclose(states[step], env.state, rtol=0, atol=1e-13)
            assert ended == (step == trial.steps)
        causes.add("cart" if abs(states[-1, 0]) > 2.4 else "pole")
    assert causes == {"cart", "pole"}
