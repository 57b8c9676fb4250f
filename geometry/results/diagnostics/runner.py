"""Run every check on a set of verdicts."""

from typing import NamedTuple

from geometry.base.arrays import Floats, Integers
from geometry.results.analysis import Analysis
from geometry.results.diagnostics.dispersion import check_equal_variance, check_overdispersion
from geometry.results.diagnostics.goodness_of_fit import (
    compute_fit_p_values,
    describe_impossible_data,
    describe_poor_fits,
)
from geometry.results.diagnostics.isolation import Check, run_check
from geometry.results.diagnostics.parameters import check_all_models
from geometry.results.diagnostics.table_patterns import (
    check_proportion_values,
    check_sorted_columns,
)
from geometry.scene.data import Data


class CheckInput(NamedTuple):
    """The computed verdicts, and the data behind them."""

    analysis: Analysis  # of all the evaluated units
    data: Data  # before any pooling
    sums: Floats  # fields of `SummedTerms`, with shape (verdicts, models, fields)
    codes: Integers  # each evaluated unit's verdict index
    lprs: Floats  # each verdict's exact LPR
    notices: list[str]  # the scene's own warnings
    is_what_if: bool


def collect_warnings(inputs: CheckInput, check_agreement: Check) -> list[str]:
    """Return the distinct warnings of all checks, the most serious first."""
    analysis, data, scene = inputs.analysis, inputs.data, inputs.analysis.scene
    findings = check_all_models(scene, analysis.data, inputs.codes, inputs.sums)
    warnings = [
        *run_check("agreement among the units", check_agreement),
        *([] if analysis.unknown_noise else describe_impossible_data(scene, inputs.lprs)),
        *data.warnings,
        *inputs.notices,
        *run_check(
            "goodness of fit",
            lambda: describe_poor_fits(
                analysis, compute_fit_p_values(analysis, inputs.sums, inputs.codes, findings)
            ),
        ),
        *(text for model in findings for text in model.describe_conflict()),
        *(text for model in findings for text in model.describe_pile_ups()),
        *(text for model in findings for text in model.failures),
        *run_check(
            "sorted columns", lambda: check_sorted_columns(data, bool(analysis.unknown_noise))
        ),
        *run_check("unequal spread", lambda: check_equal_variance(data, scene.noise)),
        *run_check("excess spread", lambda: check_overdispersion(scene, data)),
        *run_check(
            "proportions", lambda: None if inputs.is_what_if else check_proportion_values(data)
        ),
    ]
    return [*dict.fromkeys(warnings)]
