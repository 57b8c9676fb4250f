"""σ is integrated out unless it is stated, in every function and for every layout of the data."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import geometry
from geometry import InputError, compare, compare_grid, evaluate, load_scene, to_link
from geometry.base.errors import AmbiguousInputError
from geometry.explain.estimates import Posterior
from geometry.results.diagnostics.stated_sigma import describe_sigma_conflict
from geometry.results.evaluation import build_results
from tests.scenes import make_pair_scene, make_point, make_polyline

LEVELS = np.array([1.0, 2, 3, 5, 8, 12, 17, 25])
TERMS = ["misfit", "dimensionality", "volume", "curvature", "boundary"]
LONG_OPTIONS = {"condition": "t", "value": "y"}


def make_named_law(name, law, **ranges):
    parameters = [{"name": key, "range": ends} for key, ends in ranges.items()]
    return {"name": name, "source": {"law": law, "parameters": parameters}, "prior": "flat"}


def build_decay_scene(*models, levels=LEVELS, **fields):
    models = models or (
        make_named_law("Exponential", "a*exp(-b*t)", a=[0, 2], b=[0, 1]),
        make_named_law("Hyperbola", "1/(1 + b*t)", b=[0, 1]),
    )
    conditions = {"name": "t", "values": [*levels]}
    return load_scene({"version": 4, "conditions": conditions, "models": models} | fields)


def simulate_table(seed, repeats=1, sigma=0.03):
    t = LEVELS.repeat(repeats)
    noise = sigma * np.random.default_rng(seed).normal(size=len(t))
    return pd.DataFrame({"t": t, "y": 0.9 * np.exp(-0.12 * t) + noise})


def integrate_log_bayes_factor(table):
    """Return the default scene's log Bayes factor from the raw rows, by Simpson's rule."""
    t, y = table["t"].to_numpy(), table["y"].to_numpy()
    a, b = np.linspace(0, 2, 1201), np.linspace(0, 1, 3001)
    decay = np.exp(-b[:, None] * t)
    squares = y @ y - 2 * a[:, None] * (decay @ y) + a[:, None] ** 2 * (decay**2).sum(axis=1)
    first = integrate.simpson(integrate.simpson(squares ** (-len(y) / 2), x=b), x=a) / 2
    squares = ((y - 1 / (1 + b[:, None] * t)) ** 2).sum(axis=1)
    return np.log(first / integrate.simpson(squares ** (-len(y) / 2), x=b))


def compute_jzs_log_bayes_factor(values):
    """Return the default t test's log Bayes factor, by Eq. 1 of Rouder and others (2009)."""
    n, t = len(values), stats.ttest_1samp(values, 0).statistic

    def compute_integrand(log_g):
        spread = 1 + n * np.exp(log_g)
        ratio = (1 + t**2 / (spread * (n - 1))) / (1 + t**2 / (n - 1))
        prior = stats.invgamma(0.5, scale=0.25).pdf(np.exp(log_g)) * np.exp(log_g)
        return spread**-0.5 * ratio ** (-n / 2) * prior

    return np.log(integrate.quad(compute_integrand, -10, 40, points=[0, 3, 10], limit=200)[0])


def store_table(scene, table, **options):
    results = build_results(scene, table, **options)
    return results.scene.replace(
        data=results.data, n=results.evaluated_units.n[0].tolist(), probe=None
    )


@pytest.mark.parametrize("scale", [1e-6, 0.04, 1e3])
def test_the_t_test_needs_no_option_at_any_scale(scale):
    values = scale * np.random.default_rng(0).normal(1.25, 1, 30)
    frame, warnings = evaluate("sleep", pd.DataFrame({"difference": values}))
    expected = compute_jzs_log_bayes_factor(values)
    assert frame["log_bayes_factor"][0] == pytest.approx(expected, abs=2e-5)
    assert not warnings


@pytest.mark.parametrize("repeats", [1, 3])
def test_an_unstated_sigma_is_integrated_out(repeats):
    table = simulate_table(1, repeats)
    frame = evaluate(build_decay_scene(), table, **LONG_OPTIONS).frame
    expected = integrate_log_bayes_factor(table)
    assert frame["log_bayes_factor"][0] == pytest.approx(expected, abs=2e-5)
    assert frame[[*TERMS, "remainder"]].sum(axis=1)[0] == pytest.approx(expected, abs=2e-5)


