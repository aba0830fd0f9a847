"""A reader's `lazy import` gives what a plain one gives."""

SCRIPT = """
{lazy}import math
{lazy}from math import atan, erf, tanh
{lazy}from constants import GAIN
import dataclasses, pickle, joblib, capslib as cl

def pendulum(state, u, p):
    return state[1], GAIN * u - math.sin(state[0]) - tanh(state[1])

@dataclasses.dataclass(frozen=True)
class Soft(cl.Controller):
    there: bool
    def agent(self, task):
        return (lambda e: -erf(e[0])) if self.there else (lambda e: -atan(e[0]))

plant = cl.Plant(pendulum, ("angle", "speed"))
task = cl.SetPoint(plant, start={{"angle": (0, 1)}}, max_input=2, duration=1)
run = pickle.loads(pickle.dumps(cl.simulate(Soft(False), task)))
print(plant.compiled, run.to_pandas()["angle"].iloc[-1])
with joblib.parallel_config("loky"):
    print(cl.study(Soft(True), task, runs=1, workers=2).to_pandas()["rms_error"][0])
"""


def test_lazy_imports_compile_and_pickle(python, tmp_path):
    (tmp_path / "constants.py").write_text("GAIN = 2.0")
    lazy, plain = (python(SCRIPT.format(lazy=word), cwd=tmp_path) for word in ("lazy ", ""))
    assert lazy == plain
    assert lazy.startswith("True")
