"""ADHDP against a plain online version written from the paper, and its control."""

from dataclasses import dataclass

import numpy as np
import pytest
import references
from numpy.testing import assert_allclose
from references import SEEN, STATES

from capslib import ADHDP, Balance, RandomSearch, simulate, study
from capslib.critics.networks import uniform_network
from capslib.numerics.unrolling import leaves

ACTOR, CRITIC = (uniform_network(np.random.default_rng(n), n, 6, 0.3) for n in (4, 5))
BRIEF = {"critic_epochs": 2, "action_epochs": 5}


@dataclass(frozen=True, repr=False, kw_only=True)
class FromKnownWeights(ADHDP):
    def new_network(self, rng, task, critic=False):
        return CRITIC if critic else ACTOR


@pytest.mark.parametrize(
    ("settings", "constants"),
    [
        ({}, {}),
        ({"utility": "zero"}, {"FAILURE_COST": 0.0}),
        ({"direction": "backward", "gamma": 0.99}, {"BACKWARD": True, "GAMMA": 0.99}),
    ],
    ids=str,
)
def test_the_chapters_program_matches_step_for_step(settings, constants, monkeypatch):
    program = references.from_scratch("adhdp-derived")
    for name, value in (constants | {"DIGITS": 20}).items():
        monkeypatch.setitem(program, name, value)
    history = simulate(FromKnownWeights(max_trials=6, **settings), Balance(), seed=1).history
    assert len(history) > 2, "a second failed trial shows what the first taught"

    def weights(net, bias):
        hidden, output = np.array(net.hidden), np.array(net.output)
        biases = {"b": bias * hidden[:, -1], "c": bias * output[-1]}
        return {"W": hidden[:, :-1], "v": output[:-1], **biases}

    actor, critic = weights(ACTOR, 0), weights(CRITIC, 1)
    for trial in history[:-1]:
        table, began = trial.to_pandas(), dict(critic)
        (path,) = program["learn"](actor, critic, [trial.start[0]])
        states, actions = path[:, :4] * program["SIZES"], path[:, 4]
        assert_allclose(table[STATES], states, atol=1e-9)
        assert_allclose(table["action"], actions, atol=1e-6)
        values = program["network"](began, path)[0]
        assert_allclose(
            list(map(trial.q, states, actions, strict=True)), values, rtol=1e-6, atol=1e-6
        )


@pytest.mark.parametrize(
    "settings",
    [
        BRIEF | changes
        for changes in (
            {"direction": "backward"},
            {"direction": "backward", "utility": "error", "gamma": 0.95},
            {"utility": "error"},
            {"action_data": "fresh"},
            {"action_target": -0.5},
            {"gamma": 0.5, "critic_rate": 0.1, "action_rate": 0.01},
            {"zero_q_at_failure": True},
            {"critic_input": "sign"},
            {"critic_bias": False, "action_bias": True},
            {"activation": "printed"},
            {"inputs": "radians"},
            {"inputs": "degrees"},
            {"critic_trainer": "lm"},
            {"action_trainer": "lm", "action_epochs": 2},
        )
    ],
    ids=str,
)
def test_trials_and_critic_match_the_plain_online_version(settings):
    run = simulate(FromKnownWeights(max_trials=5, **settings), Balance(duration=5), seed=1)
    history = run.history
    assert run.capped, "the comparison needs five failed trials"
    weights = (np.array(leaves(net)) for net in (ACTOR, CRITIC))
    plain = references.adhdp(*weights, [trial.start for trial in history], **settings)
    for trial, (states, actions, values) in zip(history, plain, strict=True):
        table = trial.to_pandas()
        assert_allclose(table[STATES], states, atol=1e-9)
        assert_allclose(table["action"], actions, atol=1e-6)
        assert_allclose(
            list(map(trial.q, states, actions, strict=True)), values, rtol=1e-6, atol=1e-6
        )


def test_it_learns_from_noisy_states_and_true_failures():
    task = Balance(duration=5, sensor_noise=dict.fromkeys(STATES, 0.05))
    history = simulate(FromKnownWeights(max_trials=5, **BRIEF), task, seed=1).history
    tables = [trial.to_pandas() for trial in history]
    assert any((table["theta_seen"][:-1].abs() > np.radians(12)).any() for table in tables)
    errors = [table[SEEN].to_numpy() - table[STATES].to_numpy() for table in tables]
    weights = (np.array(leaves(net)) for net in (ACTOR, CRITIC))
    plain = references.adhdp(*weights, [trial.start for trial in history], errors, **BRIEF)
    for trial, table, (seen, actions, values) in zip(history, tables, plain, strict=True):
        assert_allclose(table["action"], actions, atol=1e-6)
        assert_allclose(
            list(map(trial.q, seen, actions, strict=True)), values, rtol=1e-6, atol=1e-6
        )


def test_a_long_trial_trains_the_networks_on_all_of_its_steps():
    seen = []

    @dataclass(frozen=True, repr=False, kw_only=True)
    class Watched(ADHDP):
        def train_critic(self, critic, trial, wiring):
            critic, targets = super().train_critic(critic, trial, wiring)
            seen.append(np.isfinite(targets).sum())
            return critic, targets

    lengths = [
        trial.steps
        for seed in range(8)
        for trial in simulate(Watched(), Balance(), seed=seed).history[:-1]
    ]
    assert max(lengths) > 1000
    assert seen == lengths


@pytest.mark.parametrize("weight_range", [0.3, 0.0])
@pytest.mark.parametrize("kind", [ADHDP, RandomSearch])
def test_an_untrained_network_cannot_coast_from_the_zero_start(kind, weight_range):
    method, task = kind(weight_range=weight_range, max_trials=1), Balance(start={})
    first = simulate(method, task).to_pandas()
    assert (first["action"][0], first["u"][0]) == (0, 10)
    assert set(first["u"].abs()) == {10}
    # A lucky random network does balance, by pushing: about one in seven.
    wins = study(method, task, runs=64).to_pandas()["success"].mean()
    assert wins < 0.3 if weight_range else wins == 0


def test_the_control_has_the_same_first_trial_and_the_same_starts():
    ours, control = (simulate(kind(), Balance(), seed=3) for kind in (ADHDP, RandomSearch))
    shared = min(ours.trials, control.trials)
    assert shared > 2
    assert ours.history[0].to_pandas().equals(control.history[0].to_pandas())
    assert [t.start for t in ours.history[:shared]] == [t.start for t in control.history[:shared]]
    assert len({trial.agent.memory for trial in control.history}) == control.trials
