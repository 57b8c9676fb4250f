"""Warnings about a parameter's range or prior: their text, false-alarm rate and power."""

import numpy as np
import pytest
from scipy.stats import chi2

from geometry import evaluate, load_scene, verdict_at
from geometry.families.data_sets import DataSets
from geometry.results.diagnostics.parameters import check_parameters
from geometry.results.diagnostics.thresholds import FALSE_ALARM_RATE, PILE_UP_LEVEL
from geometry.results.evaluation import build_results
from geometry.results.summed_terms import SummedTerms
from tests.scenes import make_law_model, make_point, make_polyline

DELAYS = np.array([1, 3, 6, 9, 12, 18.0])


def build_scene(model, rival_mean=(0, 0), n=100):
    models = [model | {"name": "Effect"}, {"name": "Fixed", "shape": make_point(*rival_mean)}]
    return load_scene({"version": 4, "models": models, "n": n, "noise": {"sigma": [1, 1]}})


def list_warnings(model, mean, n=100):
    """Return the warnings for one mean, with a rival that fits it."""
    warnings = evaluate(build_scene(model, mean, n), [mean], rows="means", n=n).warnings
    return [text for text in warnings if "between 0 and 1" not in text]


def check_first_model(scene, means, codes):
    """Check the first model, with terms that rule nothing out."""
    summed = SummedTerms(*np.ones(len(SummedTerms._fields)))._replace(exact=np.inf)
    return check_parameters(scene, 0, DataSets.from_means(means, scene.trials), codes, summed)


@pytest.mark.parametrize(
    ("model", "mean", "expected"),
    [
        (make_law_model("d", "0", d=[0, 3]), (4, 0), ["upper end of d’s range, 3"]),
        (make_law_model("d", "0", d="loguniform(0.5, 9)"), (0, 0), ["lower end of d’s range, 0.5"]),
        (make_law_model("d", "0", d="exponential(1)"), (-1, 0), ["lower end of d’s range, 0"]),
        (make_law_model("a", "b", a=[0, 1], b=["a", 1]), (0.8, 0.2), ["lower end of b’s range, a"]),
        (make_law_model("a", "b", a=[0, 1], b=["a", 1]), (0.3, 2), ["upper end of b’s range, 1"]),
        (
            make_law_model("a", "b", a=[0, 1], b=("normal(0, 1)", ["-inf", "a"])),
            (0.2, 1.1),
            ["upper end of b’s range, a"],
        ),
        (
            make_law_model("a", "b", a=[0, 1], b=[0, 1]),
            (-2, 2),
            ["lower end of a’s range, 0", "upper end of b’s range, 1"],
        ),
        # At a = 0 the data do not identify b, whose ends therefore do not matter.
        (make_law_model("a", "a*b", a=[0, 1], b=[0.5, 2]), (-1, -1), ["lower end of a’s range, 0"]),
        (make_law_model("d", "0", d=[0, 3]), (3.1, 0), []),
        (make_law_model("d", "0", d=[0, 3]), (1.5, 5), []),
    ],
)
def test_a_pile_up_names_the_parameter_and_the_end(model, mean, expected):
    assert list_warnings(model, mean) == [
        f"Effect’s posterior piles up at the {end}." for end in expected
    ]


@pytest.mark.parametrize(
    ("model", "mean", "n", "expected"),
    [
        (make_law_model("d", "0", d="normal(0, 1)"), (10, 0), 100, "put d far in its upper tail"),
        (make_law_model("d", "0", d="normal(0, 0.1)"), (-10, 0), 1, "put d far in its lower tail"),
        # The best fit is at an end, but the prior keeps the posterior away from it.
        (
            make_law_model("d", "0", d=("normal(0, 0.1)", [-5, 5])),
            (10, 0),
            1,
            "put d far in its upper tail",
        ),
        (
            make_law_model("d", "0", d="lognormal(0, 0.3)"),
            (-1, 0),
            100,
            "put d far in its lower tail",
        ),
        (
            make_law_model("a", "b", a="normal(0, 1)", b="normal(0, 1)"),
            (1, -10),
            100,
            "put b far in its lower tail",
        ),
        (
            {"shape": make_polyline((-9, 0), (9, 0)), "prior": "exp(-x^2/2)"},
            (8, 0),
            100,
            "lie far in its tail",
        ),
    ],
)
def test_a_conflict_with_the_prior_names_the_parameter(model, mean, n, expected):
    assert list_warnings(model, mean, n) == [
        f"The data conflict with Effect’s prior: they {expected}."
    ]


@pytest.mark.parametrize(
    ("model", "mean", "n"),
    [
        (make_law_model("d", "0", d="cauchy(0, 1)"), (10, 0), 100),
        (make_law_model("d", "0", d="normal(0, 0.1)"), (2, 0), 1),
        (make_law_model("d", "0", d=("normal(0, 1)", [0, "inf"])), (0, 0), 10**6),
        (make_law_model("d", "0", d="gamma(0.001, 0.001)"), (10, 0), 100),
        (make_law_model("a*b", "0", a="lognormal(0, 1)", b="lognormal(0, 1)"), (2, 0), 10**4),
        (make_law_model("sin(d)", "cos(d)", d=("normal(0, 1)", [-20, 20])), (0, 1), 10**4),
    ],
)
def test_heavy_tails_weak_data_ridges_and_aliases_are_no_conflict(model, mean, n):
    assert not list_warnings(model, mean, n)


