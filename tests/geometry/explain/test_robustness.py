"""Robustness results, against explicitly built scenes and closed forms."""

import math

import numpy as np
import pytest
from scipy.stats import beta, norm

from geometry import InputError, Scene, load_scene, robustness, verdict_at
from geometry.base.budget import limit_resources
from geometry.base.formatting import format_ratio
from geometry.explain.sensitivity.robustness import Sensitivity
from geometry.families.data_sets import DataSets
from geometry.families.unknown_noise import UnknownNoise
from geometry.results.analysis import Analysis
from tests.scenes import make_law_model

POINT = {"name": "Null", "shape": {"kind": "point", "at": [0, 0]}}
BINOMIAL = {"noise": {"family": "binomial"}, "n": [30, 50]}
RATES = 14 / 30, 31 / 50


def make_curve_model(x, y, t, name="Effect", prior="jeffreys", **source_fields):
    return {"name": name, "source": {"x": x, "y": y, "t": t, **source_fields}, "prior": prior}


def build_scene_from_models(*models, **fields):
    return Scene.parse({"version": 2, "models": models, **fields})


def apply_scene_edit(scene, edit_fields):
    fields = scene.to_dict()
    edit_fields(fields)
    return Scene.parse(fields)


def run_sweep(analysis, *args):
    return Sensitivity(analysis).sweep_setting(*args).to_frame()


def evaluate_changes(analysis):
    return Sensitivity(analysis).evaluate_changes()


def index_rows_by_change(analysis):
    return {row.change: row for row in evaluate_changes(analysis).rows}


def test_a_normal_priors_scale_gives_the_savage_dickey_ratio():
    effect = make_curve_model("t", "0", [-30, 30], prior="exp(-(t/s)^2/2)", constants={"s": 1})
    scales = np.array([0.2, 1, 3])
    frame = robustness(build_scene_from_models(POINT, effect), (0.7, 0.1), "s", scales)
    expected = norm.logpdf(0.7, 0, 0.1**0.5) - norm.logpdf(0.7, 0, np.sqrt(0.1 + scales**2))
    np.testing.assert_allclose(frame.log_bayes_factor, expected, atol=1e-6)
    assert frame.present.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("against", "values", "form"),
    [
        ("2.t.high", [5, 50, 500], lambda end: (end + 8, 0.1**0.5)),
        ("2.t.low", [-5, -80], lambda end: (8 - end, 0.1**0.5)),
        ("N", [2, 40, 1000], lambda n: (16, n**-0.5)),
        ("noise", [0.5, 2], lambda k: (16, k * 0.1**0.5)),
    ],
)
def test_wider_range_favours_the_null_as_in_lindleys_paradox(against, values, form):
    frame = robustness(
        build_scene_from_models(POINT, make_curve_model("t", "0", [-8, 8])),
        (0.7, 0),
        against,
        values,
    )
    width, error = form(np.array(values, float))
    expected = np.log(width) + norm.logpdf(0.7, 0, error)
    np.testing.assert_allclose(frame.log_bayes_factor, expected, atol=1e-6)


def test_psychophysics_verdict_depends_on_one_range_limit():
    scene = load_scene("psychophysics")
    frame = robustness(scene, scene.probe, "1.t.high", [1, 3.5])
    assert [format_ratio(-log_bayes_factor) for log_bayes_factor in frame.log_bayes_factor] == [
        "1.4",
        "390",
    ]
    assert robustness(scene, scene.probe).attrs["sentence"] == (
        "Over 9 changes, the Bayes factor lies between 2.5 to 1 for Fechner and 1.2 to 1 for "
        "Stevens. The winner "
        "changes: Stevens 1.2 to 1 with the upper end of t in Stevens moved in to 0.775. "
        "Not varied: the constants a, b."
    )


@pytest.mark.parametrize("preset", ["psychophysics", "psychophysics-free"])
def test_a_shared_constant_moves_in_both_models(preset):
    def set_constant(fields):
        for model in fields["models"]:
            model["source"]["constants"][0]["value"] = 2.5

    scene = load_scene(preset)
    expected = verdict_at(apply_scene_edit(scene, set_constant), scene.probe)
    frame = robustness(scene, scene.probe, "a", [2.5])
    assert frame.log_bayes_factor[0] == pytest.approx(expected.log_bayes_factor, abs=1e-9)