def test_each_unit_has_its_own_sigma():
    tables = [simulate_table(2, 1, 0.02), simulate_table(3, 2, 0.2), simulate_table(4, 2, 0.03)]
    tables.append(simulate_table(5, 1, 0.1).iloc[1:])  # which lacks a condition
    table = pd.concat(unit_table.assign(who=f"s{index}") for index, unit_table in enumerate(tables))
    expected = [*map(integrate_log_bayes_factor, tables)]
    for rows, logs in ("means", expected), ("separate", [sum(expected)]):
        frame = evaluate(build_decay_scene(), table, unit="who", rows=rows, **LONG_OPTIONS).frame
        assert frame["log_bayes_factor"].tolist() == pytest.approx(logs, abs=1e-4)


def test_each_unit_has_its_own_sigma_in_a_law_that_uses_it():
    rng = np.random.default_rng(6)
    samples = [rng.normal(0.5, 1, 12), rng.normal(90, 100, 9)]
    table = pd.concat(pd.DataFrame({"who": f"s{i}", "t": 1, "y": y}) for i, y in enumerate(samples))
    scene = build_decay_scene(*load_scene("sleep").models, levels=[1.0])
    frame = evaluate(scene, table, unit="who", rows="means", **LONG_OPTIONS).frame
    analysis = build_results(scene, table, unit="who", rows="means", **LONG_OPTIONS).build_analysis(
        0
    )
    best = Posterior.from_analysis(analysis, 0).estimates[0].best
    assert best == pytest.approx(samples[0].mean() / samples[0].std(ddof=1), rel=1e-6)
    expected = [*map(compute_jzs_log_bayes_factor, samples)]
    assert frame["log_bayes_factor"].tolist() == pytest.approx(expected, abs=2e-5)
    unit_lprs = [evaluate("sleep", y[:, None]).frame["lpr_fia"][0] for y in samples]
    assert frame["lpr_fia"].tolist() == pytest.approx(unit_lprs, abs=1e-6)


def test_a_law_in_sigma_needs_no_repeats():
    models = make_named_law("Slope", "sigma*d*t", d=[0, 2]), make_named_law("Flat", "0*t")
    y = 0.05 * LEVELS + np.random.default_rng(7).normal(0, 0.2, len(LEVELS))
    log_sigma, d = np.linspace(-6, 5, 1501)[:, None], np.linspace(0, 2, 2001)
    z = y / np.exp(log_sigma)
    squares = (z**2).sum(axis=1)[:, None] - 2 * d * (z @ LEVELS)[:, None] + d**2 * (LEVELS @ LEVELS)
    joint = np.exp(-len(y) * log_sigma - squares / 2)
    slope, flat = integrate.simpson(joint, x=d).sum() / 2, joint[:, 0].sum()
    frame = evaluate(
        build_decay_scene(*models), pd.DataFrame({"t": LEVELS, "y": y}), **LONG_OPTIONS
    ).frame
    assert frame["log_bayes_factor"][0] == pytest.approx(np.log(slope / flat), abs=2e-5)


def test_sigma_is_known_when_stated_or_estimation_is_disabled():
    table, stated = simulate_table(1, 2), build_decay_scene(noise={"sigma": 0.03})

    def evaluate_log_bayes_factor(scene, **options):
        return evaluate(scene, table, **LONG_OPTIONS, **options).frame["log_bayes_factor"][0]

    means = table.groupby("t")["y"].mean().to_numpy()
    known = compare(stated.replace(n=2), means).log_bayes_factor()
    unit_sigma_value = compare(build_decay_scene(n=2), means).log_bayes_factor()
    assert [
        evaluate_log_bayes_factor(stated),
        evaluate_log_bayes_factor(build_decay_scene(), sigma=0.03),
    ] == pytest.approx([known] * 2)
    assert evaluate_log_bayes_factor(build_decay_scene(), estimate_noise=False) == pytest.approx(
        unit_sigma_value
    )
    assert evaluate_log_bayes_factor(stated, estimate_noise=True) == pytest.approx(
        evaluate_log_bayes_factor(build_decay_scene())
    )
    with pytest.raises(InputError, match="cannot both"):
        evaluate_log_bayes_factor(stated, estimate_noise=True, sigma=1)