@pytest.mark.parametrize("n", [1, 100])
def test_the_conflict_statistic_is_that_of_the_prior_predictive(n):
    z_scores = np.array([-5, -4, 3.4, 4.5])
    means = np.outer(z_scores * np.sqrt(1 + 1 / n), [1, 0])
    scene = build_scene(make_law_model("d", "0", d="normal(0, 1)"), n=n)
    p_values = check_first_model(scene, means, np.arange(4)).conflict.p_values
    np.testing.assert_allclose(np.sqrt(chi2.isf(p_values, 1)), np.abs(z_scores), atol=0.05)


@pytest.mark.parametrize(("n", "unit_count"), [(1, 1), (100, 1), (1, 10), (100, 10)])
def test_data_from_the_prior_rarely_conflict_with_it(n, unit_count):
    rng, codes = np.random.default_rng(0), np.arange(20_000) // unit_count
    means = rng.normal(size=(len(codes), 2)) / np.sqrt(n) + np.outer(
        rng.normal(size=len(codes)), [1, 0]
    )
    scene = build_scene(make_law_model("d", "0", d="normal(0, 1)"), n=n)
    p_values = check_first_model(scene, means, codes).conflict.p_values
    assert np.mean(p_values < FALSE_ALARM_RATE) <= 2.5 * FALSE_ALARM_RATE


@pytest.mark.parametrize(("n", "unit_count"), [(5, 1), (100, 1), (5, 10), (100, 10)])
def test_true_values_at_the_ends_rarely_pile_up_and_those_beyond_do(n, unit_count):
    rng, codes = np.random.default_rng(1), np.arange(4000) // unit_count
    scene = load_scene("murdock").replace(n=n)

    def measure_alarm_rate(a, b, codes):
        means = rng.binomial(n, a * DELAYS**-b, (len(codes), 6)) / n
        ends = check_first_model(scene, means, codes).ends
        return np.mean(np.any([end.p_values < PILE_UP_LEVEL for end in ends], axis=0))

    assert measure_alarm_rate(0.7, 2, codes) <= PILE_UP_LEVEL
    assert measure_alarm_rate(0.7, 0, codes) <= PILE_UP_LEVEL
    if n * unit_count >= 100:
        assert measure_alarm_rate(0.7, 0.5, codes[:1000]) == 0
        assert measure_alarm_rate(0.2, -0.4, codes[:200]) > 0.9


def simulate_recall(rng, a_range, b_range, n, subject_count=300):
    a, b = (rng.uniform(*ends, (subject_count, 1)) for ends in (a_range, b_range))
    return rng.binomial(n, a * DELAYS**-b)


@pytest.mark.parametrize("n", [20, 100])
@pytest.mark.parametrize("rows", ["separate", "means"])
def test_subjects_need_not_be_distributed_as_the_prior(n, rows):
    recalled = simulate_recall(np.random.default_rng(2), (0.8, 0.99), (0.3, 0.7), n)
    assert not build_results(load_scene("murdock"), recalled, rows=rows, n=n).warnings


def test_subjects_that_follow_neither_law_trigger_a_warning():
    rng = np.random.default_rng(3)
    recalled = rng.binomial(
        100, 0.9 * DELAYS**-0.5 + 0.06 * np.array([0, 1, -1, 1, -1, 1]), (300, 6)
    )
    warnings = build_results(load_scene("murdock"), recalled, rows="separate", n=100).warnings
    assert any("fit neither model" in text for text in warnings)


def test_one_unit_far_from_the_prior_is_found_among_many():
    means = np.outer(np.append(np.random.default_rng(4).normal(size=299), 10), [1, 0])
    scene = build_scene(make_law_model("d", "0", d="normal(0, 1)"))
    assert (
        "The data conflict with Effect’s prior, for 1 of 300 units: they put d far in its upper "
        "tail."
    ) in evaluate(scene, means, rows="separate", n=100).warnings


def test_the_verdict_explains_a_conflict_with_the_prior():
    scene = build_scene(make_law_model("d", "0", d="normal(10, 1)"))
    assert verdict_at(scene, (0, 0)).sentence == (
        "Favours Fixed 3.2 × 10²² to 1: both fit about as well, but Effect puts almost none of its "
        "prior near its best fit. The data conflict with Effect’s prior: they put d far in its "
        "lower tail."
    )
    assert verdict_at(
        build_scene(make_law_model("d", "0", d="normal(0, 1)")), (0, 0)
    ).sentence.endswith("Effect pays for a free parameter.")


def test_the_verdict_names_the_end_and_its_caveat_does_so_for_any_best_fit_there():
    scene = build_scene(make_law_model("d", "0", d=[0, 3]), (4, 0))
    far, near = verdict_at(scene, (4, 0)), verdict_at(scene, (3.1, 0))
    assert far.sentence.endswith("Effect’s posterior piles up at the upper end of d’s range, 3.")
    assert "piles up" not in near.sentence
    assert far.caveats == near.caveats
    assert near.caveats == [
        "Effect’s best fit lies at the upper end of d’s range, 3, so the verdict depends on where "
        "that model was cut off."
    ]