def test_variable_names_are_qualified_and_unused_constants_are_omitted():
    first = make_curve_model("t", "a + N", [0, 1], constants={"a": 1, "N": 2, "spare": 3})
    second = make_curve_model("t", "a", [0, 1], constants={"a": 2})
    analysis = Analysis.from_mean(build_scene_from_models(first, second, pair=[2, 1]), (0, 0))
    assert [*Sensitivity(analysis).sweep_settings] == [
        *("2.a", "1.a", "1.N", "2.t.low", "2.t.high", "1.t.low", "1.t.high", "N", "noise")
    ]
    with pytest.raises(InputError, match=r"against: .*'2\.a'"):
        robustness(analysis, against="a")


def test_every_row_is_the_verdict_of_a_scene_with_its_ranges():
    def build_variant(t=(0.1, 0.9), first="jeffreys", second="flat"):
        models = (
            make_curve_model("t", "t", t, "Same", first),
            make_curve_model("t", "t^2", [0, 1], "Square", second),
        )
        return build_scene_from_models(*models, **BINOMIAL, prior=0.3)

    rows = index_rows_by_change(Analysis.from_mean(build_variant(), RATES))
    for change, variant in {
        "a prior flat in t on Same": build_variant(first="flat"),
        "Jeffreys’ prior on Square": build_variant(second="jeffreys"),
        "the lower end of t in Same moved in to 0.3": build_variant((0.3, 0.9)),
        "the lower end of t in Same moved out": build_variant((0, 0.9)),
        "the upper end of t in Same moved in to 0.7": build_variant((0.1, 0.7)),
        "the upper end of t in Same moved out": build_variant((0.1, 1)),
    }.items():
        assert rows[change].lpr_exact == pytest.approx(
            verdict_at(variant, RATES).lpr_exact, abs=1e-9
        )
    clipped_row = rows["the upper end of t in Same moved out"]
    assert clipped_row.ranges == "t from 0.1 to 1"
    assert clipped_row.note.startswith("cut short: for Same, x leaves the plane")
    failed_row = rows["the upper end of t in Square moved out"]
    assert math.isnan(failed_row.lpr_exact)
    assert not failed_row.winner_changes
    assert "leaves the plane" in failed_row.note


def test_dependent_range_moves_by_a_fraction_of_its_width():
    ordered, same = (
        make_curve_model("t", "u", [0, 1], "Up", "flat", u=["t", 1]),
        make_curve_model("t", "t", [0, 1]),
    )
    row = index_rows_by_change(
        Analysis.from_mean(build_scene_from_models(ordered, same, **BINOMIAL), RATES)
    )["the lower end of u in Up moved in"]
    assert row.ranges == "t from 0 to 1, u from 0.75*t + 0.25 to 1"
    ordered["source"]["u"] = ["(3t + 1)/4", 1]
    assert row.lpr_exact == pytest.approx(
        verdict_at(build_scene_from_models(ordered, same, **BINOMIAL), RATES).lpr_exact
    )


def test_n_sweep_keeps_the_counts_integral():
    point = {"shape": {"kind": "point", "at": [0.5, 0.5]}}
    scene = build_scene_from_models(
        point, make_curve_model("t", "t", [0, 1], prior="flat"), **BINOMIAL
    )
    analysis = Analysis.from_mean(scene, (14 / 30, 32 / 50))
    result = run_sweep(analysis, "N")
    assert result.value[0] == 40
    assert not (result.value % 40).any()
    hits = result.value * 46 / 80
    expected = beta.logpdf(0.5, hits + 1, result.value - hits + 1)
    np.testing.assert_allclose(result.log_bayes_factor, expected, atol=1e-6)
    assert "multiple of 40" in run_sweep(analysis, "N", [50]).note[0]
    assert "noise" not in [*Sensitivity(analysis).sweep_settings]


def test_n_sweep_updates_the_degrees_of_freedom_of_unknown_noise():
    scene = load_scene("nested")
    analysis = Analysis(scene, DataSets.from_means([0.7, 0.2], 6, unknown_noise=UnknownNoise(5, 1)))
    larger_analysis = Analysis(
        scene, DataSets.from_means([0.7, 0.2], 20, unknown_noise=UnknownNoise(19, 1))
    )
    result = run_sweep(analysis, "N", [4, 6, 20])
    expected = [
        np.nan,
        *(variant.compute_verdict().log_bayes_factor for variant in (analysis, larger_analysis)),
    ]
    np.testing.assert_allclose(result.log_bayes_factor, expected, atol=1e-9)
    assert run_sweep(analysis, "N").value[0] == 5
    assert "noise" not in [*Sensitivity(analysis).sweep_settings]


