"""The values in tabs, colour bars and exports, compared with closed forms."""

import io

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm, truncnorm

from dashboard.figures.panels import build_panels
from geometry import compare_grid, load_scene, scorecard
from tests.dashboard.explorer_client import (
    decode_content,
    decode_csv,
    edit_scene,
    get_text,
    parse_floats,
    parse_rows,
    request_export,
    request_hover,
    request_part,
)
from tests.geometry.closed_forms import (
    LENGTH,
    PRIOR,
    PROBE,
    SCENE,
    N,
    compute_log_bayes_factor,
    compute_lpr,
    compute_point_cost,
    compute_posterior,
    compute_segment_cost,
    estimate_recovery_matrix,
)
from tests.scenes import assert_exact_close

ROWS = np.array([[0.1, 1.3], [1.5, -0.2], [-1, 0.1], [0.3, 0.7]])
SIZES = np.array([9, 2, 5, 4])


def test_the_verdict_matches_the_closed_form():
    document = request_part(SCENE, "verdict")
    assert (
        get_text(document, "#headline")
        == f"Bayes factor {np.exp(compute_log_bayes_factor(*PROBE)):.1f} to 1 for A"
    )
    assert get_text(document, "#posterior-1") == f"{1 - compute_posterior(*PROBE):.1%}"
    misfit = N * PROBE[1] ** 2 / 2 - compute_point_cost(*PROBE)
    steps = np.array([misfit, np.log(N / (2 * np.pi)) / 2, np.log(LENGTH), 0, 0])
    steps = np.append(steps, compute_log_bayes_factor(*PROBE) - steps.sum())
    assert parse_floats(map(get_text, document.select("#bars data"))) == pytest.approx(
        steps, abs=5e-3
    )
    assert [bar["class"] for bar in document.select("#bars i")[1:3]] == [["against"], ["for"]]


def test_the_terms_match_the_closed_form():
    document = request_part(SCENE, "numbers")
    assert "positive number favours A, and a negative one B" in get_text(document)
    terms = {name: cells[:2] for name, cells in parse_rows(document).items()}
    misfits = np.array([compute_point_cost(*PROBE), N * PROBE[1] ** 2 / 2])
    costs = np.array([compute_point_cost(*PROBE), compute_segment_cost(*PROBE)])
    expected = {
        "Misfit": misfits,
        "Dimensionality": [0, np.log(N / (2 * np.pi)) / 2],
        "Volume": [0, np.log(LENGTH)],
        "Curvature": [0, 0],
        "Exact LPR": costs,
    }
    for name, values in expected.items():
        assert parse_floats(terms[name]) == pytest.approx(values, abs=5e-4), name
    for name in "Occam factor, exact", "Occam factor, Laplace":
        assert parse_floats(terms[name]) == pytest.approx(np.exp(misfits - costs), abs=5e-3), name


def test_the_scorecard_matches_the_reference_recovery_rates():
    overall, *recoveries = map(parse_rows, request_part(SCENE, "scorecard").select("table"))
    exact, simulated = recoveries[0], 100 * estimate_recovery_matrix()
    np.testing.assert_allclose(
        [parse_floats(exact[name]) for name in ("1 A", "2 B")], simulated, atol=1
    )
    accuracy = np.diag(simulated) @ [PRIOR, 1 - PRIOR]
    assert parse_floats(list(overall.values())[1]) == pytest.approx([accuracy, 0, 0, 0], abs=0.5)
    assert overall["Method"][2:] == ["Median error", "RMS error"]
    errors = scorecard(SCENE).loc["bic", ["median_error", "rms_error"]]
    assert parse_floats(overall["BIC"][2:]) == pytest.approx(list(errors), abs=5e-3)


def test_an_observer_with_zero_weights_performs_at_chance():
    zero_weights = dict.fromkeys(["misfit", "dimensionality", "volume", "curvature", "boundary"], 0)
    scene = SCENE.to_dict() | {"prior": 0.5, "observer": zero_weights}
    assert "true model 50.0% of" in get_text(request_part(scene, "observer"))


def evaluate_rows(row_mode):
    """Evaluate `ROWS` as the page does, and return their CSV, tab and verdict."""
    group = {"name": "", "count": 4, "mean": np.average(ROWS, 0, SIZES).tolist()}
    group |= {"points": ROWS.tolist(), "n": SIZES.tolist()}
    data = {"rows": row_mode, "count": 4, "n": "size", "groups": [group]}
    scene = edit_scene(load_scene(SCENE.to_dict() | {"version": 2, "data": data}), "show", index=3)
    return (
        decode_csv(request_export(scene, "results.csv")),
        request_part(scene, "data"),
        request_part(scene, "verdict"),
    )


def test_the_data_tab_evaluates_each_mean():
    frame, report, verdict = evaluate_rows("means")
    assert_exact_close(frame["lpr_exact"], compute_lpr(*ROWS.T, SIZES))
    assert_exact_close(frame["log_bayes_factor"], compute_log_bayes_factor(*ROWS.T, SIZES))
    assert_exact_close(frame["posterior"], compute_posterior(*ROWS.T, SIZES))
    assert frame["n"].tolist() == SIZES.tolist()
    assert "3 of 4 favour B and 1 A" in get_text(report)
    for unit, log_factor in enumerate(compute_log_bayes_factor(*ROWS.T, SIZES), 1):
        (factor,) = parse_rows(report)[f"unit {unit}"]
        odds, winner = factor.split(" to 1 for ")
        assert winner == "AB"[int(log_factor < 0)]
        assert float(odds.replace(",", "")) == float(f"{np.exp(abs(log_factor)):.2g}")
    assert get_text(verdict, "#read").startswith("Your data, unit 4: ")  # which is at the probe
    assert get_text(verdict, "#sentence").startswith(
        f"With the priors: Favours B {np.exp(-compute_lpr(*PROBE)):.1f} to 1"
    )


