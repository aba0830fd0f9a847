"""The solved labs pass, the blank ones fail, and each usual mistake is named."""

import ast
import re
import runpy
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from capslib import CAPS, CartPole, SetPoint, simulate
from capslib.labs import caps
from capslib.labs.checking import Mistake

ROOT = Path(__file__).parents[1]
LABS = ROOT / "book" / "labs"
NAMES = sorted(path.name for path in (LABS / "solved").glob("*.ipynb"))
CAPS_LAB, ADHDP_LAB, CRITIC_LAB = "caps-rule.ipynb", "adhdp-updates.ipynb", "design-a-critic.ipynb"


def read(path):
    return nbformat.read(path, as_version=4)


def code(path):
    return [cell.source for cell in read(path).cells if cell.cell_type == "code"]


def steps(path):
    """The cells in which a student writes a function, by its name."""
    cells = (cell for cell in code(path) if "lab.check_" in cell)
    return {ast.parse(cell).body[0].name: cell for cell in cells}


@cache
def solutions(name):
    """A solved lab's parameters, imports and functions, without its experiments."""
    path, space = LABS / "solved" / name, {}
    for cell in (*code(path)[:2], *steps(path).values()):
        exec(cell, space)
    return space


@pytest.mark.parametrize("name", NAMES)
def test_a_solved_lab_runs_and_passes_each_check(name, tmp_path):
    notebook = NotebookClient(read(LABS / "solved" / name)).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    text = "".join(output.get("text", "") for output in outputs)
    assert re.findall(r"Right: `(\w+)`", text) == list(steps(LABS / name))