def test_a_column_of_error_bars_gives_each_condition_its_sigma():
    table = simulate_table(1).assign(error=np.linspace(0.02, 0.05, len(LEVELS)))
    stated = build_decay_scene(noise={"sigma": table["error"].tolist()}, n=1)
    frame = evaluate(build_decay_scene(), table, sigma="error", **LONG_OPTIONS).frame
    expected = compare(stated, table["y"].to_numpy()).log_bayes_factor()
    assert frame["log_bayes_factor"][0] == pytest.approx(expected)
    with pytest.raises(InputError, match="same throughout a condition"):
        evaluate(
            build_decay_scene(),
            pd.concat([table, table.assign(error=1)]),
            sigma="error",
            **LONG_OPTIONS,
        )


def test_too_few_values_require_a_stated_sigma():
    with pytest.raises(AmbiguousInputError, match="5 values, for 2 parameters") as raised:
        evaluate(build_decay_scene(), simulate_table(1).iloc[:5], **LONG_OPTIONS)
    assert raised.value.field == "sigma"
    assert len(evaluate(build_decay_scene(), simulate_table(1).iloc[:6], **LONG_OPTIONS).frame) == 1
    rows = np.random.default_rng(0).normal(size=(4, 2))
    with pytest.raises(AmbiguousInputError, match="`independent`, or state `sigma`"):
        evaluate("curves", rows, rows="repeats")
    assert len(evaluate("curves", rows, rows="repeats", independent=True).frame) == 1


def test_exact_fit_requires_a_stated_sigma_and_keeps_its_best_fit():
    table = simulate_table(0, sigma=0)
    frame, warnings = evaluate(build_decay_scene(), table, **LONG_OPTIONS)
    assert np.isnan(frame["log_bayes_factor"][0])
    assert warnings[0].startswith("Exponential passes through every point")
    assert not any("produce" in warning for warning in warnings)
    scene = store_table(build_decay_scene(), table, **LONG_OPTIONS)
    best = geometry.estimates(scene, scene.probe_mean).loc["Exponential", "best"]
    assert best.tolist() == pytest.approx([0.9, 0.12], rel=1e-6)


def build_stored_scenes():
    rows = np.random.default_rng(8).normal([0.1, 0.3], 0.4, (9, 2))
    region = {"kind": "region", "outline": make_polyline((0, 0), (1, 0), (0, 1), closed=True)}
    drawn = make_pair_scene(region, make_polyline((-1, -1), (1, 1)), version=4)
    yield load_scene("sleep")
    yield store_table(load_scene("curves"), rows, rows="repeats")
    yield store_table(drawn, rows, rows="repeats", independent=True)
    yield store_table(build_decay_scene(), simulate_table(1), **LONG_OPTIONS)
    yield store_table(build_decay_scene(), simulate_table(1, 2), **LONG_OPTIONS)


@pytest.mark.parametrize("index", range(5))
def test_compare_grids_and_robustness_match_the_stored_verdict(index):
    scene = load_scene(to_link([*build_stored_scenes()][index]))
    expected, mean = evaluate(scene).frame.iloc[0], scene.probe_mean
    centre = scene.project_to_plane(mean)
    view = {
        axis: [coordinate - 0.3, coordinate + 0.3]
        for axis, coordinate in zip("xy", centre.tolist(), strict=True)
    }
    grid = compare_grid(scene.replace(view=view), 51)
    for method in "exact", "fia":
        logs = [grid.lpr(method)[25, 25], compare(scene, mean).lpr(method)]
        assert logs == pytest.approx([expected[f"lpr_{method}"]] * 2, abs=3e-5)
    corners = compare(scene, grid.means.points[::25, ::25]).lpr("exact")
    np.testing.assert_allclose(grid.lpr("exact")[::25, ::25], corners, atol=3e-5)
    sweep = geometry.robustness(scene, mean, against="N", values=[scene.total_n])
    logs = [geometry.verdict_at(scene, mean).log_bayes_factor, sweep["log_bayes_factor"].iloc[0]]
    assert logs == pytest.approx([expected["log_bayes_factor"]] * 2, abs=3e-5)