def test_n_sweep_scales_every_data_set():
    scene, data = (
        load_scene("psychophysics"),
        DataSets.from_means([[2, 4], [2.6, 5]], [[4, 4], [6, 6]]),
    )
    doubled = Analysis(scene, DataSets(data.means, 2 * data.n)).compute_verdict().log_bayes_factor
    assert run_sweep(Analysis(scene, data), "N", [20]).log_bayes_factor[0] == pytest.approx(doubled)


def test_formula_is_varied_only_if_it_matches_the_stored_shape():
    def build_stored_scene(end, formula_end):
        shape = {"kind": "polyline", "points": [[1, 0], [end, 0]]}
        return build_scene_from_models(
            POINT,
            make_curve_model(
                "t^2",
                "0",
                [1, formula_end],
            )
            | {"shape": shape},
        )

    frame = robustness(build_stored_scene(4, 2), (1.2, 0), "2.t.high", [3])
    expected = verdict_at(build_stored_scene(9, 3), (1.2, 0))
    assert frame.log_bayes_factor[0] == pytest.approx(expected.log_bayes_factor, abs=1e-6)
    assert [*Sensitivity(Analysis.from_mean(build_stored_scene(5, 2), (1, 0))).sweep_settings] == [
        "N",
        "noise",
    ]


def test_stated_density_is_compared_with_both_standard_priors():
    analysis = Analysis.from_mean(
        build_scene_from_models(POINT, make_curve_model("t", "0", [1, 3], prior="t")), (2, 0)
    )
    result = evaluate_changes(analysis)
    assert [row.change for row in result.rows[:2]] == [
        "Jeffreys’ prior on Effect",
        "a prior flat in t on Effect",
    ]
    assert result.sentence.startswith("Over 6 changes, the Bayes factor lies between")
    assert result.sentence.endswith("The winner does not change. Not varied: the position of Null.")


def test_invalid_sweep_values_are_nan_with_a_reason():
    analysis = Analysis.from_mean(
        build_scene_from_models(POINT, make_curve_model("sqrt(t)", "0", [0.5, 2])), (1, 0)
    )
    result = run_sweep(analysis, "2.t.low", [-1, 3, 1])
    assert np.isnan(result.log_bayes_factor).tolist() == [True, True, False]
    assert result.note[0].startswith("for Effect, x has no value")
    default_sweep = run_sweep(analysis, "2.t.low")
    assert default_sweep.value[0] == 0
    assert np.isfinite(default_sweep.log_bayes_factor).all()


def test_values_beyond_the_time_budget_are_skipped_and_reported():
    analysis = Analysis.from_mean(load_scene("psychophysics"), (2.6, 4.8))
    sensitivity = Sensitivity(analysis)
    with limit_resources(0):
        result, changes = sensitivity.sweep_setting("a"), sensitivity.evaluate_changes()
    assert (result.rows, result.note) == ([], "There was time for 0 of 18 values.")
    assert changes.sentence.startswith("There was no time for 11 of the 11 changes.")


def test_a_distributions_scale_is_varied():
    scene = build_scene_from_models(
        POINT, make_law_model("d", "0", d="normal(0, 0.7)") | {"name": "Effect"}
    )
    scales = np.array([0.35, 1.4])
    expected = norm.logpdf(0.7, 0, 0.1**0.5) - norm.logpdf(0.7, 0, np.sqrt(0.1 + scales**2))
    np.testing.assert_allclose(
        robustness(scene, (0.7, 0), "2.d.scale", scales).log_bayes_factor, expected, atol=1e-6
    )
    changes = robustness(scene, (0.7, 0))
    assert changes.change[1:].tolist() == [f"d ~ normal(0, {scale}) in Effect" for scale in scales]
    np.testing.assert_allclose(changes.log_bayes_factor[1:], expected, atol=1e-6)


def test_change_without_effect_is_not_counted():
    changes = robustness(load_scene("rounded"), (0, 0.5))
    assert len(changes) == 1
    assert changes.attrs["sentence"] == (
        "Nothing was varied: here Jeffreys’ prior and the flat one are the same. "
        "Not varied: the shape and length of Up and the shape and length of Down."
    )


@pytest.mark.parametrize("values", [["x"], [[1, 2]], [np.nan], np.ones(10_001)])
def test_invalid_values_are_rejected(values):
    with pytest.raises(InputError, match=r"^values: "):
        robustness(load_scene("nested"), (0, 0), "N", values)
