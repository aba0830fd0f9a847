"""The linear and the fuzzy controller with their weights held fixed, as they are saved."""

import numpy as np

from capslib.caps.controllers import Sets, Shape, fuzzy_features
from capslib.critics.polynomials import LinearFormula
from capslib.formulas import Formula, Shapes
from capslib.methods import Agent, Sense
from capslib.numerics.compiling import equation
from capslib.numerics.vectors import Matrix, Vector, as_matrix, dot, matvec, subtract


@equation
def fuzzy_act(
    memory: float, sense: Sense, settings: tuple[Vector, Matrix, Shape]
) -> tuple[float, float, Vector]:
    """u = w'phi(e) (Naba, eq. 11)."""
    weights, output, shape = settings
    error = matvec(output, subtract(sense.state, sense.goal))
    return memory, dot(weights, fuzzy_features(error, shape)), ()


class FuzzyFormula(Formula):
    """The weights of `fuzzy_act`."""

    kind = "fuzzy"

    def shapes(self) -> Shapes:
        return {
            "output": (2, "states"),
            "centres": (2, 5),
            "widths": (2, 5),
            "exponent": (),
            "saturate_all": (),
            "rules": (5, 5),
        }

    def check(self, states: int, inputs: int) -> None:
        super().check(states, inputs)
        self.need_positive("widths", "exponent")
        if inputs != 1:
            raise ValueError(f"a fuzzy controller drives one input, not {inputs}")
        if self["saturate_all"] not in (0, 1):
            raise ValueError("saturate_all must be 0 or 1")
        gaps, reach = np.diff(self["centres"]), 15 * self["widths"] / np.sqrt(self["exponent"])
        if (gaps <= 0).any() or (gaps > reach[:, 1:] + reach[:, :-1]).any():
            raise ValueError("centres must increase, with widths that leave no error in no set")

    def agent(self) -> Agent:
        first, second = map(
            Sets, as_matrix(self["centres"]), as_matrix(self["widths"]), strict=True
        )
        shape = Shape(first, second, float(self["exponent"]), bool(self["saturate_all"]))
        settings = tuple(self["rules"].ravel().tolist()), as_matrix(self["output"]), shape
        return Agent(fuzzy_act, 0.0, settings, formula=lambda _: self)


def formula_of(
    kind: str, weights: Vector, output: Matrix, shape: Shape, unit: float = 1.0
) -> Formula:
    """A controller with these weights. The linear one sees the error times ``unit``."""
    if kind == "linear":
        return LinearFormula(gain=[-unit * np.dot(weights, output)])
    return FuzzyFormula(
        output=output,
        centres=[shape.first.centres, shape.second.centres],
        widths=[shape.first.widths, shape.second.widths],
        exponent=shape.exponent,
        saturate_all=shape.saturate_all,
        rules=np.reshape(weights, (5, 5)),
    )
