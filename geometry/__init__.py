"""The mathematics of Occam Canvas: exact Bayes and its approximations for models in a plane."""

from geometry.base.errors import InputError
from geometry.comparison.costs import posterior_over_models
from geometry.comparison.methods import METHODS
from geometry.comparison.quantities import QUANTITIES
from geometry.evidence.fia import FiaTerms, boundary_term, fia_terms
from geometry.explain.estimates import estimates
from geometry.explain.scores.predictive import complexity
from geometry.explain.scores.scoring import scorecard
from geometry.explain.sensitivity.robustness import robustness
from geometry.results.evaluation import evaluate
from geometry.results.verdict import Verdict, verdict_at
from geometry.scene.comparison import Comparison, compare, compare_grid
from geometry.scene.links import load_scene, to_link
from geometry.scene.presets import PRESETS
from geometry.scene.scene import Scene

__all__ = [
    "METHODS",
    "PRESETS",
    "QUANTITIES",
    "Comparison",
    "FiaTerms",
    "InputError",
    "Scene",
    "Verdict",
    "boundary_term",
    "compare",
    "compare_grid",
    "complexity",
    "estimates",
    "evaluate",
    "fia_terms",
    "load_scene",
    "posterior_over_models",
    "robustness",
    "scorecard",
    "to_link",
    "verdict_at",
]
