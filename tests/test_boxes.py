"""The 1983 actor-critic against a plain version in terms of reward, and the grids that it uses."""

import math
import pickle
from dataclasses import fields, replace

import numpy as np
import pytest
from references import STATES

from capslib import Balance, BoxesActorCritic, Plant, SetPoint, simulate, study
from capslib.critics.grids import box, reinforce
from capslib.tasks.disturbances import AGENT_DRAW, draw

EDGES = [np.radians([-6, -1, 0, 1, 6]), np.radians([-50, 50]), [-0.8, 0.8], [-0.5, 0.5]]
SHORT = Balance(duration=20)


def box_of(state):
    return np.ravel_multi_index(list(map(np.digitize, state, EDGES, strict=True)), (6, 3, 3, 3))


@np.errstate(over="ignore")  # the hash behind the draws wraps round on purpose
def reference_trial(w, v, trial):
    """Change the actor w and the critic v in place. Return each step's box and force."""
    e, x_bar, state, rows = np.zeros(162), np.zeros(162), np.array(trial.start), []
    for t in range(SHORT.steps + 1):
        fell = abs(state[0]) >= math.radians(12) or abs(state[2]) >= 2.4
        x = np.eye(1, 162, box_of(state))[0]
        if rows:
            r_hat = (-1 if fell else 0.95 * v @ x) - v[rows[-1][0]]
            w += 1000 * r_hat * e
            v += 0.5 * r_hat * x_bar
        if fell:
            break
        first, second = (draw(trial.key, t, AGENT_DRAW + k) for k in (0, 1))
        noise = math.sqrt(-2 * math.log(1 - first)) * math.cos(2 * math.pi * second)
        y = 1 if w @ x + 0.01 * noise >= 0 else -1
        e, x_bar = 0.9 * e + 0.1 * y * x, 0.8 * x_bar + 0.2 * x
        rows.append((x.argmax(), 10 * y))
        state = np.array(SHORT.step(tuple(state), 10 * y))
    return rows


@pytest.mark.parametrize("task", [SHORT, replace(SHORT, start={})], ids=["random", "zero"])
def test_each_step_of_each_trial_matches_the_reference(task):
    w, v = np.zeros(162), np.zeros(162)
    for trial in simulate(BoxesActorCritic(max_trials=15), task).history:
        assert trial.q(trial.start, 1.0) == pytest.approx(-v[box_of(trial.start)])
        rows = reference_trial(w, v, trial)
        assert rows == list(trial.to_pandas()[["box", "u"]][:-1].itertuples(index=False))
        np.testing.assert_allclose(trial.memory[0][:2], [w, -v], atol=1e-9)
    assert np.count_nonzero(w) > 20


def test_the_boxes_match_numpy_on_and_off_the_edges():
    edges, count = BoxesActorCritic().boxes(SHORT)
    rng = np.random.default_rng(0)
    states = np.column_stack([rng.choice([*row, *np.add(row, -1e-9)], 2000) for row in EDGES])
    found = [box(tuple(state), edges) for state in states]
    assert found == [box_of(state) for state in states]
    assert set(found) == set(range(count)) == set(range(162))


def test_edges_and_scales_replace_only_the_states_that_they_name():
    edges, count = BoxesActorCritic(edges={"x": []}, scales={"theta": 0.2}).boxes(SHORT)
    rows = [row[np.isfinite(row)].tolist() for row in edges]
    assert (rows, count) == ([[-0.05, 0, 0.05], EDGES[1].tolist(), [], [-0.5, 0.5]], 36)


def test_a_trace_never_becomes_subnormal():
    traces = np.ones(1)
    for _ in range(4000):
        reinforce(np.zeros(1), traces, 0.0, 0.8)
    assert traces[0] == 0


OTHER = {
    "max_trials": 14,
    "edges": {"theta": [0.0]},
    "scales": {"theta_dot": 1.0},
    "action_rate": 0.1,
    "critic_rate": 0.1,
    "action_decay": 0.5,
    "critic_decay": 0.2,
    "gamma": 0.7,
    "noise": 10.0,
}


@pytest.mark.parametrize("name", [field.name for field in fields(BoxesActorCritic)])
def test_the_setting_has_an_effect(name):
    def lengths(method):
        return [trial.steps for trial in simulate(method, SHORT).history]

    base = BoxesActorCritic(max_trials=15)
    assert lengths(replace(base, **{name: OTHER[name]})) != lengths(base) == lengths(replace(base))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"action_rate": -1}, "action_rate must be at least 0"),
        ({"critic_decay": 1}, "must be below 1"),
        ({"action_decay": 1}, "must be below 1"),
        ({"gamma": 0}, "gamma must be above 0"),
        ({"edges": [0.0]}, "edges must be a dict"),
        ({"edges": {"x": 0.0}}, "edges x must be a list"),
        ({"edges": {"x": np.array(0.0)}}, "edges x must be a list"),
        ({"edges": {"x": [1, 1]}}, "rising order"),
        ({"edges": {"x": [math.nan]}}, "must be finite"),
        ({"edges": {"thta": [0]}}, "no state 'thta'"),
        ({"scales": {"thta": 1}}, "no state 'thta'"),
        ({"edges": {"x": [0]}, "scales": {"x": 1}}, "both edges and a scale"),
        ({"edges": dict.fromkeys(STATES, range(10))}, "14,641 cells"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        simulate(BoxesActorCritic(**settings), SHORT)


def test_a_method_with_edges_can_be_hashed_and_pickled():
    method = BoxesActorCritic(edges={"x": np.array([-1, 1])})
    assert len({method, pickle.loads(pickle.dumps(method))}) == 1


def test_it_balances_from_rest_and_a_replay_equals_the_studys_row():
    result = study(BoxesActorCritic(), Balance(start={}), runs=4)
    table = result.to_pandas()
    assert table["success"].sum() >= 3
    assert [run.outcome for run in result] == table.to_dict("records")


def test_a_wild_critic_is_reported_as_diverged():
    run = simulate(BoxesActorCritic(critic_rate=100), SHORT)
    assert (run.diverged, run.success, run.capped) == (True, False, False)


def test_the_policy_neither_learns_nor_explores():
    trial = simulate(BoxesActorCritic(noise=1000, max_trials=10), SHORT).history[-1]
    again = simulate(trial.policy, SHORT, seed=1).history[0]
    table, actor = again.to_pandas(), trial.memory[0][0]
    assert np.array_equal(again.memory[0], trial.memory[0])
    assert list(table["u"]) == [10 if actor[box_of(s)] >= 0 else -10 for s in table[STATES].values]
    forces = [trial.policy((angle, 0, 0, 0)) for angle in (-0.05, 0, 0.05)]
    assert [trial.policy((0, 0, 0, 0), (-a, 0, 0, 0)) for a in (-0.05, 0, 0.05)] == forces


def test_it_learns_on_a_readers_plant():
    plant = Plant(lambda state, u, p: (state[0] + u,), ("level",))
    task = Balance(plant, bounds={"level": 0.5}, max_input=1.0, dt=0.05, duration=200)
    assert study(BoxesActorCritic(max_trials=50), task, runs=5).to_pandas()["success"].all()
    with pytest.raises(ValueError, match="cannot do SetPoint"):
        simulate(BoxesActorCritic(), SetPoint())
