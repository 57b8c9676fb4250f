"""Estimated noise in stored data and on the Data tab."""

import numpy as np
import pandas as pd
import pytest

import geometry
from geometry.base.formatting import format_number
from geometry.explain.estimates import Posterior
from geometry.results.results import Results
from tests.dashboard.explorer_client import (
    decode_csv,
    edit_scene,
    get_text,
    open_table,
    parse_floats,
    parse_reply,
    parse_rows,
    render_scene_lists,
    request_export,
    request_frame,
    request_part,
    type_inputs,
)
from tests.geometry.results.test_estimated_noise import GROUPS, ROWS
from tests.studies import encode_table, make_grouped_measurements

MEASUREMENTS = make_grouped_measurements(ROWS, GROUPS)
FRAME = pd.DataFrame(ROWS, columns=["x", "y"]).assign(g=GROUPS)
TABLE = encode_table(FRAME, group="g", n=3)
NESTED = geometry.load_scene("nested")
EXPECTED = geometry.evaluate(NESTED, MEASUREMENTS, rows="repeats", n=3, estimate_noise=True).frame


def with_estimated_noise(scene=NESTED, shared=False):
    return edit_scene(
        open_table(scene, TABLE, "repeats", shared), "reread", table=TABLE, estimate=True
    )


@pytest.mark.parametrize("shared", [False, True])
def test_a_link_keeps_the_integrated_verdict(shared):
    link = geometry.to_link(with_estimated_noise(shared=shared))
    assert "#v4." in link
    scene = geometry.load_scene(link)
    actual = decode_csv(request_export(scene, "results.csv"))
    expected = EXPECTED if shared else EXPECTED.assign(group=["Group 1", "Group 2"])
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-9)
    assert Results.from_scene(scene)[1].verdict.lpr_exact == pytest.approx(actual["lpr_exact"][1])
    assert "noise is unknown" in get_text(parse_reply(request_frame(scene)), "#maps-note")


def test_the_estimate_is_not_written_into_the_scene():
    scene = with_estimated_noise()
    assert scene.noise == NESTED.noise != scene.family
    assert scene.replace(n=99, prior=0.2).data.estimate.df == 10
    for other in edit_scene(scene, "forget_data"), edit_scene(scene, "reread", estimate=False):
        assert other.family == NESTED.noise


@pytest.mark.parametrize("shared", [False, True])
def test_separate_rows_require_sigma_and_repeats_restore_the_estimate(shared):
    scene = with_estimated_noise(shared=shared)
    separate = edit_scene(scene, "reread", table=TABLE, rows="separate")
    assert request_export(separate, "results.csv", TABLE)["error"]["field"] == "sigma"
    known_noise_scene = edit_scene(separate, "reread", table=TABLE, estimate=False)
    actual = decode_csv(request_export(known_noise_scene, "results.csv", TABLE))
    expected = geometry.evaluate(NESTED, MEASUREMENTS, rows="separate", n=3).frame
    assert actual["lpr_exact"].tolist() == pytest.approx(expected["lpr_exact"].tolist())
    assert edit_scene(separate, "reread", table=TABLE, rows="repeats") == scene


@pytest.mark.parametrize(
    "other", [encode_table(FRAME, group="g", n=4), encode_table(FRAME[:6], "other")]
)
def test_opening_another_table_recomputes_the_estimate(other):
    after, fresh = (
        open_table(scene, other, "repeats") for scene in (with_estimated_noise(), NESTED)
    )
    fresh = edit_scene(fresh, "reread", table=other, estimate=True)
    assert after.data.estimate == fresh.data.estimate != with_estimated_noise().data.estimate
    assert Results.from_scene(after).frame.equals(Results.from_scene(fresh).frame)


def test_the_remainder_is_the_exact_lpr_minus_the_fia_lpr():
    verdict, terms = (
        Results.from_scene(with_estimated_noise())[0].verdict,
        parse_rows(request_part(with_estimated_noise(), "numbers")),
    )
    fia, exact = verdict.lpr_fia, verdict.lpr_exact
    steps = parse_floats(terms[name][2] for name in ("FIA LPR", "Remainder", "Exact LPR"))
    assert steps == pytest.approx([fia, exact - fia, exact], abs=5e-4)


def test_estimates_and_sensitivity_use_the_selected_group():
    scene = edit_scene(with_estimated_noise(geometry.load_scene("psychophysics")), "show", index=1)
    analysis, headline = Results.from_scene(scene).build_analysis(1), request_part(scene, "verdict")
    assert get_text(headline, "#read").startswith("Your data, b: ")
    assert get_text(headline, "#sentence") == analysis.compute_verdict().sentence
    assert Posterior.from_analysis(analysis, 0).estimates[0].text in get_text(
        request_part(scene, "estimates")
    )
    assert format_number(analysis.compute_verdict().lpr_exact, "+.2f") in get_text(
        request_part(scene, "changes"), "#changes"
    )


@pytest.mark.parametrize("shared", [False, True])
def test_the_python_snippet_keeps_the_integrated_verdict(shared):
    scene, namespace = with_estimated_noise(shared=shared), {}
    exec(request_export(scene, "texts")["python"], namespace)
    assert np.allclose(namespace["frame"]["lpr_exact"], EXPECTED["lpr_exact"])


def test_the_estimate_is_rounded_on_the_page_but_not_in_the_scene():
    scene = with_estimated_noise()
    tab_text = get_text(request_part(scene, "data"))
    assert "Estimated σ = {:.4g} and {:.4g}".format(*scene.family.sigma) in tab_text
    placeholder = render_scene_lists(scene).select_one("[name=sigma]")["placeholder"]
    assert placeholder == "≈ {:.3g}, {:.3g}".format(*scene.family.sigma)
    with pytest.raises(geometry.InputError, match="estimated from your data"):
        type_inputs(scene, {"rho": "0.2"})
    other = type_inputs(scene, {"chance": "0.3"}, model=0)
    assert (other.noise, other.data.estimate) == (scene.noise, scene.data.estimate)
