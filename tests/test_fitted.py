"""FittedCritic against plain fitted Q iteration, finite differences, Gymnasium and its targets."""

from dataclasses import replace

import numpy as np
import pytest
import references
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from numpy.testing import assert_allclose
from references import SEEN, STATES, critic_output, differences
from scipy import stats

from capslib import Balance, CartPole, FittedCritic, RandomSearch, simulate, study
from capslib.critics.fitted import MODELS
from capslib.numerics.unrolling import leaves, shaped

#: Every constant of the fit, so that these tests do not depend on the defaults.
FIT = {
    "critic": "quadratic",
    "symmetric": True,
    "scales": {"theta": 0.2, "theta_dot": 0.5, "x": 1.0, "x_dot": 0.25},
    "gamma": 0.9,
    "memory": 0.5,
    "first_steps": 30,
    "sweeps": 10,
    "action_ridge": 5.0,
    "state_ridge": 0.2,
}
ACTING = {"exploration": 0.02, "calm_steps": 0, "toss_ties": True}
HOPELESS = {"max_input": 0.2, "duration": 10}  # too weak a push for any trial to succeed


def forces(table):
    return table["u"].to_numpy()


def check_each_fit(settings, task, inputs):
    method = FittedCritic(**settings, **ACTING, max_trials=5)
    if method.critic == "network":
        ridges = {name: getattr(FittedCritic, name) for name in ("action_ridge", "state_ridge")}
        method = replace(method, weight_range=0.1, **ridges)
    history = simulate(method, task).history
    trials = [
        (table[inputs].to_numpy(), forces(table)) for table in (t.to_pandas() for t in history)
    ]
    assert len(trials) == 5
    start = np.array(leaves(history[0].agent.memory))
    for number in range(1, 5):
        q = references.fitted_q(trials[:number], start, **settings)
        states, actions = trials[number][0], np.sign(trials[number][1])
        ours = list(map(history[number].q, states, actions, strict=True))
        assert_allclose(ours, q(states, actions), rtol=1e-6, atol=1e-8)
    return [trial.steps for trial in history[:-1]]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"symmetric": False},
        {"gamma": 0.5, "sweeps": 3, "action_ridge": 0.1, "state_ridge": 2.0},
        {"memory": 0.0},
        {"memory": 1.0},
        {"first_steps": 0},
        {"critic": "network", "sweeps": 3, "epochs": 2},
    ],
    ids=str,
)
def test_each_trials_critic_is_the_plain_fit_to_the_trials_before(changes):
    lengths = check_each_fit(FIT | changes, Balance(**HOPELESS), STATES)
    assert min(lengths) < FIT["first_steps"] < max(lengths)


def test_it_learns_from_noisy_states_its_own_commands_and_true_failures():
    noise = dict.fromkeys(STATES, 0.05)
    check_each_fit(FIT, Balance(**HOPELESS, sensor_noise=noise, force_noise=0.5, delay=1), SEEN)


@pytest.mark.parametrize(("critic", "symmetric"), MODELS)
def test_each_critics_value_gradient_and_symmetry(critic, symmetric):
    rng, model = np.random.default_rng(0), MODELS[critic, symmetric]
    like = FittedCritic(critic=critic, symmetric=symmetric).initial_weights(Balance(), rng)
    w, z = rng.normal(size=len(leaves(like))), rng.normal(size=4)
    weights = shaped(like, iter(w.tolist()))
    for a in (1.0, -1.0):

        def plain(w, a=a):
            return critic_output(critic, symmetric, w, z[None], np.array([a]))[0]

        value, gradient = model(weights, tuple(z), a)
        assert value == pytest.approx(plain(w), rel=1e-12)
        assert_allclose(leaves(gradient), differences(plain, w), atol=1e-8)
        assert (model(weights, tuple(-z), -a)[0] == pytest.approx(value)) == symmetric


