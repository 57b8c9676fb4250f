"""A methods paragraph that states a verdict's assumptions, for pasting into a paper."""

import math
from contextlib import suppress

import numpy as np

from dashboard.writeup.models import describe_model, describe_model_kind
from geometry import InputError, Scene
from geometry.base.formatting import format_exact, format_list, format_number, format_quantity
from geometry.explain.estimates import Posterior
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.formulas.source import PLANE_CONDITIONS
from geometry.results.formatting import (
    format_bayes_factor,
    format_correlations,
    format_probability,
    get_unit_noun,
)
from geometry.results.results import Result, Results

VERSION = "0.3.0"  # as in pyproject.toml; an editable install keeps stale metadata
CITATION = (
    "Piasini, E., Balasubramanian, V. and Gold, J. I. Effect of Geometric Complexity on Intuitive "
    "Model Selection. LOD 2021. doi:10.1007/978-3-030-95467-3_1"
)

_NUMBER_WORDS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
_MAX_VERDICTS = 12
_ROW_TREATMENT_TEXTS = {
    "repeats": "The units of a data set were treated as repeats with the same parameter values, "
    "and pooled so that every observation had the same weight.",
    "separate": "Each unit had its own parameter values, drawn independently from the prior; log "
    "marginal likelihoods were summed over the units, and the prior odds counted once.",
    "means": "Each unit had its own parameter values, and was judged alone.",
}
_ROLE_NOUNS = {
    "condition": "conditions",
    "value": "values",
    "sd": "standard deviations",
    "weight": "frequencies",
    "unit": "units",
    "group": "groups",
}


def format_product_name() -> str:
    """Return the product's name and version."""
    return f"Occam Canvas {VERSION}"


def build_methods_paragraph(results: Results, first_index: int = 0) -> str:
    """Describe the models, data, noise, verdicts and warnings, followed by the citation.

    Parameters
    ----------
    results : Results
        Verdicts to describe. At most `_MAX_VERDICTS` are included.
    first_index : int
        Index of the verdict that comes first, and whose estimates are reported.

    Returns
    -------
    str
    """
    scene = results.map_scene
    indices = list(dict.fromkeys([first_index, *range(min(len(results), _MAX_VERDICTS))]))[
        :_MAX_VERDICTS
    ]
    sentences = [
        _describe_comparison(scene),
        *(describe_model(scene, index) for index in range(len(scene.models))),
        *_describe_data(results),
        _describe_noise(results),
        "Marginal likelihoods were computed by numerical integration in "
        f"{format_product_name()}, which builds on Piasini, Balasubramanian and Gold (2021).",
        results.overview if len(results) > 1 else "",
        *(_describe_result(results[index]) for index in indices[:1]),
        _describe_estimates(results[first_index]),
        *(_describe_result(results[index]) for index in indices[1:]),
        f"The other {len(results) - _MAX_VERDICTS:,} are in the table of results."
        * (len(results) > _MAX_VERDICTS),
        *(f"Warning: {warning}" for warning in results.warnings),
    ]
    return " ".join(filter(None, sentences)) + f"\n\n{CITATION}"


def _describe_comparison(scene: Scene) -> str:
    models = format_list(
        f"{name} ({describe_model_kind(scene, i)})" for i, name in enumerate(scene.names)
    )
    priors = format_list(f"{probability:.4g}" for probability in scene.probabilities)
    odds = format_number(math.exp(abs(scene.log_prior_odds)), ".4g")
    odds = f"{odds} to 1" if scene.log_prior_odds >= 0 else f"1 to {odds}"
    if len(scene.models) > 2:
        odds += " for {} against {}".format(*scene.pair_names)
    conditions, axis_labels = scene.conditions, zip("xy", scene.axes, strict=True)
    axes = [f"{axis} was “{label}”" for axis, label in axis_labels if label not in (axis, "")]
    design = f" The coordinate {format_list(axes)}." if axes else ""
    if conditions != PLANE_CONDITIONS:
        design = (
            f" The condition{'s were' if len(conditions) > 1 else ' was'} "
            f"{format_list(conditions.labels)}."
        )
    scope = (
        "" if scene.family.is_one_sample else f" in {format_quantity(len(conditions), 'condition')}"
    )
    return (
        f"We compared {_NUMBER_WORDS[len(scene.models)]} models of "
        f"{scene.family.text.description}{scope}: "
        f"{models}, with prior probabilities {priors} (prior odds {odds}).{design}"
    )