def test_estimates_are_students_interval():
    values = np.random.default_rng(9).normal(3, 2, 7)
    models = make_named_law("Mean", "m", m=[-500, 500]), make_named_law("Zero", "0")
    scene = store_table(build_decay_scene(*models, levels=[1.0]), values[:, None])
    estimate = geometry.estimates(scene, scene.probe_mean).iloc[0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert [estimate["low"], estimate["high"]] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("is_paired", [False, True])
def test_the_remainder_falls_as_the_sample_grows_even_for_a_wrong_model(is_paired):
    scene = make_pair_scene(make_polyline((-3, 1), (3, 1.5)), make_point(0, 2), version=4)
    rng, remainders = np.random.default_rng(10), []
    for count in 10, 100, 1000:
        rows = rng.normal(size=(count, 2))
        frame = evaluate(scene, rows - rows.mean(axis=0), rows="repeats", paired=is_paired).frame
        remainders.append(abs(frame["remainder"][0]))
    assert remainders[0] > 5 * remainders[1] > 25 * remainders[2]


def test_fias_terms_take_sigma_at_its_maximum():
    table = simulate_table(1, 2)
    scene = store_table(build_decay_scene(), table, **LONG_OPTIONS)
    means, within = scene.probe_mean, scene.data.squares.sum()
    unit_noise = build_decay_scene(noise={"sigma": 1}, n=2)
    totals = [within + 2 * compare(unit_noise, means).terms(i).misfit for i in (1, 2)]
    result = compare(scene, means)
    assert result.advantage("misfit") == pytest.approx(8 * np.log(totals[1] / totals[0]))
    for model, total in enumerate(totals, 1):
        known = compare(unit_noise.replace(noise={"sigma": np.sqrt(total / 16)}), means)
        np.testing.assert_allclose(result.terms(model)[1:], known.terms(model)[1:], atol=1e-5)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("sigma", [1, 0.003])
def test_contradicted_sigma_is_reported_first(sigma, repeats):
    results = build_results(
        build_decay_scene(noise={"sigma": sigma}), simulate_table(1, repeats), **LONG_OPTIONS
    )
    for text in results[0].verdict.sentence, results.warnings[0]:
        assert text.startswith(f"The data contradict the stated σ = {sigma}:")


def test_a_true_sigma_is_seldom_contradicted():
    scene, count = make_pair_scene(make_point(0, 0), make_point(0, 1), noise={"sigma": 1}), 4_000
    table = pd.DataFrame(np.random.default_rng(11).normal(size=(count * 6, 1)), columns=["y"])
    table = table.assign(who=np.arange(count).repeat(6), t=np.tile(["x", "y"], count * 3))
    results = build_results(scene, table, unit="who", rows="means", **LONG_OPTIONS)
    alarm_count = sum(
        bool(
            describe_sigma_conflict(
                scene.noise, results.evaluated_units.select_units([i]), np.zeros(2), [0, 0]
            )
        )
        for i in range(count)
    )
    assert special.bdtrc(alarm_count - 1, count, 1e-3) > 0.01


def test_an_unstated_sigma_stays_unstated_in_links():
    for scene in load_scene("curves"), load_scene("sleep"), build_decay_scene().replace(n=3):
        stored = load_scene(to_link(scene)).to_dict()
        assert stored["version"] == 4 and "sigma" not in stored["noise"]
    assert load_scene(to_link("rounded")).to_dict()["noise"]["sigma"] == [1, 1]


def test_older_stored_data_keep_their_known_sigma():
    stored = load_scene("sleep").to_dict() | {"version": 3}
    unit_sigma_value = evaluate("sleep", estimate_noise=False).frame["log_bayes_factor"][0]
    assert evaluate(stored).frame["log_bayes_factor"][0] == pytest.approx(unit_sigma_value)
    assert load_scene(stored).to_dict()["noise"]["sigma"] == [1]


def test_labelled_means_are_read_by_label():
    expected = compare("rounded", [0.1, 0.5]).lpr()
    assert compare("rounded", pd.Series({"y": 0.5, "x": 0.1})).lpr() == expected
    assert compare("rounded", pd.DataFrame({"Y": [0.5], "X": [0.1]})).lpr() == [expected]
    assert compare("rounded", pd.Series([0.1, 0.5])).lpr() == expected
    with pytest.raises(InputError, match="has the labels 'a' and 'x'"):
        compare("rounded", pd.Series({"a": 0.5, "x": 0.1}))
