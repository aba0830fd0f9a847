"""How findings become verdicts, and the claims that are quick to measure."""

import math
from types import SimpleNamespace

import nbformat
import pytest

from capslib import ADHDP, Balance, RandomSearch, Tracking, study
from capslib.book import chapters
from capslib.book.reproducing import judge_in_processes
from capslib.papers import liu, naba, report
from capslib.papers.claims import DEFAULT, Claim, Draws, Finding, claims_table

YES, NO = "reproduced", "not reproduced"


def made_up(*outcomes, **options):
    def measure(reading, draws):
        return Finding(reading.holds, f"{draws.runs} runs from seed {draws.seed}")

    readings = [
        SimpleNamespace(name=name, holds=holds)
        for name, holds in zip((DEFAULT, "second", "third"), outcomes, strict=False)
    ]
    return Claim("Nobody", "Fig. 0", "Poles stand", "they do", measure, readings, **options)


@pytest.mark.parametrize(
    ("outcomes", "verdict", "robustness", "reversed_by"),
    [
        ((True,), YES, "1 of 1", []),
        ((True, True, None), YES, "2 of 2", []),
        ((False, False, None), NO, "0 of 2", []),
        ((True, False, False), YES, "1 of 3", ["second", "third"]),
        ((False, None, True), NO, "1 of 2", ["third"]),
        ((None, None), "cannot be tested", "0 of 0", []),
    ],
)
def test_the_verdict_is_apart_from_its_robustness(outcomes, verdict, robustness, reversed_by):
    found = made_up(*outcomes).judge()
    assert (found.verdict, found.robustness) == (verdict, robustness)
    assert found.reversed_by == reversed_by


def test_a_match_that_we_tuned_for_says_so():
    assert made_up(True, tuned=True).judge().verdict == "reproduced by tuning"
    assert made_up(False, tuned=True).judge().verdict == NO
    assert liu.CLAIMS["mean-is-26"].tuned


def test_an_extension_is_shown_and_changes_no_verdict():
    found = made_up(True, extension=lambda draws: f"it fails in all {draws.runs}").judge()
    assert found.verdict == YES
    assert "it fails in all 100" in found.markdown()


@pytest.mark.parametrize("figure", naba.FIGURES)
def test_a_reading_left_out_of_the_count_repeats_the_default_run(figure):
    ours, *others = naba.READINGS
    for reading in others:
        first, second = (r.run(*naba.FIGURES[figure]).to_pandas() for r in (ours, reading))
        assert first.equals(second) or reading.changes(figure), reading.name


def test_a_random_claim_needs_100_runs():
    assert made_up(True).judge(99).verdict == "too few runs for a verdict"
    assert made_up(True).judge(100).verdict == made_up(True, random=False).judge(1).verdict == YES


def test_what_a_judgement_shows():
    judgement = made_up(False, True, None).judge(200, seed=5)
    assert judgement.by_reading()["outcome"].tolist() == ["fails", "holds", "does not apply"]
    (row,) = claims_table([judgement]).to_dict("records")
    assert (row["measured"], row["default"]) == ("200 runs from seed 5", "fails")
    assert (row["reversed_by"], row["verdict"]) == ("second", NO)
    assert (row["holds_in"], row["tested_in"]) == (1, 2)
    for words in ("Poles stand", "they do", NO, "200 runs", "1 of 2", "holds with: second"):
        assert words in judgement._repr_markdown_()


def test_each_claim_is_judged_in_one_chapter():
    cells = (cell for path in chapters().values() for cell in nbformat.read(path, 4).cells)
    code = "".join(cell.source for cell in cells)
    assert [key for key in report.CLAIMS if code.count(f'CLAIMS["{key}"].judge') != 1] == []


