"""The observer model of Appendix B, and simulated observers.

    logit P(subject i picks model 1) = ±αᵢ + Σₖ βᵢₖ·(term k of model 2 − term k of model 1)

α is the ``bias``, and takes the minus sign on mirrored trials. The β are the sensitivities.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from geometry.base.errors import InputError
from geometry.base.limits import MAX_ROWS
from geometry.evidence.fia import TERM_NAMES
from geometry.experiment.trials import Trials, create_rng, sample_trials
from geometry.scene.scene import Scene

PARAMETERS = ("bias", *TERM_NAMES)
OBSERVER_MODELS = {"full": PARAMETERS, "likelihood-only": ("bias", "misfit")}  # `fit` compares them
OBSERVERS = {
    "ideal": dict.fromkeys(TERM_NAMES, 1.0),
    "likelihood-only": {"misfit": 1.0},
}
_POPULATION_DF = 10  # of the Student t that simulated subjects are drawn from


def simulate(
    scenes: Sequence[Scene],
    subjects: int = 20,
    trials: int = 400,
    observer: Mapping[str, float] = OBSERVERS["ideal"],
    *,
    spread: float = 0.2,
    between: bool = False,
    decisive: bool = False,
    seed: int = 0,
) -> Trials:
    """Simulate subjects' choices under the observer model.

    Parameters
    ----------
    scenes : sequence of Scene
    subjects : int
        Number of subjects.
    trials : int
        Number of trials per subject.
    observer : mapping of str to float
        Population mean of each of `PARAMETERS`. An omitted sensitivity is zero in every
        subject.
    spread : float
        Scale of the variation among subjects, in the bias and the given sensitivities.
    between : bool
        Whether each subject sees only one scene, as in the paper, instead of all of them.
    decisive : bool
        Whether subjects always make the more probable choice.
    seed : int
        Non-negative random seed.

    Returns
    -------
    Trials
        With the additional columns ``subject``, ``choice`` and ``simulated``.

    Raises
    ------
    InputError
        If ``observer`` has an unknown key, or a number is out of range.
    """
    if unknown_names := set(observer) - set(PARAMETERS):
        raise InputError(
            f"has no {min(unknown_names)!r}; it has {', '.join(PARAMETERS)}", "observer"
        )
    if min(subjects, trials, len(scenes)) < 1 or subjects * trials > MAX_ROWS:
        raise InputError(
            f"subjects × trials should be from 1 to the limit of {MAX_ROWS:,}, with at least one "
            f"scene; got subjects={subjects}, trials={trials} and {len(scenes)} scenes"
        )
    means = np.array([observer.get(name, 0.0) for name in PARAMETERS])
    if not (np.isfinite(means).all() and 0 <= spread < np.inf):
        raise InputError(
            "sensitivities must be finite, and their spread not negative; "
            f"got sensitivities {means.tolist()} and spread={spread}"
        )
    rng = create_rng(seed)
    varies = [name in observer or name == "bias" for name in PARAMETERS]
    deviations = spread * rng.standard_t(_POPULATION_DF, (subjects, len(PARAMETERS)))
    sensitivities = means + np.where(varies, deviations, 0)
    subject_indices = np.arange(subjects).repeat(trials)
    order = subject_indices if between else np.argsort(rng.random((subjects, trials))).ravel()
    simulated = sample_trials(scenes, order % len(scenes), rng)

    logits = np.nan_to_num(np.sum(simulated.predictors * sensitivities[subject_indices], axis=1))
    probability = (1 + np.sign(logits)) / 2 if decisive else expit(logits)
    labels = np.array([f"simulated-{i + 1:0{len(str(subjects))}}" for i in range(subjects)], object)
    simulated.frame.insert(0, "subject", labels[subject_indices])
    simulated.frame["choice"] = np.where(rng.random(len(probability)) < probability, 1, 2)
    simulated.frame["simulated"] = 1
    return simulated
