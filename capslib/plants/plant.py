"""A reader's own plant, from a plain function."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from capslib.numerics.vectors import Vector
from capslib.plants.base import MAX_INPUTS, MAX_STATES, System
from capslib.plants.functions import Function
from capslib.plants.params import as_params
from capslib.settings import ByName, Positive, checked, name_list
lazy from capslib.plants.identifying import from_data
lazy from capslib.plants.python_control import from_control


@dataclass(frozen=True, repr=False, eq=False)
class Plant(System):
    """Your own plant.

    The function is compiled if numba can compile it. If not, it runs as ordinary Python, more
    slowly, and a warning says so once. Each run uses the function's globals as they are then.

    Parameters
    ----------
    function
        ``function(state, u, p)``, where ``state`` is a tuple of floats. It returns the rate of each
        state, as a tuple, a list or an array. It must not depend on the time or on chance.
    states
        The names of the states, up to 32.
    params
        A dict of constants, which the function reads as attributes: ``p.gain``. Numbers become
        floats, and lists become arrays.
    inputs
        The names of the inputs, up to 8. With one, ``u`` is a float; with more, it is a tuple.
    angles
        The states that wrap at ±π, so that a full turn is no error.
    discrete
        If True, the function returns the next state instead.
    dt
        The only step, in seconds, at which a discrete function is right, if there is one.
    units
        For any of the states, outputs and inputs, its unit. Figures show ``"rad"`` in degrees.
    outputs
        Named linear outputs, each a row of coefficients on the state. A task's ``controlled``,
        ``start`` and ``bounds`` may name them, and the first two are controlled by default.
    """

    function: Callable[..., Any]
    states: tuple[str, ...] = ()
    params: Any = None
    _: KW_ONLY
    inputs: tuple[str, ...] = ("u",)
    angles: tuple[str, ...] = ()
    discrete: bool = False
    dt: Positive | None = None
    units: Mapping[str, str] = None  # type: ignore[assignment]
    outputs: Mapping[str, Vector] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function):
            raise TypeError(f"a plant needs a function(state, u, p), not {self.function!r}")
        self._set("states", name_list("states", self.states, range(1, MAX_STATES + 1)))
        self._set("inputs", name_list("inputs", self.inputs, range(1, MAX_INPUTS + 1)))
        self._set("angles", name_list("angles", self.angles, range(MAX_STATES + 1), self.states))
        self._set("outputs", ByName("outputs", self.outputs or {}, None, self._row))
        names = (*self.states, *self.outputs, *self.inputs)
        if len({*names, "time"}) <= len(names):
            raise ValueError(f"states, outputs and inputs need distinct names, not 'time': {names}")
        units = ByName("units", self.units or {}, names, lambda _, unit: str(unit))
        self._set("units", dict.fromkeys(names, "") | dict.fromkeys(self.angles, "rad") | {**units})
        self._set("params", as_params(self.params))
        ports = self.states, self.inputs, self.states
        self._set("code", Function("the plant's function", self.function, self.params, *ports))

    def _row(self, name: str, row: Any) -> Vector:
        if np.shape(row) != (len(self.states),) or not np.any(row):
            raise ValueError(f"{name} needs a coefficient for each state, not {row!r}")
        return tuple(checked(name, entry, float) for entry in row)

    @property
    def compiled(self) -> bool:
        """Whether the function runs as compiled code."""
        return self.code.compiled is not None

    @property
    def dynamics(self) -> Any:
        return self.code.equation

    @staticmethod
    def from_control(model: Any) -> Plant:
        """A plant from a python-control model with no direct feed-through.

        The states are those of ``control.ss(model)``, which for a transfer function have no
        physical meaning. So the plant has the model's outputs too: ``y``, or the names that you
        gave. A linear model's lone output also gets ``y_dot``, unless that depends directly on u.
        These form the error, and a task can start from them: ``start={"y": 1.0, "y_dot": 0.0}``.

        Outputs that are just the first states, under their names, are left out. Any other output
        with the name of a state gets ``_out`` added. A nonlinear model runs uncompiled, and
        must not depend on the time.
        """
        return from_control(model)

    @staticmethod
    def from_data(
        source: Any,
        *,
        states: tuple[str, ...],
        inputs: tuple[str, ...] = ("u",),
        dt: float,
        angles: tuple[str, ...] = (),
        time: str | None = None,
    ) -> Plant:
        """A discrete plant fitted to a log: a layer of tanh units beside a linear path.

        Each row holds the whole state, and the inputs that are applied from then until the next
        row. The model is linear if the data are, and is a guess wherever the log has not been.
        Sensor noise biases it. A log that cannot fix it is refused: one that is too short, or
        has a missing cell, a constant column, or an input that is feedback to within the noise.

        A fifth of the steps are held out of the fit. The plant's ``held_out_error`` gives each
        state's error on those, as a share of its change in one step (both root-mean-square).

        The plant rests exactly at zero, unless the fit plainly does not. `Regulate` then refuses
        it: subtract the resting values from the columns, or record more steps near rest.

        Parameters
        ----------
        source
            The path of a CSV file, a DataFrame, or a list of them, one for each recording. A file
            is UTF-8, with commas, semicolons or tabs, and decimal points or commas. The limits are
            20 MB in a file, and 200,000 numbers in all the states and inputs.
        states, inputs
            The names of their columns. Other columns are ignored.
        dt
            The seconds from one row to the next.
        angles
            The states that wrap, in radians. The model sees their sines and cosines.
        time
            The column of seconds or ISO dates, if it has no name like ``time`` or ``t``. Rows that
            are not ``dt`` apart, within 10%, mark a gap, and no step is fitted across one. With no
            such column, a gap is a blank row, or a jump in a DataFrame's index.
        """
        return from_data(source, dt, time, states=states, inputs=inputs, angles=angles)

    def _given(self) -> dict[str, Any]:
        """A copy gets the function and the params as this plant has used them."""
        function = self.function if self.code.is_current() else self.code.fixed
        return super()._given() | {"function": function, "params": self.code.fixed_params._asdict()}

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return f"Plant({name}, states={self.states}, params={self.params._asdict()})"