def _describe_data(results: Results) -> list[str]:
    data, sentences = results.data, []
    if results.is_what_if:
        return ["The data were hypothetical."]
    if data.count > 1:
        units = format_quantity(data.count, get_unit_noun(data))
        sentences = [f"The data were {units}.", _ROW_TREATMENT_TEXTS[data.rows]]
    if data.count > 1 and data.has_units:
        sizes = dict.fromkeys(
            format_exact(extremum(data.n[data.n > 0])) for extremum in (np.min, np.max)
        )
        scope_text = "in each condition" if len(data.conditions) > 1 else "in each"
        sentences[0] = f"The data were {units}, with n = {' to '.join(sizes)} {scope_text}."
    if not results.evaluated_units.n.all():
        sentences.append(
            "Units that lacked a condition were judged on the rest, under the whole design’s prior."
        )
    if data.rows != "means" and len(results) > 1:
        sentences.append(f"Each of the {len(results):,} groups was a data set of its own.")
    if data.columns:
        roles = (
            f"{_ROLE_NOUNS.get(role, role)} from “{name}”" for role, name in data.columns.items()
        )
        sentences.append(f"The table gave {format_list(roles)}.")
    return [*sentences, *(note.replace("Skipped", "We left out", 1) for note in data.left_out)]


def _describe_noise(results: Results) -> str:
    if not isinstance(noise := results.family, Gaussian):
        return "The noise was that of the counts themselves, with no free parameter."
    sigmas = [format_number(sigma, ".4g") for sigma in noise.sigma]
    values = (
        f"standard deviations {format_list(sigmas)} and correlation "
        f"{format_correlations(noise, '.4g')}"
    )
    if len(sigmas) != 2 and noise.common_sigma:
        values = f"the standard deviation {sigmas[0]}"
    if not isinstance(noise, EstimatedGaussian):
        return f"The noise of one observation was treated as known, with {values}."
    data, df = results.data, noise.unknown.df
    if data.rows != "repeats" and data.count > 1:
        return (
            "The noise was treated as unknown: each unit had one σ for all conditions, which was "
            "integrated out under the prior 1/σ."
        )
    prior = f"its covariance Σ was integrated out under the prior |Σ|^(−{len(sigmas) + 1}/2)"
    if not data.has_covariance:
        subject = "its σ" if len(sigmas) == 1 else "one σ for all conditions"
        prior = f"{subject} was integrated out under the prior 1/σ"
        values = f"the standard deviation {format_number(noise.estimated_sigma[0], '.4g')}"
    basis = f"on {df:,} degrees of freedom pooled within data sets"
    return (
        f"The noise was treated as unknown: {prior}. As estimated "
        f"{basis if df else 'from the residuals of the best fit'}, one observation had {values}."
    )


def _describe_estimates(result: Result) -> str:
    analysis = result.analysis
    clauses = []
    for index, name in enumerate(analysis.scene.names):
        with suppress(InputError):  # a posterior that does not converge leaves the verdict valid
            if posterior := Posterior.from_analysis(analysis, index):
                clauses.append(
                    f"{format_list(estimate.text for estimate in posterior.estimates)} under {name}"
                )
    return f"The posterior medians, with central 95% intervals, were {'; '.join(clauses)}." * bool(
        clauses
    )


def _describe_result(result: Result) -> str:
    verdict, names = result.verdict, result.verdict.scene.pair_names
    subject = f"For {result.name}, the data" if result.name else "In all, the data"
    sentences = [
        f"{subject} were {result.data_description}, with N = "
        f"{format_exact(result.total_n)}{result.total_note}."
    ]
    if verdict.units:
        opening = "The units disagreed: " if verdict.units.disagree else "Of the units, "
        sentences.append(opening + verdict.units.format_summary(names))
    if verdict.sigma_request:
        return " ".join([*sentences, verdict.sigma_request])
    if math.isnan(verdict.log_bayes_factor):
        return " ".join([*sentences, "Neither {} nor {} could produce the data.".format(*names)])
    posteriors = zip(verdict.scene.names, verdict.posteriors, strict=True)
    sentences.append(
        f"The Bayes factor was {format_bayes_factor(verdict.log_bayes_factor, names, 4)} (natural "
        f"log of the factor for {names[0]} over {names[1]}: "
        f"{format_number(verdict.log_bayes_factor, '.3f')}), and the posterior probabilities were "
        f"{format_list(f'{format_probability(p)} for {name}' for name, p in posteriors)}."
    )
    return " ".join(sentences)