@pytest.mark.parametrize(
    ("reading", "evidence"),
    [
        ("repeats", compute_log_bayes_factor(*np.average(ROWS, 0, SIZES), SIZES.sum())),
        ("separate", compute_log_bayes_factor(*ROWS.T, SIZES).sum()),
    ],
)
def test_the_data_tab_counts_the_prior_once(reading, evidence):
    frame, _, verdict = evaluate_rows(reading)
    expected = evidence + np.log(PRIOR / (1 - PRIOR))
    assert_exact_close(frame["lpr_exact"], [expected])
    assert parse_floats([get_text(verdict, "#posterior-0").lstrip("<> ")]) == pytest.approx(
        [100 * expit(expected)], abs=0.5
    )


def load_export(filename):
    reply = request_export(SCENE, filename)
    return (
        np.load(io.BytesIO(decode_content(reply)))
        if filename.endswith("npz")
        else decode_csv(reply)
    )


@pytest.mark.parametrize("what", ["what-if.csv", "maps.csv"])
def test_exported_lprs_match_the_closed_form(what):
    frame = load_export(what)
    x, y = frame["x"], frame["y"]
    assert what == "maps.csv" or (*x, *y) == PROBE
    assert_exact_close(frame["lpr_exact"], compute_lpr(x, y))


def test_exported_arrays_are_indexed_by_y_then_x():
    maps = load_export("maps.npz")
    assert_exact_close(maps["lpr_exact"], compute_lpr(maps["x"], maps["y"][:, None]))


def test_the_exported_lpr_against_n_matches_the_closed_form():
    frame = load_export("lpr-against-n.csv")
    assert_exact_close(frame["lpr_exact"], compute_lpr(*PROBE, frame["n"]))


def test_the_exported_posterior_is_a_truncated_gaussian():
    frame, centre, width = load_export("posterior.csv"), 2 + PROBE[0], N**-0.5
    expected = truncnorm(-centre / width, (LENGTH - centre) / width, centre, width)
    assert set(frame["model"]) == {"B"}
    np.testing.assert_allclose(
        frame["density_exact"], expected.pdf(frame["s"].clip(0, LENGTH)), 1e-6
    )


def test_only_the_exact_posterior_has_a_second_mode():
    scene = SCENE.to_dict() | {"probe": [0, 0.4]}
    scene["models"][1]["shape"]["points"] = [[-4, 0], [4, 0], [4, 1], [-4, 1]]
    frame = decode_csv(request_export(scene, "posterior.csv"))
    near, far = np.interp([4, 13], frame["s"], frame["density_exact"])
    assert far / near == pytest.approx(np.exp(-N * (0.6**2 - 0.4**2) / 2), rel=0.01)
    np.testing.assert_allclose(frame["density_fia"], norm.pdf(frame["s"], 4, N**-0.5), atol=1e-3)


def test_the_exported_scorecard_matches_the_reference_recovery_rates():
    exact = load_export("scorecard.csv").set_index("method").loc["exact"]
    actual = [[exact[f"true_{true}_picks_{pick}"] for pick in (1, 2)] for true in (1, 2)]
    np.testing.assert_allclose(actual, estimate_recovery_matrix(), atol=0.01)


def test_the_exported_program_prints_the_probes_lpr(capsys):
    exec(request_export(SCENE, "texts")["python"], {})
    assert_exact_close(float(capsys.readouterr().out.split()[0]), compute_lpr(*PROBE))


def test_the_methods_paragraph_states_the_scene():
    scene = SCENE.to_dict() | {"noise": {"sigma": [0.5, 2], "rho": -0.3}}
    methods = request_export(scene, "texts")["methods"]
    for fragment in "A (a point) and B (a curve)", "0.1 and 0.9", "0.5 and 2", "−0.3", "N = 4.":
        assert fragment in methods


def test_tooltip_values_match_the_closed_form():
    scene = SCENE.replace(panels=["lpr_exact", "posterior", "cost_exact_2", "misfit"]).to_dict()
    tooltip = request_hover(scene, PROBE)
    expected = {
        "Exact LPR": compute_lpr(*PROBE),
        "Probability of A": compute_posterior(*PROBE),
        "Exact cost (−ln evidence) of B": compute_segment_cost(*PROBE),
    }
    for title, value in expected.items():
        assert parse_floats(tooltip[title].split()[:1]) == pytest.approx([value], rel=1e-3)


@pytest.mark.parametrize("name", ["lpr_exact", "posterior", "misfit"])
def test_each_end_of_a_colour_bar_names_the_model_that_wins_there(name):
    """The point wins above itself, in the top row, and the segment in the bottom row."""
    (panel,) = build_panels(compare_grid(SCENE, 9, 9), [name])
    assert panel.values[0, 4] < panel.ticks[1][0] < panel.values[-1, 4]
    assert panel.end_labels == [("favours", "B"), ("favours", "A")]


def test_a_colour_bar_marks_only_the_end_that_clips():
    scene = SCENE.replace(colour_limits=[{"scale": "cost", "limit": 10}])
    (panel,) = build_panels(compare_grid(scene, 9, 9), ["cost_exact_1"])
    assert panel.ticks == [(0, "0"), (5, "5 nats"), (10, "≥ 10")]


def test_a_term_of_thousands_of_nats_keeps_every_integer_digit():
    document = request_part(SCENE.replace(n=100_000), "verdict")
    expected = 100_000 * PROBE[1] ** 2 / 2 - compute_point_cost(*PROBE, 100_000)
    assert parse_floats([get_text(document, "#bars data")]) == pytest.approx([expected], abs=0.5)