def test_shared_studies_are_told_apart_by_every_argument():
    method, task = RandomSearch(max_trials=1), Balance(duration=1)
    first = Draws(2, 0).study(method, task)
    assert Draws(2, 0).study(RandomSearch(max_trials=1), Balance(duration=1)) is first
    assert (len(Draws(3, 0).study(method, task)), Draws(2, 1).study(method, task).seed) == (3, 1)
    assert Draws(2, 0).study(method, Balance(duration=1, start={})).task.start == {}
    assert isinstance(Draws(2, 0).study(ADHDP(max_trials=1), task).method, ADHDP)


@pytest.mark.parametrize(
    ("key", "verdict", "robustness", "measured"),
    [
        ("lcaps-balances", YES, "4 of 6", "0.018°"),
        ("fcaps-balances", YES, "3 of 8", "0.546°"),
        ("lcaps-follows", YES, "4 of 8", "3.252° RMS, against 4.26°"),
        ("fcaps-follows", YES, "6 of 10", "1.981° RMS, against 4.26°"),
        ("fcaps-tracks-closer", YES, "7 of 8", "FCAPS 1.981° RMS, LCAPS 3.252°"),
        ("fuzzy-is-better", YES, "5 of 8", "FCAPS 0.546° RMS and LCAPS 0.018°"),
        ("update-descends", NO, "0 of 9", "updates"),
        ("raw-rule-fails", YES, "6 of 6", "LCAPS falls at"),
    ],
)
def test_nabas_claims_that_need_no_random_draws(key, verdict, robustness, measured):
    judgement = naba.CLAIMS[key].judge(runs=1)
    assert (judgement.verdict, judgement.robustness) == (verdict, robustness)
    assert measured in judgement.default.measured


def test_a_run_that_misses_success_has_failed_even_if_it_errs_by_under_10_degrees():
    (reading,) = (r for r in naba.READINGS if r.method == {"sign_at_zero": -1})
    run = reading.run("linear", False, failure_detector=False)
    assert 1 < math.degrees(run.rms_error) < 10
    assert naba.CLAIMS["detector-needed"].measure(reading, Draws(32, 0)).holds


def test_the_error_of_standing_upright_is_the_rms_of_the_goal():
    mean_square = 0.5 - (math.sin(40) - math.sin(20)) / 40
    expected = math.pi / 30 * math.sqrt(mean_square)
    assert naba.upright_error(Tracking()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("key", [key for key in liu.CLAIMS if key != "backward-diverges"])
def test_a_learner_that_never_succeeds_supports_none_of_lius_claims(key):
    hopeless = liu.Reading("hopeless", ADHDP(weight_range=0, max_trials=26))
    assert not liu.CLAIMS[key].measure(hopeless, Draws(4, 0)).holds


@pytest.mark.parametrize("key", ["adhdp-balances", "learns-online"])
def test_a_lucky_network_that_is_never_trained_has_not_learned(key):
    idle, draws = ADHDP(critic_epochs=0, action_epochs=0), Draws(24, 0)
    assert liu.to_horizon(idle, draws).to_pandas().eval("success and trials > 1").any()
    assert liu.CLAIMS[key].measure(liu.Reading("idle", idle), draws).holds is False
    assert liu.CLAIMS[key].measure(liu.OURS, draws).holds


def test_the_mean_is_that_of_whole_runs_where_the_horizon_leaves_it_open():
    draws = Draws(100, 0)
    assert not liu.to_horizon(ADHDP(), draws).to_pandas()["success"].all()
    whole = draws.study(ADHDP(), Balance()).to_pandas()["trials"].mean()
    assert liu.CLAIMS["mean-is-26"].measure(liu.OURS, draws).measured.startswith(f"{whole:.1f} (")


def test_processes_find_what_one_process_finds():
    apart, here = judge_in_processes(Draws(1, 3)), report.judge_all(1, 3).values()
    assert [each.findings for each in apart] == [each.findings for each in here]
    assert claims_table(apart).equals(claims_table(here))


def test_the_figure_shows_the_first_success_and_not_the_best():
    result = study(RandomSearch(max_trials=4), Balance(duration=20), runs=40)
    first = next(run for run in result if run.success)
    assert not result[0].success
    assert liu.first_success(result).history[-1].start == first.history[-1].start
