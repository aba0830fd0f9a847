"""How findings become verdicts, and the claims that are quick to measure."""

import math
from types import SimpleNamespace

import pytest

from capslib import ADHDP, Balance, RandomSearch, Tracking, study
from capslib.papers import liu, naba
from capslib.papers.claims import DEFAULT, Claim, Draws, Finding, claims_table

YES, NO = "reproduced", "not reproduced"
PARTLY = "reproduced only under a stated reading"


def made_up(*outcomes, random=True):
    def measure(reading, draws):
        return Finding(reading.holds, f"{draws.runs} runs from seed {draws.seed}")

    readings = [
        SimpleNamespace(name=name, holds=holds)
        for name, holds in zip((DEFAULT, "second", "third"), outcomes, strict=False)
    ]
    return Claim("Nobody", "Fig. 0", "Poles stand", "they do", measure, readings, random)


@pytest.mark.parametrize(
    ("outcomes", "verdict", "reversed_by"),
    [
        ((True,), YES, []),
        ((True, True, None), YES, []),
        ((False, False, None), NO, []),
        ((True, False, True), PARTLY, ["second"]),
        ((True, False, False), PARTLY, ["second", "third"]),
        ((False, None, True), PARTLY, ["third"]),
        ((None, None), "cannot be tested", []),
    ],
)
def test_verdict(outcomes, verdict, reversed_by):
    judgement = made_up(*outcomes).judge()
    assert (judgement.verdict, judgement.reversed_by) == (verdict, reversed_by)


def test_a_random_claim_needs_100_runs():
    assert made_up(True).judge(99).verdict == "too few runs for a verdict"
    assert made_up(True).judge(100).verdict == made_up(True, random=False).judge(1).verdict == YES


def test_what_a_judgement_shows():
    judgement = made_up(False, True, None).judge(200, seed=5)
    assert judgement.by_reading()["outcome"].tolist() == ["fails", "holds", "does not apply"]
    (row,) = claims_table([judgement]).to_dict("records")
    assert (row["measured"], row["default"]) == ("200 runs from seed 5", "fails")
    assert (row["reversed_by"], row["verdict"]) == ("second", PARTLY)
    for words in ("Poles stand", "they do", "it fails", "200 runs", "second", PARTLY):
        assert words in judgement._repr_markdown_()


def test_shared_studies_are_told_apart_by_every_argument():
    method, task = RandomSearch(max_trials=1), Balance(duration=1)
    first = Draws(2, 0).study(method, task)
    assert Draws(2, 0).study(RandomSearch(max_trials=1), Balance(duration=1)) is first
    assert (len(Draws(3, 0).study(method, task)), Draws(2, 1).study(method, task).seed) == (3, 1)
    assert Draws(2, 0).study(method, Balance(duration=1, start={})).task.start == {}
    assert isinstance(Draws(2, 0).study(ADHDP(max_trials=1), task).method, ADHDP)


@pytest.mark.parametrize(
    ("key", "holds", "verdict", "measured"),
    [
        ("lcaps-balances", True, PARTLY, "0.018°"),
        ("fcaps-balances", True, PARTLY, "0.546°"),
        ("lcaps-follows", True, PARTLY, "3.252° RMS, against 4.26°"),
        ("fcaps-follows", True, PARTLY, "1.981° RMS, against 4.26°"),
        ("fcaps-tracks-closer", True, PARTLY, "FCAPS 1.981° RMS, LCAPS 3.252°"),
        ("update-descends", False, NO, "updates"),
        ("raw-rule-fails", True, YES, "LCAPS falls at"),
    ],
)
def test_nabas_claims_that_need_no_random_draws(key, holds, verdict, measured):
    judgement = naba.CLAIMS[key].judge()
    assert (judgement.default.holds, judgement.verdict) == (holds, verdict)
    assert measured in judgement.default.measured


@pytest.mark.parametrize(("key", "holds"), [("detector-needed", True), ("fuzzy-is-better", False)])
def test_nabas_random_claims_under_the_default_reading(key, holds):
    claim = naba.CLAIMS[key]
    assert claim.random
    assert claim.measure(claim.readings[0], Draws(32, 0)).holds is holds


def test_the_error_of_standing_upright_is_the_rms_of_the_goal():
    mean_square = 0.5 - (math.sin(40) - math.sin(20)) / 40
    expected = math.pi / 30 * math.sqrt(mean_square)
    assert naba.upright_error(Tracking()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("key", ["adhdp-balances", "mean-is-26", "critic-trainers"])
def test_a_learner_that_never_succeeds_supports_none_of_lius_claims(key):
    hopeless = liu.Reading("hopeless", ADHDP(weight_range=0, max_trials=26))
    assert not liu.CLAIMS[key].measure(hopeless, Draws(4, 0)).holds


def test_the_figure_shows_the_first_success_and_not_the_best():
    result = study(RandomSearch(max_trials=4), Balance(duration=20), runs=40)
    first = next(run for run in result if run.success)
    assert not result[0].success
    assert liu.first_success(result).history[-1].start == first.history[-1].start
