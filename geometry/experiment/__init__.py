"""The paper's experiment on any pair of models: trials, observers and their analysis."""

from geometry.experiment.design import check_design
from geometry.experiment.logistic import fit_subject
from geometry.experiment.observers import OBSERVERS, PARAMETERS, simulate
from geometry.experiment.trial_files import read_trials, write_trials
from geometry.experiment.trials import Trials, make_trials

__all__ = [
    "OBSERVERS",
    "PARAMETERS",
    "Trials",
    "check_design",
    "fit_subject",
    "make_trials",
    "read_trials",
    "simulate",
    "write_trials",
]
