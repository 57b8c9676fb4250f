"""Editing formulas, and the parameters and constants that they use."""

import numpy as np
import pytest

from dashboard.pages.explorer.edits.formulas import format_symbol_rows
from geometry import InputError, compare, load_scene, to_link
from geometry.editing import list_handles, to_editable_shape
from tests.dashboard.explorer_client import edit_scene, read_inputs, render_scene_lists, type_inputs
from tests.scenes import (
    make_law_model,
    make_pair_scene,
    make_point,
    make_polyline,
    make_typed_model,
)


def make_model_scene(model, other=None, **fields):
    return load_scene(
        {"version": 3, "models": [model, other or {"shape": make_point(0, 0)}]} | fields
    )


def edit_first_model(scene, op, **fields):
    return edit_scene(scene, op, model=0, **fields)


def with_texts(scene, texts, model=0):
    return type_inputs(scene, texts, model)


def get_input_texts(scene):
    return read_inputs(render_scene_lists(scene))


def format_symbol_names(scene):
    return " ".join(format_symbol_rows(scene, 0))


def type_sequence(scene, input_name, *steps):
    """Type each of `steps` in `input_name`. As on the page, a rejected text leaves the scene."""
    for text in steps:
        try:
            scene = with_texts(scene, {input_name: text})
        except InputError:
            assert text != steps[-1]
    return scene


def compute_sample_costs(scene):
    return compare(scene, [(0.3, 0.4), (0.7, 0.1)]).costs()


def test_a_typed_formulas_constants_can_become_free_parameters():
    scene = make_model_scene(make_typed_model("t", "t", [0, 1]), noise={"family": "binomial"})
    scene = with_texts(scene, {"x": "x = Phi(-d/2 - c)", "y": "y = Phi(d/2 - c)"})
    assert (format_symbol_names(scene), scene.shapes[0].dimension) == ("d c", 0)
    scene = edit_first_model(edit_first_model(scene, "free", name="d"), "free", name="c")
    scene = with_texts(scene, {"high.d": "4", "prior.c": "normal(0, s)"})
    scene = with_texts(scene, {"low.c": "", "high.c": ""})
    expected = make_law_model("Phi(-d/2 - c)", "Phi(d/2 - c)", d=[0, 4], c="normal(0, 1)")
    np.testing.assert_allclose(
        compute_sample_costs(scene),
        compute_sample_costs(scene.replace(models=[expected, scene.models[1]])),
    )
    assert format_symbol_names(scene) == "d c s"
    assert [path["d"][0] for path in render_scene_lists(scene).select(".density path")] == [
        "M",
        "M",
    ]
    with pytest.raises(InputError, match="at most two free parameters"):
        edit_first_model(scene, "free", name="s")


def test_toggling_a_symbol_between_free_and_constant_round_trips():
    start = make_model_scene(
        make_law_model("a*t", "b", {"b": 0.7}, a=("gamma(2, 3)", [0, 5]), t=[1, 2])
    )
    start = edit_first_model(start, "free", name="t")
    for name in "ab":
        toggled = edit_first_model(start, "free", name=name)
        restored = edit_first_model(toggled, "free", name=name)
        assert toggled.shapes[0].dimension != start.shapes[0].dimension
        assert get_input_texts(restored) == get_input_texts(start)
        assert get_input_texts(edit_first_model(restored, "free", name=name)) == get_input_texts(
            toggled
        )


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (
            make_typed_model("t", "u", [0, 1], [0.2, 3], prior="flat"),
            ["su", "sinu", "sin(u", "sin(u)", "u"],
        ),
        (make_typed_model("t*u", "t", [0, 1], [0, 1], prior="flat"), ["1", "", "t"]),
        (make_typed_model("t", "t^2", [0, 1], prior="exp(-t)"), ["t^2 + u", "t^2 + up", "t^2"]),
        (make_law_model("a", "b", a=[0, 1], b=("beta(2, 5)", ["a", 1])), ["", "1", "bb", "b"]),
        (make_law_model("a", "k*a", {"k": 0.32}, a="normal(0, 2)"), ["1", "e", "ex", "si", "k*a"]),
    ],
)
def test_a_symbols_settings_persist_through_intermediate_formulas(model, steps):
    start = make_model_scene(model)
    end = type_sequence(start, "y", *steps)
    assert get_input_texts(end) == get_input_texts(start) and load_scene(to_link(end)) == end
    np.testing.assert_allclose(compute_sample_costs(end), compute_sample_costs(start), atol=1e-9)


def test_t_and_u_start_free_and_other_names_as_constants():
    curve = make_model_scene(make_typed_model("t", "t^2", [0, 1]))
    assert with_texts(curve, {"y": "t^2 + u"}).shapes[0].dimension == 2
    assert with_texts(curve, {"y": "t + 1/u"}).models[0].parameters[1].range == ("1", "2")
    assert format_symbol_names(with_texts(curve, {"y": "mu t + exp(-lambda*kt)"})) == "t mu λ k"
    with pytest.raises(InputError, match="not a function"):
        with_texts(with_texts(curve, {"y": "cot"}), {"y": "cot(t)"})
    constant_u = make_model_scene(make_law_model("t", "u t", {"u": 3}, t=[0, 1]))
    assert with_texts(constant_u, {"y": "u t^2"}).models[0].source.constant_values == {"u": 3}


