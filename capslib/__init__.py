"""Two papers on learning control, as a small library: Naba's CAPS and Liu's ADHDP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Each name is imported on first use, so that `capslib --help` does not wait for numba.
_HOMES = {
    "ADHDP": "critics.adhdp",
    "Balance": "tasks",
    "BoxesActorCritic": "critics.boxes",
    "CAPS": "caps.rule",
    "CartPole": "plants.cartpole",
    "FittedCritic": "critics.fitted",
    "LQR": "baselines",
    "HDP": "critics.hdp",
    "DHP": "critics.dhp",
    "GDHP": "critics.gdhp",
    "Plant": "plants.plant",
    "Regulate": "tasks",
    "Task": "tasks",
    "Policy": "methods",
    "QLearning": "critics.qlearning",
    "RandomSearch": "baselines",
    "RobustCAPS": "caps.robust",
    "Run": "studies.results",
    "SetPoint": "tasks",
    "Study": "studies.results",
    "Tracking": "tasks",
    "Trial": "studies.trials",
    "sweep": "studies.sweeps",
    "Sweep": "studies.sweeps",
    "Interrupted": "studies.spreading",
    "simulate": "studies.running",
    "study": "studies.running",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from capslib.baselines import LQR as LQR
    from capslib.baselines import RandomSearch as RandomSearch
    from capslib.caps.robust import RobustCAPS as RobustCAPS
    from capslib.caps.rule import CAPS as CAPS
    from capslib.critics.adhdp import ADHDP as ADHDP
    from capslib.critics.boxes import BoxesActorCritic as BoxesActorCritic
    from capslib.critics.dhp import DHP as DHP
    from capslib.critics.fitted import FittedCritic as FittedCritic
    from capslib.critics.gdhp import GDHP as GDHP
    from capslib.critics.hdp import HDP as HDP
    from capslib.critics.qlearning import QLearning as QLearning
    from capslib.methods import Policy as Policy
    from capslib.plants.cartpole import CartPole as CartPole
    from capslib.plants.plant import Plant as Plant
    from capslib.studies.results import Run as Run
    from capslib.studies.results import Study as Study
    from capslib.studies.running import simulate as simulate
    from capslib.studies.running import study as study
    from capslib.studies.spreading import Interrupted as Interrupted
    from capslib.studies.sweeps import Sweep as Sweep
    from capslib.studies.sweeps import sweep as sweep
    from capslib.studies.trials import Trial as Trial
    from capslib.tasks import Balance as Balance
    from capslib.tasks import Regulate as Regulate
    from capslib.tasks import SetPoint as SetPoint
    from capslib.tasks import Task as Task
    from capslib.tasks import Tracking as Tracking


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capslib' has no attribute {name!r}")
    return getattr(import_module(f"capslib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
