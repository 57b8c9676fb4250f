"""Laws over any number of conditions: published values, invariants and input errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from geometry import (
    InputError,
    compare,
    compare_grid,
    complexity,
    estimates,
    evaluate,
    load_scene,
    robustness,
    scorecard,
    to_link,
    verdict_at,
)
from geometry.base.errors import AmbiguousInputError
from geometry.explain.charts.evidence_line import compute_evidence_line
from geometry.explain.charts.fits import compute_fits
from geometry.explain.estimates import Posterior
from geometry.results.analysis import Analysis
from geometry.results.evaluation import build_results
from tests.scenes import REFERENCE_DIRECTORY

FORGETTING = load_scene(REFERENCE_DIRECTORY / "laws/law-forgetting.json")
PSYCHOPHYSICS = load_scene(REFERENCE_DIRECTORY / "laws/law-psychophysics.json")
DELAYS, RECALLED = [1, 3, 6, 9, 12, 18], np.array([94, 77, 40, 26, 24, 16])
SLEEP = np.array(
    [
        [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0],
        [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
    ]
).T
CAUCHY = "cauchy(0, sqrt(1/2))"


def make_law_model(text, model_prior=None, **parameters):
    parameter_fields = [
        {"name": name, "prior" if isinstance(prior_or_range, str) else "range": prior_or_range}
        for name, prior_or_range in parameters.items()
    ]
    model = {"source": {"law": text, "parameters": parameter_fields}}
    return model | ({"prior": model_prior} if model_prior else {})


def build_study_scene(values, *models, name="c", **fields):
    conditions = {"name": name, "values": values}
    return load_scene({"version": 3, "conditions": conditions, "models": models} | fields)


def evaluate_bayes_factor(scene, data, **options):
    return np.exp(evaluate(scene, data, **options).frame["log_bayes_factor"][0])


ONE_SAMPLE = build_study_scene(
    ["difference"], make_law_model("sigma*d", d=CAUCHY), make_law_model("0")
)
TWO_SAMPLES = build_study_scene(
    ["A", "B"],
    make_law_model(["m - sigma*d/2", "m + sigma*d/2"], m=[-100, 100], d=CAUCHY),
    make_law_model("m", m=[-100, 100]),
)


def test_the_default_t_tests_give_their_published_values():
    differences = np.diff(SLEEP)
    assert evaluate_bayes_factor(ONE_SAMPLE, differences, estimate_noise=True) == pytest.approx(
        17.25888
    )
    groups = {"rows": "repeats", "independent": True, "estimate_noise": True}
    assert evaluate_bayes_factor(TWO_SAMPLES, SLEEP, **groups) == pytest.approx(1.265925, abs=2e-6)


@pytest.mark.parametrize(("count", "t"), [(5, 0.3), (40, 25.0), (5000, 2.5)])
def test_any_one_sample_t_test_equals_its_noncentral_t_integral(count, t):
    values = np.random.default_rng(count).standard_normal(count)
    values = 1e-3 * (stats.zscore(values, ddof=1) + t / np.sqrt(count))

    def compute_integrand(g):  # Rouder and others (2009), Eq. 1
        spread = 1 + count * g
        ratio = (1 + t * t / spread / (count - 1)) / (1 + t * t / (count - 1))
        return ratio ** (-count / 2) / np.sqrt(spread) * stats.invgamma.pdf(g, 0.5, scale=0.25)

    expected = integrate.quad(
        lambda s: compute_integrand(np.exp(s)) * np.exp(s), -12, 30, limit=200
    )[0]
    assert evaluate_bayes_factor(ONE_SAMPLE, values, estimate_noise=True) == pytest.approx(
        expected, 1e-5
    )


def test_an_effect_size_is_estimated_with_sigma_integrated_out():
    result = build_results(ONE_SAMPLE, np.diff(SLEEP), estimate_noise=True)[0]
    (estimate,) = Posterior.from_analysis(result.analysis, 0).estimates
    d, t = np.linspace(-2, 5, 7001), stats.ttest_1samp(np.diff(SLEEP).ravel(), 0).statistic
    density = stats.nct.pdf(t, 9, d * np.sqrt(10)) * stats.cauchy.pdf(d, 0, np.sqrt(0.5))
    cdf = integrate.cumulative_trapezoid(density, d, initial=0)
    expected = np.interp([0.5, 0.025, 0.975], cdf / cdf[-1], d)
    assert [estimate.median, estimate.low, estimate.high] == pytest.approx(expected, abs=1e-4)


def test_jeffreys_prior_is_fixed_at_the_estimated_sigma():
    scene = build_study_scene(["A"], make_law_model("exp(sigma*d)", d=[-1, 1]), make_law_model("1"))
    values = np.diff(SLEEP).ravel()
    estimate, squares = values.std(ddof=1), 9 * values.var(ddof=1)
    d, sigma = np.linspace(-1, 1, 2001), np.geomspace(0.2, 12, 1500)[:, None]
    prior = np.exp(estimate * d) / integrate.simpson(np.exp(estimate * d), x=d)

    def integrate_evidence(mean):
        likelihood = sigma**-10 * np.exp(
            -(squares + 10 * (values.mean() - mean) ** 2) / 2 / sigma**2
        )
        return integrate.simpson(likelihood * prior, x=d).sum()

    expected = integrate_evidence(np.exp(sigma * d)) / integrate_evidence(1)
    assert evaluate_bayes_factor(scene, values, estimate_noise=True) == pytest.approx(
        expected, 1e-5
    )


def test_bayes_factor_is_accurate_at_a_hundred_million_trials():
    scene = load_scene(REFERENCE_DIRECTORY / "laws/law-one-proportion.json")
    assert evaluate_bayes_factor(scene, [52_263_471]) == pytest.approx(11.90, abs=0.005)
    max_n_scene = scene.replace(n=10**9)
    expected = stats.binom.logpmf(500_040_000, 10**9, 0.5) + np.log(10**9 + 1)
    assert compare(max_n_scene, [0.50004]).lpr("exact") == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("noise", [{"sigma": [0.2, 0.3]}, {"family": "binomial"}])
def test_two_conditions_equal_the_plane(noise):
    parameters = [{"name": "a", "range": [0.3, 0.9]}, {"name": "b", "range": [0.1, 1]}]
    sources = [
        {"x": "a*2^(-b)", "y": "a*7^(-b)", "parameters": parameters},
        {"x": "exp(-2*b)", "y": "exp(-7*b)", "parameters": parameters[1:]},
    ]
    shared = {"noise": noise, "n": [30, 50], "view": {"x": [0, 1], "y": [0, 1]}}
    plane = load_scene(
        {"version": 3, "models": [{"source": source} for source in sources]} | shared
    )
    laws = build_study_scene(
        [2, 7],
        make_law_model("a*c^(-b)", a=[0.3, 0.9], b=[0.1, 1]),
        make_law_model("exp(-c*b)", b=[0.1, 1]),
        **shared,
    )
    pd.testing.assert_frame_equal(*(compare_grid(scene, 12).to_frame() for scene in (plane, laws)))


def test_a_condition_where_all_predict_one_constant_changes_no_bayes_factor():
    def make_models(*extra_formulas):
        return [
            make_law_model(
                ["a", "a*b", "a*b^2", *extra_formulas], a="normal(1, 1)", b="beta(2, 2)"
            ),
            make_law_model(["a", "a/2", "a/3", *extra_formulas], a="gamma(2, 1)"),
        ]

    means = np.random.default_rng(0).normal(0.7, 0.6, (20, 4))
    three_conditions, four_conditions = (
        build_study_scene([1, 2, 3], *make_models()),
        build_study_scene([1, 2, 3, 4], *make_models("0.4")),
    )
    assert compare(four_conditions, means).lpr() == pytest.approx(
        compare(three_conditions, means[:, :3]).lpr(), abs=1e-5
    )


@pytest.mark.parametrize("prior", ["jeffreys", "flat"])
def test_the_order_of_the_conditions_does_not_matter(prior):
    n, order = np.array([20, 50, 100, 100, 70, 30]), [4, 0, 5, 2, 1, 3]
    means = np.round(np.random.default_rng(1).uniform(0.8, 1, (8, 6)) * RECALLED * n / 100) / n
    scene = FORGETTING.replace(
        n=n, models=[model.replace(prior=prior) for model in FORGETTING.models]
    )
    permuted = scene.replace(
        n=n[order], conditions={"name": "delay", "values": np.take(DELAYS, order).tolist()}
    )
    frames = [
        result.to_frame().filter(regex="^(?!mean)")
        for result in (compare(scene, means), compare(permuted, means[:, order]))
    ]
    pd.testing.assert_frame_equal(*frames, atol=1e-4)


def test_jeffreys_prior_weighs_each_condition_by_its_n():
    n, means = np.array([3, 30, 10]), np.array([0.9, 0.5, 0.45])
    scene = build_study_scene(
        [1, 2, 5],
        make_law_model("a*c^(-b)", a=[0.5, 1.5], b=[0, 1]),
        make_law_model("0"),
        n=n.tolist(),
    )
    a, b, c = (
        np.linspace(0.5, 1.5, 201)[:, None, None],
        np.linspace(0, 1, 201)[:, None],
        np.array([1, 2, 5]),
    )
    rates = np.stack(np.broadcast_arrays(c**-b, -a * np.log(c) * c**-b), axis=-2)
    prior = np.sqrt(np.linalg.det(rates * n @ rates.mT))

    def integrate_grid(values):
        return integrate.simpson(integrate.simpson(values))

    evidence = integrate_grid(prior * np.exp(-((a * c**-b - means) ** 2) @ n / 2)) / integrate_grid(
        prior
    )
    assert compare(scene, means).cost("exact", 1) == pytest.approx(-np.log(evidence), abs=1e-6)
    volume = integrate_grid(prior) / n.mean() / 200**2
    assert compare(scene, means).terms(1).volume == pytest.approx(np.log(volume), abs=1e-6)


def test_the_error_of_fia_falls_as_n_grows():
    means = 1.2 * np.arange(1, 7) ** 0.6 + [0.05, -0.1, 0.1, 0, -0.1, 0.05]
    errors = [compare(PSYCHOPHYSICS.replace(n=n), means) for n in (100, 1000, 10_000)]
    errors = np.abs([result.cost("fia", 1) - result.cost("exact", 1) for result in errors])
    assert (errors[1:] < errors[:-1] / 5).all() and errors[-1] < 1e-3


@pytest.mark.parametrize("across", [-0.7, -0.01, 0.2])
def test_the_edge_term_is_exact_for_a_half_plane_in_a_larger_space(across):
    plane = make_law_model(["a + b", "a - b", "2*a", "b + 1"], a=[0, 50], b=[-50, 50])
    result = compare(
        build_study_scene([1, 2, 3, 4], plane, make_law_model("0")),
        np.array([1, 1, 2, 0]) * across + [0.4, 0, -0.2, 1.3],
    )
    assert result.fit(1) == ("edge" if across < 0 else "interior")
    assert result.cost("fia", 1) == pytest.approx(result.cost("exact", 1), abs=1e-5)


@pytest.mark.parametrize("rewritten", [False, True])
def test_on_a_curved_edge_the_error_falls_at_a_fixed_z(rewritten):
    a = "(a^2)" if rewritten else "a"
    model = make_law_model([a, "b", f"{a}^2 + b^2"], a=[1, 2 if rewritten else 4], b=[-2, 2])
    edge_point, outward, normal = (
        np.array([1, 0.5, 1.25]),
        np.array([-2, 2, -2]),
        np.array([-2, -1, 1]),
    )
    errors = []
    for n in 100, 10_000:
        result = compare(
            build_study_scene([1, 2, 3], model, make_law_model("0"), n=n),
            edge_point + outward / 3 / n**0.5 + normal / 30,
        )
        assert result.fit(1) == "edge"
        errors.append(abs(result.cost("fia", 1) - result.cost("exact", 1)))
    assert errors[1] < errors[0] / 5 and errors[1] < 0.01


def test_a_map_is_the_slice_through_the_probe():
    scene = FORGETTING.replace(probe=(RECALLED / 100).tolist(), plane=[5, 2])
    grid = compare_grid(scene, 101)
    assert grid.means.points[77, 24].tolist() == (RECALLED / 100).tolist()
    assert grid.lpr()[77, 24] == pytest.approx(
        verdict_at(scene, RECALLED / 100).lpr_exact, abs=1e-5
    )
    assert load_scene(to_link(scene)) == scene and scene.plane_labels == ("delay 12", "delay 3")


def test_more_parameters_than_conditions_have_an_exact_cost_and_no_fia():
    scene = build_study_scene(
        ["A"], make_law_model("a + b", a="normal(0, 3)", b="normal(0, 4)"), make_law_model("0"), n=1
    )
    result = compare(scene, [2.0])
    assert result.cost("exact", 1) == pytest.approx(np.log(26) / 2 + 4 / 52, abs=1e-6)
    assert np.isnan(result.cost("fia", 1))


@pytest.mark.parametrize(
    "name", ["forgetting", "million", "one-proportion", "psychometric", "psychophysics"]
)
def test_downstream_analyses_accept_any_number_of_conditions(name):
    scene = load_scene(REFERENCE_DIRECTORY / f"laws/law-{name}.json")
    mean = (
        pd.read_csv(REFERENCE_DIRECTORY / f"laws/law-{name}.csv").filter(like="mean_").to_numpy()[0]
    )
    assert verdict_at(scene, mean).sentence.startswith("Favours")
    estimate_frame = estimates(scene, mean)
    assert len(estimate_frame) and (estimate_frame["low"] < estimate_frame["high"]).all()
    assert robustness(scene, mean)["log_bayes_factor"][0] == pytest.approx(
        compare(scene, mean).lpr()
    )
    scores = scorecard(scene, ["exact", "aic", "nml"], nodes=256)
    assert scores["accuracy"]["exact"] > 0.5 and np.isnan(scores["accuracy"]["nml"])
    assert complexity(scene)["rissanen"].notna().any()
    line = compute_evidence_line(scene, mean, max_count=300)
    assert line.winning_intervals and len(line.to_frame()) == len(line.positions)


def test_verdict_exists_when_the_best_fit_is_a_ridge_at_infinity():
    scene = load_scene(REFERENCE_DIRECTORY / "laws/law-psychometric.json")
    means = np.array([13, 21, 32, 33, 19, 13, 6]) / scene.trials
    level = (means * scene.trials).sum() / scene.total_n
    flat = build_study_scene(
        [*range(7)], make_law_model(f"{level}"), make_law_model("0.5"), noise=scene.noise, n=scene.n
    )
    misfit = compare(flat, means).terms(1).misfit
    assert misfit - 0.01 < compare(scene, means).terms(1).misfit < misfit + 1e-3
    assert verdict_at(scene, means).sentence.startswith("Favours")


def test_bands_of_a_linear_law_are_those_of_regression():
    scene = build_study_scene(
        [0, 1, 2, 4],
        make_law_model("a + b*c", a="normal(0, 2)", b="normal(1, 1)"),
        make_law_model("1"),
        n=4,
    )
    means = np.array([0.2, 0.9, 2.4, 3.7])
    fits = compute_fits(Analysis.from_mean(scene, means))
    line, flat = fits.models
    design, curve_design = (
        np.vander(positions, 2, increasing=True) for positions in (fits.positions, line.positions)
    )
    covariance = np.linalg.inv(4 * design.T @ design + np.diag([1 / 4, 1]))
    centre = curve_design @ covariance @ (4 * design.T @ means + [0, 1])
    half_width = 1.96 * np.sqrt(np.einsum("pi,ij,pj->p", curve_design, covariance, curve_design))
    assert line.posterior == pytest.approx(
        np.array([centre - half_width, centre + half_width]), abs=0.05
    )
    assert line.prior[1] == pytest.approx(
        curve_design[:, 1] + 1.96 * np.hypot(2, curve_design[:, 1]), rel=0.05
    )
    assert line.best == pytest.approx(curve_design @ np.linalg.lstsq(design, means)[0], abs=1e-5)
    assert fits.intervals == pytest.approx(means + np.array([[-0.98], [0.98]]), abs=1e-3)
    assert (flat.best == 1).all() and (flat.prior == 1).all()


# Tables.

LONG_TABLE = pd.DataFrame({"delay": DELAYS, "hits": RECALLED, "trials": 100})
COLUMNS = {"condition": "delay", "value": "hits", "n": "trials"}
MURDOCK_BAYES_FACTOR = np.exp(15.544368 - 19.365145)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG_TABLE[::-1].to_csv(index=False), COLUMNS),
        ("id,1,3,6,9,12,18\ns1,94,77,40,26,24,16\n", {"n": 100}),
        ("1,3,6,9,12,18\n94,77,40,26,24,16\n", {"n": 100}),
        ("Delay 18;Delay 1;Delay 3;Delay 6;Delay 9;Delay 12\n16;94;77;40;26;24\n", {"n": 100}),
        ("a,b,c,d,e,f\n94,77,40,26,24,16\n", {"n": 100}),
        ("f,a,b,c,d,e,age\n16,94,77,40,26,24,31\n", {"n": 100, "value": "a,b,c,d,e,f"}),
    ],
)
def test_long_and_wide_tables_give_one_verdict(text, options):
    assert evaluate_bayes_factor(FORGETTING, text.encode(), **options) == pytest.approx(
        MURDOCK_BAYES_FACTOR, 1e-5
    )


def test_table_levels_override_the_scene_conditions():
    other_scene = FORGETTING.replace(conditions={"name": "delay", "values": [2, 5]}, n=[7, 9])
    results = build_results(other_scene, LONG_TABLE, **COLUMNS)
    assert results.scene.conditions.values == tuple(DELAYS)
    assert results.frame["log_bayes_factor"][0] == pytest.approx(
        np.log(MURDOCK_BAYES_FACTOR), abs=1e-5
    )
    assert results.frame.filter(like="mean_").iloc[0].tolist() == (RECALLED / 100).tolist()
    assert build_results(FORGETTING, LONG_TABLE, x=3, y=9, **COLUMNS).map_scene.plane_labels == (
        "delay 3",
        "delay 9",
    )
    assert build_results(other_scene, LONG_TABLE, x=3, y=9, **COLUMNS).scene.conditions.values == (
        3,
        9,
    )


@pytest.mark.parametrize("parameters", [{"b": [0.1, 1]}, {"a": [0.5, 1.5], "b": [0.1, 1]}])
def test_unit_with_a_missing_condition_is_evaluated_under_the_full_prior(parameters):
    text = "a*c^(-b)" if "a" in parameters else "c^(-b)"
    scene = build_study_scene(
        [1, 2, 4, 30],
        make_law_model(text, **parameters),
        make_law_model("0.5"),
        n=10**4,
        noise={"sigma": 3},
    )
    rows = np.ma.masked_invalid([[0.98, 0.7, 0.52, np.nan], [1.0, 0.7, 0.5, 0.2]])
    frame = evaluate(scene, rows, rows="means").frame
    a = np.linspace(0.5, 1.5, 301)[:, None, None] if "a" in parameters else np.ones((1, 1, 1))
    b, c = np.linspace(0.1, 1, 301)[:, None], np.array([1, 2, 4, 30])
    rates = np.stack(np.broadcast_arrays(-a * np.log(c) * c**-b, c**-b)[: len(parameters)], axis=-2)
    prior = np.sqrt(np.linalg.det(rates @ rates.mT))

    def compute_likelihood(means):
        return np.exp(-((means[..., :3] - rows.data[0, :3]) ** 2).sum(axis=-1) * 10**4 / 18)

    def integrate_grid(values):
        return (
            integrate.trapezoid(inner) if len(inner := integrate.simpson(values)) > 1 else inner[0]
        )

    evidence = integrate_grid(prior * compute_likelihood(a * c**-b)) / integrate_grid(prior)
    expected = np.log(evidence / compute_likelihood(np.full(4, 0.5)))
    assert frame["log_bayes_factor"][0] == pytest.approx(expected, abs=1e-4)
    assert frame["lpr_fia"][0] == pytest.approx(expected, abs=0.05)
    assert np.isnan(frame["mean_4"][0]) and frame["n_4"].tolist() == [0, 10**4]


def test_paired_noise_is_estimated_in_any_number_of_conditions():
    rng = np.random.default_rng(3)
    rows = rng.normal(0.4, 1, (12, 3)) + rng.normal(0, 2, (12, 1))
    scene = build_study_scene([1, 2, 3], make_law_model("a*c", a=[-1, 1]), make_law_model("0"))
    a, scatter_matrix = np.linspace(-1, 1, 2001), 11 * np.cov(rows.T)
    residuals = rows.mean(axis=0) - np.outer(np.append(a, 0), [1, 2, 3])
    likelihood = (
        1 + 12 * np.einsum("pi,ij,pj->p", residuals, np.linalg.inv(scatter_matrix), residuals)
    ) ** -6
    expected = integrate.simpson(likelihood[:-1], x=a) / 2 / likelihood[-1]
    results = build_results(scene, rows, rows="repeats", estimate_noise=True)
    assert np.exp(results[0].verdict.log_bayes_factor) == pytest.approx(expected, 1e-5)
    mapped = results.map_scene
    assert np.exp(compare(mapped, mapped.probe_mean).log_bayes_factor()) == pytest.approx(
        expected, 1e-5
    )
    with pytest.raises(InputError, match="at least 5 degrees"):
        evaluate(scene, rows[:5], rows="repeats", estimate_noise=True)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("gain\n" + "\n".join(f"{difference:.1f}" for difference in np.diff(SLEEP).ravel()), {}),
        ("\n".join(f"{difference:.1f}" for difference in np.diff(SLEEP).ravel()), {}),
        (
            "gain\n"
            + "\n".join(
                f"{difference:.1f}".replace(".", ",") for difference in np.diff(SLEEP).ravel()
            ),
            {},
        ),
        (pd.DataFrame(SLEEP, columns=["before", "after"]).to_csv(), {"value": "after - before"}),
    ],
)
def test_single_column_needs_no_rows_option(text, options):
    actual = evaluate_bayes_factor(ONE_SAMPLE, text.encode(), estimate_noise=True, **options)
    assert actual == pytest.approx(17.25888)


LABELLED_SCENE = build_study_scene(
    ["low", "mid", "high"], make_law_model(["a", "a", "2*a"], a=[0, 1]), make_law_model("0")
)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: build_study_scene(
                [0, 1], make_law_model("a*log(c - 0.5)", a=[0, 1]), make_law_model("0")
            ),
            "no value at a = .*, for c 0",
        ),
        (
            lambda: FORGETTING.replace(conditions={"name": "delay", "values": [0.5, 1, 3]}),
            r"proportion goes past 1 at a = [\d.]+ and b = [\d.]+, for delay 0.5",
        ),
        (
            lambda: build_study_scene([*range(33)], make_law_model("c"), make_law_model("0")),
            "limit of 32 conditions, and this has 33",
        ),
        (
            lambda: build_study_scene(["a", "b"], make_law_model("2*c"), make_law_model("0")),
            "c has labels",
        ),
        (
            lambda: build_study_scene([1, 2, 3], make_law_model(["1", "2"]), make_law_model("0")),
            "2 formulas, and there are 3",
        ),
        (
            lambda: build_study_scene([1, 2], make_law_model("c", c=[0, 1]), make_law_model("0")),
            "c names the conditions",
        ),
        (
            lambda: load_scene("point").replace(conditions={"values": [1, 2, 3]}),
            "drawn model needs exactly two",
        ),
        (lambda: FORGETTING.replace(n=[1, 2]), "^n: .*each of 6 conditions"),
        (lambda: FORGETTING.replace(probe=[0.1, 0.2]), "^probe: .*each of 6"),
        (lambda: FORGETTING.replace(plane=[1, 7]), "^plane: .*from 1 to 6"),
        (lambda: FORGETTING.replace(noise={"family": "trinomial"}), "need two conditions"),
        (lambda: PSYCHOPHYSICS.replace(noise={"rho": 0.3}), "ρ needs two paired conditions"),
        (
            lambda: TWO_SAMPLES.replace(noise={"sigma": [1, 2]}),
            "sigma needs Gaussian noise with one σ",
        ),
        (
            lambda: evaluate(TWO_SAMPLES, SLEEP, rows="repeats", estimate_noise=True),
            "sigma.*independent",
        ),
        (lambda: compare(FORGETTING, [0.5, 0.5]), r"shape \(\.\.\., 6\)"),
        (
            lambda: evaluate(LABELLED_SCENE, b"c,v\nLow,1\nmid,2\ntop,3\n", condition="c"),
            "lacks the level 'top'; its conditions are low, mid and high",
        ),
        (
            lambda: evaluate(
                FORGETTING, pd.DataFrame({"delay": range(1, 41), "hits": 1, "trials": 2}), **COLUMNS
            ),
            "limit of 32 conditions, and this has 40",
        ),
        (
            lambda: evaluate(FORGETTING, b"id,1,2,3,4,5,6\ns,9,7,4,2,2,1\n", n=10, header=1),
            "lacks the levels.*`value`",
        ),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_wide_table_with_unmatched_columns_is_ambiguous():
    with pytest.raises(AmbiguousInputError, match="each of the scene’s 6 conditions"):
        evaluate(FORGETTING, b"a,b,c\n1,2,3\n", n=10)
