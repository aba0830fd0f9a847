"""A reader's compiled code and the book's studies are kept on disk, and are never stale."""

import gzip
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import capslib as cl
from capslib.critics.adhdp import forward_target
from capslib.numerics import caching
from capslib.papers import sharing

HELPERS = """
from typing import NamedTuple
import numba

GAIN = 2.0
def twice(x): return 2 * x
class Pair(NamedTuple):
    a: float
    b: float
@numba.vectorize
def compiled(x): return 3.0 * x
"""

# One compiled step from x = 0.5, which must equal that of plain Python.
PLANTS = """
import json, math, numpy as np, capslib as cl, helpers
from numba.core import event

NUMBER, TABLE, LARGE = 5.0, np.array([1.0, 7.0]), np.full(200_000, 9.0)
def closure(k): return lambda s, u, p: k * s[0]
def default(s, u, p, k=11.0): return k * s[0]
functions = {
    "a global": lambda s, u, p: NUMBER * s[0],
    "an array": lambda s, u, p: TABLE[1] * s[0],
    "a constant": lambda s, u, p: 13.0 * s[0],
    "a module's constant": lambda s, u, p: helpers.GAIN * s[0],
    "a module's function": lambda s, u, p: helpers.twice(s[0]),
    "a stock function": lambda s, u, p: np.sin(s[0]),
    "a closure": closure(17.0),
    "a default": default,
    "the order of params": lambda s, u, p: p.j * s[0],
    "the order of fields": lambda s, u, p: p.pair.a * s[0],
    "a large array": lambda s, u, p: LARGE[1] * s[0],
    "a compiled object": lambda s, u, p: helpers.compiled(s[0]),
}
found = {}
for name, function in functions.items():
    params = dict(j=19.0, k=23.0) | ({"pair": helpers.Pair(1.0, 2.0)} if "fields" in name else {})
    with event.install_recorder("numba:compile") as compiles:
        plant = cl.Plant(function, ("x",), params, discrete=True)
        assert plant.compiled, name
        found[name] = plant.code.as_run((0.5,), 0.0)[0], bool(compiles.buffer)
    assert found[name][0] == function((0.5,), 0.0, plant.params), name
print(json.dumps(found))
"""
EDITS = {
    "5.0,": "6.0,",
    "7.0]": "8.0]",
    "13.0": "14.0",
    "GAIN = 2.0": "GAIN = 2.5",
    "2 * x": "20 * x",
    "np.sin": "np.cos",
    "(17.0)": "(18.0)",
    "11.0": "12.0",
    "j=19.0, k=23.0": "k=19.0, j=23.0",
    "a: float\n    b: float": "b: float\n    a: float",
    " 9.0": " 10.0",
    "3.0 * x": "30.0 * x",
}


def test_a_readers_function_compiles_once_and_again_after_any_edit(python, tmp_path):
    def run(edits):
        helpers, script = HELPERS, PLANTS
        for old, new in edits.items():
            assert (helpers + script).count(old) == 1, old
            helpers, script = helpers.replace(old, new), script.replace(old, new)
        (tmp_path / "helpers.py").write_text(helpers)
        variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return json.loads(python(script, cwd=tmp_path, PYTHONWARNINGS="error", **variables))

    first, second, edited = run({}), run({}), run(EDITS)
    assert all(compiled for _, compiled in first.values())
    again = [name for name, (_, compiled) in second.items() if compiled]
    assert again == ["a large array", "a compiled object"]
    assert [name for name in first if edited[name][0] == first[name][0]] == []


def test_only_the_oldest_of_too_many_files_are_deleted(tmp_path, monkeypatch):
    for age, name in enumerate(["new.nbc", "middle.nbi", "old.nbc", "notes.txt"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000 - age,) * 2)
    monkeypatch.setattr(caching, "MAX_FILES", 2)
    caching.prune(tmp_path, "*.nb[ic]")
    assert {path.name for path in tmp_path.iterdir()} == {"new.nbc", "middle.nbi", "notes.txt"}


METHOD, TASK = cl.RandomSearch(max_trials=30), cl.Balance(duration=10)


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """Get a table, and whether it was worked out and not read."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def get(method=METHOD, task=TASK, runs=6, seed=0):
        before = {path: path.stat().st_ino for path in tmp_path.rglob("*.gz")}
        table = sharing.shared_study(method, task, runs, seed).to_pandas()
        direct = cl.study(method, task, runs=runs, seed=seed).to_pandas()
        pd.testing.assert_frame_equal(table, direct, check_index_type=False)
        return {path: path.stat().st_ino for path in tmp_path.rglob("*.gz")} != before

    return get


def test_a_study_is_written_once_for_each_set_of_arguments(shared):
    others = [
        {"method": cl.RandomSearch(max_trials=30, weight_range=0.3000001)},
        {"task": cl.Balance(cl.CartPole(), duration=10)},
        {"runs": 5},
        {"seed": 1},
    ]
    assert [shared(**given) for given in [{}, *others] * 2] == [True] * 5 + [False] * 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-4],
        lambda data: data[:-20] + bytes(4) + data[-16:],
        lambda data: gzip.compress(gzip.decompress(data).replace(b",False\n", b",True\n")),
    ],
    ids=["emptied", "cut short", "partly zeroed", "other results"],
)
def test_a_damaged_table_is_worked_out_again(shared, tmp_path, damage):
    shared()
    (file,) = tmp_path.rglob("*.gz")
    file.write_bytes(damage(file.read_bytes()))
    assert [shared(), shared()] == [True, False]


@pytest.mark.parametrize(
    ("name", "value"), [("DIVERGED", 1e11), ("backward_target", forward_target)]
)
def test_a_name_that_is_rebound_gets_a_table_of_its_own(shared, monkeypatch, name, value):
    method = cl.ADHDP(max_trials=2)
    assert shared(method)  # compiled as it stands, so the study itself does not change
    monkeypatch.setattr(f"capslib.critics.adhdp.{name}", value)
    assert shared(method)


def test_nothing_that_a_reader_has_shaped_is_kept(shared, tmp_path, monkeypatch):
    @dataclass(frozen=True, repr=False)
    class FittedCritic(cl.FittedCritic):
        pass

    plant = cl.Plant(lambda s, u, p: s[0] + 0.1 * u, ("x",), discrete=True)
    assert not shared(method=cl.RandomSearch(prior=FittedCritic(), max_trials=3))
    assert not shared(task=cl.Balance(plant, bounds={"x": 1}, max_input=1, duration=1))
    learn = cl.RandomSearch.learn
    monkeypatch.setattr(cl.RandomSearch, "learn", lambda *given: learn(*given))
    assert not shared()


STUDY = """
import capslib as cl, pathlib
from capslib.papers.sharing import shared_study
{edit}
shared_study(cl.RandomSearch(max_trials=2), cl.Balance(duration=1), 2, 0)
"""


def test_any_edit_of_the_library_outdates_its_tables(python, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cl.__file__).parent, tmp_path / "capslib", ignore=ignore)
    edit = "pathlib.Path('capslib/cli.py').write_text('edited = True')"

    def tables(code=""):
        python(STUDY.format(edit=code), cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        return len(list(tmp_path.rglob("*.gz")))

    # A process that sees the source change under it cannot tell which edition it runs.
    assert [tables(), tables(), tables(edit), tables()] == [1, 1, 1, 2]
