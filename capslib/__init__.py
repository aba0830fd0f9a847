"""Two papers on learning control, as a small library: Naba's CAPS and Liu's ADHDP."""

# Each name is imported on first use, so `capslib --help` does not wait for numba.
lazy from .baselines import LQR as LQR
lazy from .baselines import RandomSearch as RandomSearch
lazy from .caps.robust import RobustCAPS as RobustCAPS
lazy from .caps.rule import CAPS as CAPS
lazy from .critics.adhdp import ADHDP as ADHDP
lazy from .critics.boxes import BoxesActorCritic as BoxesActorCritic
lazy from .critics.dhp import DHP as DHP
lazy from .critics.fitted import FittedCritic as FittedCritic
lazy from .critics.gdhp import GDHP as GDHP
lazy from .critics.hdp import HDP as HDP
lazy from .critics.online import OnlineCritic as OnlineCritic
lazy from .critics.qlearning import QLearning as QLearning
lazy from .methods import Controller as Controller
lazy from .methods import Learner as Learner
lazy from .methods import Planner as Planner
lazy from .plants.cartpole import CartPole as CartPole
lazy from .plants.plant import Plant as Plant
lazy from .policies.policy import Policy as Policy
lazy from .studies.comparing import Comparison as Comparison
lazy from .studies.comparing import compare as compare
lazy from .studies.parallel import Interrupted as Interrupted
lazy from .studies.results import Run as Run
lazy from .studies.results import Study as Study
lazy from .studies.running import simulate as simulate
lazy from .studies.running import study as study
lazy from .studies.sweeps import Sweep as Sweep
lazy from .studies.sweeps import sweep as sweep
lazy from .studies.trials import Trial as Trial
lazy from .tasks import Balance as Balance
lazy from .tasks import Regulate as Regulate
lazy from .tasks import SetPoint as SetPoint
lazy from .tasks import Task as Task
lazy from .tasks import Tracking as Tracking

__all__ = sorted(name for name in dir() if not name.startswith("_"))


def __dir__() -> list[str]:
    return __all__
