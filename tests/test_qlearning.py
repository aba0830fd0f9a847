"""Q-learning against a plain version in Naba's terms of reward, and against an exact answer."""

import itertools
import math
from dataclasses import fields, replace

import numpy as np
import pytest
from references import STATES

from capslib import Balance, Plant, QLearning, simulate, study
from capslib.critics.grids import gaussians
from capslib.tasks.disturbances import AGENT_DRAW, draw

EDGES = [np.radians([-6, -1, 0, 1, 6]), np.radians([-50, 50]), [-0.8, 0.8], [-0.5, 0.5]]
SHORT = Balance(duration=6)
BOTH = pytest.mark.parametrize("approximator", ["table", "gaussian"])


def one_hot(state):
    place = list(map(np.digitize, state, EDGES, strict=True))
    return np.eye(1, 162, np.ravel_multi_index(place, (6, 3, 3, 3)))[0]


def bumps_at(z, bumps=3, width=0.5):
    centres = np.array(list(itertools.product(np.linspace(-1, 1, bumps), repeat=len(z))))[:, ::-1]
    distances = (np.clip(z, -3, 3) - centres) / (width * 2 / (bumps - 1))
    heights = np.exp(-0.5 * (distances**2).sum(axis=1))
    return heights / heights.sum()


FEATURES = {"table": one_hot, "gaussian": lambda s: bumps_at(np.divide(s, [0.1, 0.7, 1.2, 1.5]))}


@np.errstate(over="ignore")  # the hash behind the draws wraps round on purpose
def reference_trial(omega, trial, method):
    """Change the weights in place, and return the forces. Row 0 is left and row 1 is right."""
    phi, trace = FEATURES[method.approximator], np.zeros_like(omega)
    state, forces = np.array(trial.start), []
    for t in range(SHORT.steps):
        q = omega @ phi(state)
        luck, coin = (draw(trial.key, t, AGENT_DRAW + k) for k in (0, 1))
        a = int(coin < 0.5) if luck < method.epsilon or q[0] == q[1] else q.argmax()
        forces.append(20 * a - 10)
        after = np.array(SHORT.step(tuple(state), forces[-1]))
        fell = abs(after[0]) >= math.radians(12) or abs(after[2]) >= 2.4
        delta = (-1 if fell else method.gamma * (omega @ phi(after)).max()) - q[a]
        trace *= method.trace_decay * method.gamma
        trace[a] += phi(state)
        omega += method.eta * delta * trace
        state = after
        if fell:
            break
    return forces


@BOTH
@pytest.mark.parametrize("trace_decay", [0.0, 0.8])
def test_each_step_of_each_trial_matches_the_reference(approximator, trace_decay):
    method = QLearning(
        approximator=approximator, trace_decay=trace_decay, epsilon=0.1, max_trials=12
    )
    phi = FEATURES[approximator]
    omega = np.zeros((2, len(phi(np.zeros(4)))))
    for trial in simulate(method, SHORT).history:
        asked = [trial.q(trial.start, action) for action in (-1.0, 1.0)]
        np.testing.assert_allclose(asked, -omega @ phi(trial.start), atol=1e-9)
        assert reference_trial(omega, trial, method) == list(trial.to_pandas()["u"][:-1])
        np.testing.assert_allclose(trial.memory[0][:2], -omega, atol=1e-9)
    assert omega.any()


@pytest.mark.parametrize("z", [(0.3,), (-0.7, 1.4), (50.0, 0.0, -2.0)])
def test_the_gaussians_match_their_definition(z):
    features = np.empty(4 ** len(z))
    gaussians(z, 4, 0.7, features)
    np.testing.assert_allclose(features, bumps_at(z, 4, 0.7), rtol=1e-12)
    gaussians(z, 4, 0.05, features)
    assert features.sum() == pytest.approx(1)


OTHER = {
    "max_trials": 9,
    "edges": {"theta": [0.0]},
    "scales": {"theta_dot": 1.0},
    "approximator": "gaussian",
    "eta": 0.9,
    "gamma": 0.5,
    "trace_decay": 0.1,
    "epsilon": 0.3,
    "bumps": 2,
    "width": 1.0,
}
UNUSED = {"table": ("bumps", "width"), "gaussian": ("edges", "approximator")}


@pytest.mark.parametrize(
    ("approximator", "name"),
    [(kind, f.name) for kind in UNUSED for f in fields(QLearning) if f.name not in UNUSED[kind]],
)
def test_the_setting_has_an_effect(approximator, name):
    def lengths(method):
        return [trial.steps for trial in simulate(method, Balance()).history]

    base = QLearning(approximator=approximator, max_trials=10)
    assert lengths(replace(base, **{name: OTHER[name]})) != lengths(base) == lengths(replace(base))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"approximator": "gausian"}, "did you mean 'gaussian'"),
        ({"eta": -1}, "eta must be at least 0"),
        ({"epsilon": 2}, "epsilon must be at most 1"),
        ({"trace_decay": 1.1}, "trace_decay must be at most 1"),
        ({"bumps": 5}, "bumps has no effect"),
        ({"width": 1}, "width has no effect"),
        ({"approximator": "gaussian", "edges": {"x": [0]}}, "edges has no effect"),
        ({"approximator": "gaussian", "bumps": 1}, "bumps must be at least 2"),
        ({"approximator": "gaussian", "bumps": 11}, "14,641 cells"),
        ({"approximator": "gaussian", "scales": {"thta": 1}}, "no state 'thta'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        simulate(QLearning(**settings), SHORT)


@BOTH
def test_it_does_lius_task_and_a_replay_equals_the_studys_row(approximator):
    result = study(QLearning(approximator=approximator), Balance(), runs=3)
    table = result.to_pandas()
    assert table["success"].all()
    assert [run.outcome for run in result] == table.to_dict("records")


@BOTH
@pytest.mark.parametrize("eta", [30, 1e200])
def test_a_wild_rate_is_reported_as_diverged(approximator, eta):
    run = simulate(QLearning(approximator=approximator, eta=eta), SHORT)
    assert (run.diverged, run.success, run.capped) == (True, False, False)


@BOTH
def test_the_policy_neither_learns_nor_explores(approximator):
    method = QLearning(approximator=approximator, epsilon=1, max_trials=20)
    trial = simulate(method, SHORT).history[-1]
    policy, weights = trial.policy, trial.memory[0][:2]
    again = simulate(policy, SHORT, seed=1).history[0]
    assert np.array_equal(again.memory[0][:2], weights)
    table = again.to_pandas()
    for state, u in zip(table[STATES].values, table["u"], strict=True):
        left, right = weights @ FEATURES[approximator](state)
        assert u == policy(state) == policy(0 * state, -state) == (10 if right <= left else -10)


def test_on_a_readers_corridor_a_table_finds_the_exact_q():
    """Cells -2 to 2, between two pits. Random play visits all, and Q learns of the best play."""
    plant = Plant(lambda state, u, p: (state[0] + u,), ("cell",), discrete=True, dt=1.0)
    task = Balance(plant, bounds={"cell": 3}, max_input=1.0, start={})
    edges = {"cell": [-1.5, -0.5, 0.5, 1.5]}
    method = QLearning(edges=edges, eta=0.5, trace_decay=0, epsilon=1, max_trials=100)
    last = simulate(method, task).history[-1]
    learned = [[last.q([cell], action) for cell in range(-2, 3)] for action in (-1.0, 1.0)]
    np.testing.assert_allclose(learned, [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1]], atol=1e-6)
    for approximator in UNUSED:
        assert simulate(QLearning(approximator=approximator, epsilon=0), task).success