@pytest.mark.parametrize("exploration", [0.0, 0.3])
@pytest.mark.parametrize("control", [False, True])
def test_it_takes_the_lower_q_unless_a_coin_says_otherwise(exploration, control):
    method = FittedCritic(**FIT, exploration=exploration, calm_steps=5, max_trials=40)
    method = RandomSearch(prior=method, max_trials=40) if control else method
    greedy, taken = [], []
    for trial in simulate(method, Balance(**HOPELESS)).history[1:]:
        table, policy = trial.to_pandas(), trial.policy
        states = table[STATES].to_numpy()
        best = [0.2 if trial.q(s, 1) <= trial.q(s, -1) else -0.2 for s in states]
        assert list(map(policy, states)) == best
        assert table["u"][:5].tolist() == best[:5]
        greedy += best[5:]
        taken += table["u"][5:].tolist()
    strays = int(np.not_equal(greedy, taken).sum())
    assert stats.binomtest(strays, len(taken), exploration / 2).pvalue > 0.001


def test_ties_go_to_a_fair_coin_or_to_the_right():
    def first_pushes(toss):
        method = FittedCritic(exploration=0, toss_ties=toss, max_trials=1)
        runs = study(method, Balance(**HOPELESS), runs=20)
        return np.concatenate([forces(run.to_pandas()) for run in runs]) > 0

    tossed = first_pushes(True)
    assert stats.binomtest(int(tossed.sum()), len(tossed)).pvalue > 0.001
    assert first_pushes(False).all()


def test_its_control_meets_the_same_starts_with_fresh_normal_weights():
    task, prior = Balance(**HOPELESS), FittedCritic(**FIT, max_trials=5)
    history = simulate(RandomSearch(prior=prior, max_trials=100), task).history
    assert [t.start for t in history[:5]] == [t.start for t in simulate(prior, task).history]
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(14, 4)), rng.choice([-1.0, 1.0], 14)
    z = states / [FIT["scales"][name] for name in STATES]
    values = np.array([list(map(trial.q, states, actions, strict=True)) for trial in history])
    weights = np.linalg.solve(references.quadratic_features(z, actions, True), values.T)
    assert stats.kstest(weights.ravel(), "norm").pvalue > 0.001
    assert len(np.unique(weights.round(9))) == weights.size


# The targets are for 1,000 runs. A smaller study passes unless its whole interval misses.


@pytest.fixture(scope="module")
def result():
    return study(FittedCritic(), Balance(), runs=500, seed=11)


def test_every_run_succeeds_in_a_fifth_of_the_papers_trials(result):
    assert result.to_pandas()["success"].all()
    assert result.mean_trials().low <= 5.2
    assert result.mean_trials().high < 6


def test_winners_last_in_gymnasium_from_a_fresh_angle(result):
    def lasts(run, angle):
        # The policy's own check of its argument would take most of the time, so we read off the
        # linear form whose sign it takes, and see that the two agree now and then.
        trial, policy, env = run.history[-1], run.policy, CartPoleEnv()
        gains = np.array([trial.q(unit, -1) - trial.q(unit, 1) for unit in np.eye(4)])
        env.reset(seed=0)
        env.state = np.array([0, 0, angle, 0])
        for step in range(3000):
            state = env.state[[2, 3, 0, 1]]
            right = gains @ state >= 0
            assert step % 100 or right == (policy(state) > 0)
            if env.step(int(right))[2]:
                return False
        return True

    angles = np.radians(np.random.default_rng(0).uniform(-11.5, 11.5, 60))
    survivors = sum(lasts(result[i], angle) for i, angle in enumerate(angles))
    assert stats.binomtest(survivors, len(angles), 0.95, alternative="less").pvalue > 0.025


@pytest.mark.parametrize(
    ("critic", "plant", "target"),
    [
        ("quadratic", {"half_length": 0.25}, 7),
        ("quadratic", {"half_length": 0.8}, 7),
        ("quadratic", {"cart_mass": 0.7}, 7),
        ("quadratic", {"cart_mass": 1.5}, 7),
        ("network", {}, 10),
    ],
    ids=str,
)
def test_other_plants_and_the_papers_critic(critic, plant, target):
    task = Balance(CartPole(gravity=9.8, **plant))
    result = study(FittedCritic(critic=critic), task, runs=64, seed=11)
    assert result.to_pandas()["success"].all()
    assert result.mean_trials().low <= target
    assert result.mean_trials().high < 1.3 * target