def test_inf_is_parsed_and_improper_ranges_and_invalid_densities_are_rejected():
    scene = make_model_scene(make_law_model("d", "0", d=("cauchy(0, 1)", [0, 5])))
    assert not with_texts(scene, {"high.d": "Inf"}).shapes[0].law.has_finite_ranges
    for input_name, text in (
        ("high.t", "Inf"),
        ("density", "Cauchy"),
        ("density", "0.707"),
    ):
        with pytest.raises(InputError):
            with_texts(make_model_scene(make_typed_model("t", "0", [0, 1])), {input_name: text})


def get_constant_values(scene, name):
    return [model.source.constant_values[name] for model in scene.models]


def test_constants_are_shared_explicitly_and_not_by_equal_value():
    models = (make_law_model("t", "k*t", {"k": k}, t=[0, 1]) for k in (2, 1))
    scene = type_sequence(make_model_scene(*models), "value.k", "1")
    scene = with_texts(load_scene(to_link(scene)), {"value.k": "1.8"})
    assert get_constant_values(scene, "k") == [1.8, 1]
    shared = with_texts(edit_first_model(scene, "share", name="k"), {"value.k": "3"}, model=1)
    assert get_constant_values(shared, "k") == [3, 3]
    assert get_constant_values(
        with_texts(edit_first_model(shared, "share", name="k"), {"value.k": "4"}), "k"
    ) == [
        4,
        3,
    ]


def test_shared_constants_of_stored_scenes_stay_shared():
    moved = with_texts(load_scene("psychophysics"), {"value.a": "4"})
    assert get_constant_values(moved, "a") == [4, 4]
    assert load_scene(to_link(moved)) == moved


@pytest.mark.parametrize("y", ["t^2", "t +"])
def test_a_stored_shape_takes_precedence_and_its_formula_stays_visible(y):
    scene = make_model_scene(
        make_typed_model("t", y, [0, 1]) | {"shape": make_polyline((0, 0), (1, 0))}
    )
    assert (
        get_input_texts(scene)["y"] == y and type_inputs(scene, {"n": "20"}).models == scene.models
    )
    assert with_texts(scene, {"y": "t^3"}).models[0].shape is None


def test_dragging_a_typed_model_is_rejected():
    with pytest.raises(InputError, match="change its formulas"):
        edit_first_model(make_model_scene(make_typed_model("t", "t^2", [0, 1])), "place", by=(1, 1))


def test_a_family_switch_rescales_formulas_that_refer_to_x():
    scene = make_model_scene(
        make_law_model("2t", "y = kx^2 - x(t)", {"k": 0.7}, t=[-1, 2]) | {"prior": "exp(-x)"}
    )
    moved = edit_scene(scene, "family", name="binomial", agreed=True)
    before, after = (
        variant.shapes[0].law.evaluate_nodes(
            variant.shapes[0].law.predictions, [np.linspace(-1, 2, 9)]
        )
        for variant in (scene, moved)
    )
    assert np.diag(np.corrcoef(before, after), 2) == pytest.approx([1, 1])
    np.testing.assert_allclose(
        *(variant.shapes[0].parameter_samples for variant in (scene, moved)), atol=1e-6
    )


@pytest.mark.parametrize("degrees", ["90", "30"])
@pytest.mark.parametrize(
    "shape",
    [
        make_polyline((0, 0), (1, 0)),
        {"kind": "spline", "points": [[0, 0], [3, 0], [3, 1]], "scale": [1, 0.2]},
    ],
)
def test_a_typed_rotation_preserves_length_in_a_wide_view(shape, degrees):
    def compute_length(scene):
        return np.hypot(*np.diff(scene.shapes[0].trace_points(20_000), axis=0).T).sum()

    scene = make_model_scene(
        {"shape": shape}, view={"x": [-25, 25], "y": [-1, 1]}, noise={"sigma": [5, 1]}
    )
    assert compute_length(with_texts(scene, {"move.degrees": degrees})) == pytest.approx(
        compute_length(scene), rel=1e-6
    )


@pytest.mark.parametrize("formulas", [("t", "exp(-0.7t)"), ("2cos(πt)", "sin(πt)"), ("t", "1")])
def test_a_few_handles_approximate_a_smooth_formula(formulas):
    curve = make_model_scene(make_typed_model(*formulas, [0, 2])).shapes[0]
    shape = to_editable_shape(curve)
    assert len(list_handles(shape)) <= 12 and shape.pieces.closed == curve.pieces.closed
    distances = np.sqrt(
        2 * compare(make_pair_scene(shape, n=1), curve.trace_points(50)).terms(1).misfit
    )
    assert distances.max() < 0.005 * np.ptp(curve.bounds, axis=0).max()