@pytest.mark.parametrize("name", NAMES)
def test_a_blank_lab_stops_with_advice(name, tmp_path):
    with pytest.raises(CellExecutionError, match=r"Not yet\. You have not written"):
        NotebookClient(read(LABS / name)).execute(cwd=tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_each_blank_fails_even_when_the_others_are_solved(name):
    for function, cell in steps(LABS / name).items():
        with pytest.raises(Mistake, match=f"You have not written `{function}`"):
            exec(cell, dict(solutions(name)))


def test_the_students_versions_are_up_to_date_and_nothing_stores_output():
    student_version = runpy.run_path(ROOT / "tools" / "make_labs.py")["student_version"]
    assert sorted(path.name for path in LABS.glob("*.ipynb")) == NAMES != []
    for name in NAMES:
        text = (LABS / name).read_text(encoding="utf-8")
        assert text == student_version(LABS / "solved" / name), "run: make labs"
        assert "SOLUTION" not in text
        assert not any(cell.get("outputs") for cell in read(LABS / "solved" / name).cells)


def test_the_labs_caps_is_the_librarys():
    rows = caps.drive(solutions(CAPS_LAB)["act"], CartPole(), np.radians(30), 2.0)
    table = simulate(CAPS(), SetPoint(duration=2.0)).to_pandas()
    assert rows[:-1] == pytest.approx(table[["theta", "theta_dot", "u", "w1", "w2"]][:-1].values)


THROUGH = (
    "by_W, by_v, _ = "
    "(a - gamma * b for a, b in zip(gradients(critic, before), gradients(critic, now)))"
)
#: For each function: a piece of its solution, what a student writes instead, and the advice.
SLIPS = {
    (CAPS_LAB, "distance"): [
        ("np.sqrt", "", "square root"),
        ("np.sqrt", "0.5 * ", "That is P"),
        (" + alpha * u**2", "", "price of the force"),
        ("u**2", "u", "must be squared"),
        ("error @ error", "error[0] ** 2", "left out the rate"),
        ("error @ error", "error * error", "shape (2,), but it should be a number"),
        ("return ", "", "forget `return`"),
        ("np.sqrt(", "dict(d=", "must return numbers"),
        ("np.sqrt(", "np.sqrt(-", "not finite"),
        ("return ", "return 3 + ", "none of the usual mistakes"),
        ("return ", "error *= 2; return ", "in place"),
    ],
    (CAPS_LAB, "slope"): [
        ("return ", "return -", "wrong sign"),
        ("(1.0 if delta_u >= 0 else -1.0)", "np.sign(delta_u)", "never leave zero"),
        ("return ", "return delta_d / delta_u if delta_u else ", "raw ratio"),
        ("else -1.0", "else 1.0", "ignored Δu"),
        ("np.sign(delta_d)", "np.sign(delta_d / delta_u)", "divided by zero"),
    ],
    (CAPS_LAB, "detector"): [("> 0", "< 0", "get better"), ("> 0", ">= 0", "not changed")],
    (CAPS_LAB, "weight_change"): [
        ("-eta", "eta", "wrong sign"),
        ("-eta", "-1", "learning rate"),
        ("* f ", "", "detector's output"),
        ("* d ", "", "factor D"),
        ("* dd_du", "", "forgot the slope"),
        ("* dt", "", "factor dt"),
    ],
    (CAPS_LAB, "act"): [
        ("distance(error,", "distance(last.error,", "old error"),
        ("last.error, eta", "error, eta", "new features"),
        ("weights @", "last.weights @", "old weights"),
        ("lab.MAX_FORCE", "np.inf", "did not clip"),
        ("u - last.u", "weights @ error - last.u", "between the clipped"),
    ],
    (ADHDP_LAB, "output"): [
        ("np.tanh", "", "hidden layer's tanh"),
        ("v @ np.tanh(W @ z)", "np.tanh(v @ np.tanh(W @ z))", "do not squash"),
    ],
    (ADHDP_LAB, "gradients"): [
        (" * (1 - h**2)", "", "forgot the slope"),
        ("h**2", "h", "not 1 − h."),
        ("h**2", "np.tanh(h) ** 2", "tanh twice"),
        ("outer(delta, z)", "outer(z, delta)", "should be (an array of shape (6, 5)"),
    ],
    (ADHDP_LAB, "critic_step"): [
        ("- rate", "+ rate", "wrong sign"),
        ("2 * e", "e", "forgot the 2"),
        ("rate * ", "", "learning rate"),
        ("gamma * ", "", "discount"),
        ("cost + ", "", "left the cost"),
        ("by_W, by_v, _ = gradients(critic, before)", THROUGH, "through the target"),
        (
            "e = output",
            "before, now, cost, gamma = now, before, -cost / gamma, 1 / gamma; e = output",
            "backward rule",
        ),
    ],
    (ADHDP_LAB, "action_step"): [
        ("- rate", "+ rate", "wrong sign"),
        (" * (1 - u**2)", "", "own tanh"),
        ("2 * output(critic, z) * ", "", "factor 2Q"),
    ],
    (CRITIC_LAB, "cost"): [
        (" + input_price * u**2", "", "input's cost"),
        ("@ prices", "@ [1, 1]", "states' prices"),
        ("@ prices", "@ prices**2", "not squared"),
        ("x**2 @ prices +", "-(x**2) @ prices -", "a reward"),
    ],
    (CRITIC_LAB, "quadratic"): [
        ("column_stack", "array", "a row for each"),
        ("u * u]", "u * u, 1 + 0 * u]", "not zero at the goal"),
        ("u * u]", "u * u, b * a]", "twice"),
        ("u * u]", "u * u, u**4]", "at most quadratic"),
        ("a * u, ", "", "cannot depend on that state"),
        ("a * b, ", "", "cannot be exact"),
    ],
    (CRITIC_LAB, "greedy"): [
        ("-b /", "b /", "wrong sign"),
        ("(2 * a)", "a", "twice too large"),
        ("(high + low) / 2 - middle", "high + low - 2 * middle", "half what"),
    ],
    (CRITIC_LAB, "targets"): [
        ("gamma * ", "", "forgot the discount"),
        ("costs + ", "", "left the cost"),
        ("costs + ", "gamma * costs + ", "cost too"),
        ("greedy(q, after)", "0 * costs", "best input"),
    ],
}


@pytest.mark.parametrize(
    ("name", "function", "right", "wrong", "advice"),
    [(*place, *slip) for place, slips in SLIPS.items() for slip in slips],
)
def test_a_usual_mistake_gets_its_own_advice(name, function, right, wrong, advice):
    cell = steps(LABS / "solved" / name)[function]
    assert right in cell
    with pytest.raises(Mistake, match=re.escape(advice)):
        exec(cell.replace(right, wrong), dict(solutions(name)))
