"""False-alarm rates and power of the checks where each unit has an unknown σ of its own."""

import numpy as np
import pytest

from geometry import evaluate, load_scene, robustness
from geometry.families.gaussian import EstimatedGaussian, Gaussian
from geometry.families.unknown_noise import UnknownNoise
from geometry.results.diagnostics.dispersion import check_equal_variance
from geometry.results.diagnostics.goodness_of_fit import compute_fit_p_values
from geometry.results.diagnostics.parameters import check_all_models
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE, PILE_UP_LEVEL
from geometry.results.evaluation import build_results
from geometry.results.results import Results
from geometry.results.summed_terms import SummedTerms
from geometry.scene.data import Data

LEVELS = np.array([0, 1, 2, 4, 8, 16.0])
DESIGNS = [(1, 1), (3, 1), (1, 20), (3, 20)]  # repeats at each level, and units of each verdict


def build_scene(formula, levels=LEVELS, **priors):
    parameters = [
        {"name": name, "prior" if isinstance(prior, str) else "range": prior}
        for name, prior in priors.items()
    ]
    model = {"source": {"law": formula, "parameters": parameters}, "prior": "flat"}
    conditions = {"name": "t", "values": list(levels)}
    return load_scene({"version": 4, "models": [model, model], "conditions": conditions})


def simulate_data(true_means, sigma, repeat_count, unit_count):
    """Each row is a unit, with a log-normal σ. Each run of ``unit_count`` rows is a group."""
    rng, shape = np.random.default_rng(0), true_means.shape
    sigmas = sigma * rng.lognormal(0, 0.7, (len(true_means), 1))
    fields = {
        "conditions": [str(index) for index in range(shape[1])],
        "rows": "separate",
        "paired": False,
        "count": shape[0],
        "groups": [str(row // unit_count) for row in range(shape[0])],
        "n": np.full(shape, repeat_count),
        "means": true_means + sigmas * rng.normal(size=shape) / np.sqrt(repeat_count),
    }
    if repeat_count > 1:
        fields["df"] = np.full(shape, repeat_count - 1)
        fields["squares"] = sigmas**2 * rng.chisquare(repeat_count - 1, shape)
    return Data.parse(fields)


def measure_alarm_rates(scene, data):
    """Return the fraction of verdicts that each check flags. Only best fits are computed."""
    results = Results(scene, data)
    analysis, codes = results.analysis, results.verdict_indices
    terms = SummedTerms(*np.zeros(len(SummedTerms._fields)))._replace(exact=np.inf, cut_off=1)
    sums = np.tile(terms, (len(results), 2, 1))
    findings = check_all_models(analysis.scene, analysis.data, codes, sums[:, :1]) * 2
    _, _, ends, conflict, failures, _ = findings[0]
    assert not failures
    return {
        "fit": np.mean(compute_fit_p_values(analysis, sums, codes, findings) < FALSE_ALARM_RATE),
        "pile-up": sum(np.mean(end.p_values < PILE_UP_LEVEL) for end in ends),
        "conflict": conflict and np.mean(conflict.p_values < FALSE_ALARM_RATE),
    }


@pytest.mark.parametrize("design", DESIGNS)
def test_a_rate_beyond_its_range_piles_up_and_one_within_it_does_not(design):
    scene = build_scene("a*exp(-b*t)", a=[0, 10], b=[0.01, 0.3])

    def measure_at(rate, count):
        means = np.tile(5 * np.exp(-rate * LEVELS), (count, 1))
        return measure_alarm_rates(scene, simulate_data(means, 0.1, *design))

    inside, at_end, beyond = measure_at(0.15, 4000), measure_at(0.3, 2000), measure_at(0.5, 400)
    assert inside["fit"] <= 2.5 * FALSE_ALARM_RATE
    assert inside["pile-up"] <= FALSE_ALARM_RATE
    assert at_end["pile-up"] <= 2 * PILE_UP_LEVEL  # of as few as 100 verdicts
    assert beyond["pile-up"] > 0.9


@pytest.mark.parametrize("design", DESIGNS)
def test_a_slope_far_from_its_prior_conflicts_and_one_drawn_from_it_does_not(design):
    scene = build_scene("a + b*t", a=[-50, 50], b="normal(0, 1)")
    slopes = np.random.default_rng(1).normal(size=(4000, 1))
    drawn = measure_alarm_rates(scene, simulate_data(slopes * LEVELS, 3, *design))
    far = measure_alarm_rates(scene, simulate_data(np.tile(10 * LEVELS, (20, 1)), 1, *design))
    assert drawn["conflict"] <= 2.5 * FALSE_ALARM_RATE
    assert drawn["fit"] <= 3.5 * FALSE_ALARM_RATE  # which includes the conflicts
    assert far["conflict"] > 0.9


@pytest.mark.parametrize(("design", "power"), [((1, 1), 0), ((3, 1), 0.9), ((3, 20), 1)])
def test_lack_of_fit_is_tested_only_against_repeats(design, power):
    scene = build_scene("a*exp(-b*t)", a=[0, 10], b=[0.01, 0.3])
    means = np.tile(5 * np.exp(-0.1 * LEVELS) + 0.4 * (-1) ** np.arange(6), (200, 1))
    rate = measure_alarm_rates(scene, simulate_data(means, 0.1, *design))["fit"]
    assert rate == pytest.approx(power, abs=0.1)


def test_an_effect_size_is_tested_at_each_units_own_sigma():
    scene = build_scene("sigma*d + 0*t", [1], d="normal(0, 1)")
    sigmas, effects = np.array([100, 1]), np.array([1, 10])
    fields = {"conditions": ["t 1"], "rows": "means", "paired": False, "count": 2}
    spread = {"n": [[10]] * 2, "df": [[9]] * 2, "squares": 9 * sigmas[:, None] ** 2}
    data = Data.parse(fields | spread | {"means": (sigmas * effects)[:, None]})
    results = Results(scene, data)
    assert ["conflict" in result.verdict.sentence for result in results] == [False, True]
    assert any("prior, for 1 of 2 units" in text for text in results.warnings)


def test_exact_fit_requires_a_stated_sigma_and_fails_no_check():
    scene = build_scene("a + b*t", a=[0, 50], b="normal(0, 1)")
    (warning,) = evaluate(scene, [10 * LEVELS], rows="means", n=1).warnings
    assert "through every point" in warning
    analysis = build_results(scene, [10 * LEVELS], rows="means", n=1)[0].analysis
    assert "through every point" in robustness(analysis).note[0]


@pytest.mark.parametrize(("repeat_count", "unit_count"), [(4, 1), (10, 1), (3, 10)])
def test_unequal_variance_check_has_a_low_false_alarm_rate_on_many_conditions(
    repeat_count, unit_count
):
    family = EstimatedGaussian.from_reference(Gaussian(sigma=(1,) * 8), UnknownNoise(10, 8))
    data = simulate_data(np.zeros((1000 * unit_count, 8)), 1, repeat_count, unit_count)
    tables = [
        data.select_units(slice(start, start + unit_count))
        for start in range(0, len(data.n), unit_count)
    ]
    assert sum(bool(check_equal_variance(table, family)) for table in tables) <= 4
    widened = [table.replace(squares=table.squares * ([900] + [1] * 7)) for table in tables[:50]]
    assert sum(bool(check_equal_variance(table, family)) for table in widened) >= 35
