"""Each choice in the Spread menu applies the prior that it names, on every kind of model."""

import numpy as np
import pytest
from scipy import special, stats

from geometry import compare, compare_grid, load_scene
from geometry.scene.descriptions import describe_prior
from tests.dashboard.explorer_client import (
    edit_scene,
    get_text,
    parse_reply,
    read_inputs,
    render_scene_lists,
    request_frame,
    type_inputs,
)
from tests.scenes import CURVES, make_pair_scene, make_typed_model

RATES = load_scene("rates")  # model 2 is x = t*u and y = t


def read_spread(scene, model):
    return get_text(render_scene_lists(scene, model), "[name=spread] [selected]")


def integrate_rates(density, counts=(3, 40)):
    """Return the evidence of x = t*u and y = t, under a density in t and u."""
    nodes, weights = special.roots_sh_legendre(60)
    t, u = np.meshgrid(nodes, nodes)
    likelihood = stats.binom.pmf(counts[0], 30, t * u) * stats.binom.pmf(counts[1], 50, t)
    return weights @ (likelihood * density(t, u)) @ weights


@pytest.mark.parametrize(
    ("texts", "label", "density"),
    [
        ({"spread": "flat"}, "Flat in t and u", lambda t, u: 1),
        ({"density": "flat"}, "Flat in t and u", lambda t, u: 1),
        ({"spread": "area"}, "Flat in x and y", lambda t, u: 2 * t),
    ],
)
def test_a_flat_prior_is_uniform_in_the_coordinates_of_its_label(texts, label, density):
    scene = type_inputs(RATES, texts, 1)
    assert read_spread(scene, 1) == label
    costs = compare(scene, [(3 / 30, 40 / 50)]).cost("exact", 2)
    # Costs are relative to the saturated likelihood.
    saturated = stats.binom.pmf(40, 50, 0.8) * stats.binom.pmf(3, 30, 0.1)
    assert costs[0] == pytest.approx(-np.log(integrate_rates(density) / saturated), abs=1e-5)


def test_a_stored_flat_prior_with_t_and_u_fields_stays_flat_by_area():
    model = make_typed_model("t*u", "t", [0, 1], [0, 1], prior="flat")
    stored = RATES.replace(models=[RATES.models[0], model])
    revised = type_inputs(stored, {"high.u": "0.9"}, 1)
    assert read_spread(stored, 1) == read_spread(revised, 1) == "Flat in x and y"
    curve = edit_scene(stored, "free", model=1, name="u")
    assert (read_spread(curve, 1), describe_prior(curve.models[1])) == ("Flat in t", "flat in t")


@pytest.mark.parametrize("name", ["zigzag", "triangle", "arc", "circle", "spline", "loop"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_every_kind_of_curve_accepts_a_density(name, family):
    start = edit_scene(make_pair_scene(CURVES[name]), "family", name=family, agreed=True)
    reply = request_frame(start, "type", name="spread", text="density", model=0)
    assert read_inputs(parse_reply(reply))["spread"] == "density"
    assert np.isfinite(compare_grid(load_scene(reply["scene"]), 8).cost("fia", 1)).any()


def test_a_point_rejects_a_density():
    reply = request_frame(load_scene("point"), "type", name="spread", text="density", model=0)
    assert "no free parameter" in reply["error"]["reason"]


def test_fia_evaluates_a_density_at_the_best_fit():
    scene = make_pair_scene(CURVES["circle"])  # of radius 1.5 about (0.5, 0.3)
    angles = np.array([0.5, 2, 4])
    means = np.transpose([0.5 + 1.6 * np.cos(angles), 0.3 + 1.6 * np.sin(angles)])
    stated, flat = (
        compare(type_inputs(scene, {"density": prior}, 0), means).cost("fia", 1)
        for prior in ("exp(x)", "flat")
    )
    assert stated - flat == pytest.approx(np.log(special.i0(1.5)) - 1.5 * np.cos(angles), abs=1e-6)
