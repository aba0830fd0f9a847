"""Refuse a task whose settings are each sound, but do not fit together."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from capslib.numerics.vectors import lone
from capslib.plants.base import System
lazy from capslib.tasks.base import Task


def radians_hint(size: float, unit: str) -> str:
    """The end of a message about a size that looks like degrees."""
    like_degrees = unit == "rad" and abs(size) >= 1
    return f"; angles are in radians: use radians({size:g})" if like_degrees else ""


def check_plant(task: Task, time: float, plant: Any) -> None:
    """Refuse a plant that cannot serve the task from this time on."""
    ports = task.plant.states, task.plant.inputs
    if not isinstance(plant, System) or (plant.states, plant.inputs) != ports:
        raise ValueError(
            f"changes: at {time:g} s there must be a plant with the states {ports[0]} and the "
            f"inputs {ports[1]}, not {plant!r}"
        )
    if plant.dt and not math.isclose(task.dt, plant.dt):
        raise ValueError(f"dt = {task.dt:g} s, but the plant steps by {plant.dt:g} s")
    for state in task.probes if plant.code else ():
        rates = plant.code.probe(tuple(state.tolist()), lone((0.0,) * len(plant.inputs)))
        if not state.any() and not np.isfinite(rates).all():
            raise ValueError(f"the plant's function is not finite at rest: it returns {rates}")


def check_against_limits(task: Task, bounds: Mapping[str, float]) -> None:
    """Refuse failure limits that the starts or the noise already reach, as when units are mixed."""
    for name, bound in bounds.items():
        value, unit = task.start.get(name, 0.0), task.plant.units[name]
        worst, limit = max(np.ravel(value), key=abs), f"the failure limit of {bound:.3g} {unit}"
        if name in task.plant.angles and bound > math.pi:
            raise ValueError(f"{limit} for {name} is past half a turn{radians_hint(bound, unit)}")
        if abs(worst) > bound or abs(np.mean(value)) == bound:
            hint = radians_hint(worst, unit)
            raise ValueError(f"start {name} = {worst:g} {unit} is not inside {limit}{hint}")
        if (task.sensor_noise or {}).get(name, 0) >= bound:
            raise ValueError(f"sensor_noise {name} is as large as {limit}; use that unit")
