"""Binomial, Poisson and trinomial data, against closed forms, reference integrals and MPTinR."""

import numpy as np
import pytest
from scipy.special import betaln, xlogy

from geometry import (
    InputError,
    compare,
    compare_grid,
    complexity,
    load_scene,
    scorecard,
    verdict_at,
)
from tests.geometry.oracles import (
    assert_costs_close,
    compute_count_curve_cost,
    compute_count_misfit,
    integrate_in_log_space,
    list_cell_values,
)
from tests.scenes import (
    REGIONS,
    assert_grid_equals_points,
    compute_model_costs,
    make_arc,
    make_point,
    make_polygon,
    make_polyline,
    make_rectangle,
    make_region,
    make_single_model_scene,
    make_spline,
    make_svg_path,
    make_typed_model,
)

BINOMIAL, POISSON, TRINOMIAL = (
    {"family": family} for family in ("binomial", "poisson", "trinomial")
)
DIAGONAL, SQUARE = make_polyline((0, 0), (1, 1)), make_rectangle(0, 1, 0, 1)
ORDERED, SIMPLEX = make_polygon((0, 0), (1, 1), (0, 1)), make_polygon((0, 0), (1, 0), (0, 1))
HARDY_WEINBERG = make_typed_model("t^2", "2t(1 - t)", (0, 1))
TRIALS = [(1, 1), (7, 30), (2000, 500), (3, 10**7), (10**7, 10**7)]


def generate_means(family, n, count=8):
    """Return means for all pairs of extreme counts (0, 1, n − 1, n), and `count` random ones."""
    n, rng = np.broadcast_to(n, 2), np.random.default_rng(0)
    extreme_counts = (
        np.array(np.meshgrid(*([0, 1, trials - 1, trials] for trials in n))).reshape(2, -1).T
    )
    counts = np.unique(np.vstack([extreme_counts, rng.integers(0, n + 1, (count, 2))]), axis=0)
    return counts[(counts.sum(axis=1) <= n[0]) | (family != "trinomial")] / n


def compute_sin2(t):
    return np.sin(t) ** 2


def compute_cos2(t):
    return np.cos(t) ** 2


def compute_roc_cells(t):
    u, v = compute_sin2(t), compute_cos2(t)
    x, y = u * u * (1.35 * v + u), 1.65 * u * v * v + u * u * (3 * v + u)
    return x, y, v * v * (v + 3 * u) + 1.65 * u * u * v, v * v * (v + 1.35 * u)


# A family, a model, and its cells for t from 0 to π/2, written to avoid cancellation.
CURVES = {
    "diagonal": (
        "binomial",
        DIAGONAL,
        lambda t: (compute_sin2(t), compute_sin2(t), compute_cos2(t), compute_cos2(t)),
    ),
    "roc": ("binomial", make_svg_path("M 0 0 C 0 0.55 0.45 1 1 1"), compute_roc_cells),
    "along the edge": (
        "binomial",
        make_polyline((0, 0), (0.6, 0)),
        lambda t: list_cell_values("binomial", 0.6 * compute_sin2(t), 0 * t),
    ),
    "touching": (
        "binomial",
        make_arc([0.5, 0.25], 0.25, 225, 135),
        lambda t: list_cell_values(
            "binomial",
            0.5 + np.sin(1.5 * t - np.pi / 4) / 4,
            compute_sin2(0.75 * t - np.pi / 8) / 2,
        ),
    ),
    "nearly touching": (
        "binomial",
        make_polyline((1e-9, 0.2), (0.9, 0.7)),
        lambda t: list_cell_values(
            "binomial", 1e-9 * compute_cos2(t) + 0.9 * compute_sin2(t), 0.2 + compute_sin2(t) / 2
        ),
    ),
    "rates": (
        "poisson",
        make_svg_path("M 0 0 Q 1 0 2 4"),
        lambda t: (2 * compute_sin2(t), 4 * compute_sin2(t) ** 2),
    ),
    "genotypes": (
        "trinomial",
        make_svg_path("M 0 0 Q 0 1 1 0"),
        lambda t: (
            compute_sin2(t) ** 2,
            2 * compute_sin2(t) * compute_cos2(t),
            compute_cos2(t) ** 2,
        ),
    ),
}


def select_trials(family, n):
    return n[1] if family == "trinomial" else n


@pytest.mark.parametrize("n", TRIALS, ids=str)
@pytest.mark.parametrize("name", CURVES)
def test_curve_costs_match_reference_integrals(name, n):
    family, shape, curve = CURVES[name]
    n = select_trials(family, n)
    means = generate_means(family, n)
    result = compare(make_single_model_scene(shape, noise={"family": family}, n=n), means)
    expected = np.array(
        [compute_count_curve_cost(family, n, mean, curve, 0, np.pi / 2) for mean in means]
    )
    assert_costs_close(result.cost("exact", 1), expected)
    t = np.linspace(0, np.pi / 2, 2001)
    min_misfits = np.array(
        [compute_count_misfit(family, n, mean, curve(t)).min() for mean in means]
    )
    assert (result.terms(1).misfit <= min_misfits * (1 + 1e-9) + 1e-7).all()


@pytest.mark.parametrize("n", TRIALS, ids=str)
@pytest.mark.parametrize(
    ("family", "model", "curve"),
    [
        ("trinomial", HARDY_WEINBERG, CURVES["genotypes"][2]),
        (
            "binomial",
            make_typed_model("t", "t^4.5", (0, 1)),
            lambda t: (
                compute_sin2(t),
                np.sin(t) ** 9,
                compute_cos2(t),
                compute_cos2(t) * sum(np.sin(t) ** k for k in range(9)) / (1 + np.sin(t)),
            ),
        ),
        (
            "poisson",
            make_typed_model("exp(-t)", "exp(-20t)", (0, "pi/2")),
            lambda t: (np.exp(-t), np.exp(-20 * t)),
        ),
    ],
    ids=["genotypes", "power", "decay"],
)
def test_typed_curve_costs_match_reference_integrals(family, model, curve, n):
    n = select_trials(family, n)
    means = generate_means(family, n)
    expected = [compute_count_curve_cost(family, n, mean, curve, 0, np.pi / 2) for mean in means]
    actual = compute_model_costs(model, means, noise={"family": family}, n=n)
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)


def integrate_log_axis(family, n, mean, low, high):
    """Return ln ∫ likelihood·Jeffreys' density on one axis, in variance-stabilising coordinates."""
    if family == "poisson":
        return integrate_in_log_space(
            lambda r: -n * (xlogy(mean, mean) - xlogy(mean, r * r) - mean + r * r),
            low**0.5,
            high**0.5,
        )
    saturated = xlogy(mean, mean) + xlogy(1 - mean, 1 - mean)
    return integrate_in_log_space(
        lambda t: n * (xlogy(mean, compute_sin2(t)) + xlogy(1 - mean, compute_cos2(t)) - saturated),
        *np.arcsin(np.sqrt([low, high])),
    )


@pytest.mark.parametrize("n", TRIALS, ids=str)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("box", [(0, 1, 0, 1), (0, 0.3, 0.5, 1), (0.2, 0.7, 0.4, 0.40001)], ids=str)
def test_rectangle_costs_match_separable_integrals(box, family, n):
    means = np.vstack([generate_means(family, n), np.round(np.array([box[1:3], box[::3]]) * n) / n])

    def integrate_log_box(mean, n):
        return sum(
            integrate_log_axis(family, n[i], mean[i], *box[2 * i : 2 * i + 2]) for i in range(2)
        )

    expected = [integrate_log_box((0, 0), (0, 0)) - integrate_log_box(mean, n) for mean in means]
    assert_costs_close(
        compute_model_costs(make_rectangle(*box), means, noise={"family": family}, n=n), expected
    )


@pytest.mark.parametrize("n", [1, 60, 10**7])
def test_simplex_costs_match_the_dirichlet_integral(n):
    means = generate_means("trinomial", n)
    k = np.round(np.transpose(list_cell_values("trinomial", *means.T)) * n)
    log_beta = betaln(k[:, 0] + 0.5, k[:, 1] + k[:, 2] + 1) + betaln(k[:, 1] + 0.5, k[:, 2] + 0.5)
    expected = np.log(2 * np.pi) + xlogy(k, k / n).sum(axis=1) - log_beta
    assert_costs_close(compute_model_costs(SIMPLEX, means, noise=TRINOMIAL, n=n), expected)


@pytest.mark.parametrize("n", TRIALS, ids=str)
@pytest.mark.parametrize(
    ("family", "whole", "halves"),
    [
        ("binomial", SQUARE, ["M 0 0 L 1 1 H 0 Z", "M 0 0 L 1 1 V 0 Z"]),
        ("binomial", SQUARE, [f"M 0 0 C 0 0.55 0.45 1 1 1 {end} Z" for end in ("H 0", "V 0")]),
        ("poisson", SQUARE, [f"M 1 0 A 1 1 0 0 1 0 1 {end} Z" for end in ("H 1", "V 0")]),
        ("trinomial", SIMPLEX, [f"M 0 0 Q 0 1 1 0 {end} Z" for end in ("L 0 1", "")]),
    ],
    ids=["order", "roc", "arc", "genotypes"],
)
def test_evidence_is_the_area_weighted_mean_of_the_halves(family, whole, halves, n):
    n = select_trials(family, n)
    means = generate_means(family, n, 100)
    shapes = [whole, *(make_region(make_svg_path(d)) for d in halves)]
    results = [
        compare(make_single_model_scene(shape, noise={"family": family}, n=n), means)
        for shape in shapes
    ]
    total, *parts = (result.terms(1).volume - result.cost("exact", 1) for result in results)
    assert_costs_close(np.logaddexp(*parts), total)


parametrize_shapes = pytest.mark.parametrize(
    ("family", "shape"),
    [
        *((family, shape) for family, shape, _ in CURVES.values()),
        ("binomial", ORDERED),
        ("binomial", SQUARE),
        ("binomial", make_polygon((0, 0), (1, 0), (1, 1), (0.7, 0.2), (0, 0.9))),
        ("binomial", make_polyline((0, 0), (1, 0), (1, 0.3), (0.8, 0.9))),
        ("trinomial", SIMPLEX),
        ("binomial", make_region(make_arc([0.5, 0.5], 0.5, 0, 360))),
        ("poisson", ORDERED),
        ("trinomial", make_region(make_svg_path("M 0 0 Q 0 1 1 0 Z"))),
    ],
)


@pytest.mark.parametrize("n", [(9, 4), (300, 200), (10**5, 10**5)], ids=str)
@parametrize_shapes
def test_grid_equals_points(family, shape, n):
    assert_grid_equals_points(
        make_single_model_scene(shape, noise={"family": family}, n=select_trials(family, n))
    )


def assert_block_search_matches_pointwise(scene, size):
    grid = compare_grid(scene, size)
    is_valid = ~np.isnan(grid.terms(1).misfit)
    means = grid.means.points[is_valid]
    pointwise = compare(scene, means)
    assert (grid.fit(1)[is_valid] == pointwise.fit(1)).all()
    np.testing.assert_allclose(np.array(grid.terms(1))[:, is_valid], pointwise.terms(1), 1e-9, 1e-6)


@pytest.mark.parametrize("n", [(7, 30), (101, 97), (3, 10**7), (10**6, 10**5)], ids=str)
@parametrize_shapes
def test_block_search_matches_pointwise_best_fits(family, shape, n):
    scene = make_single_model_scene(shape, noise={"family": family}, n=select_trials(family, n))
    assert_block_search_matches_pointwise(scene, 130)


@pytest.mark.parametrize("seed", range(12))
def test_block_search_matches_pointwise_on_random_curves(seed):
    rng, family = np.random.default_rng(seed), ("binomial", "poisson", "trinomial")[seed % 3]
    points = rng.uniform(0.13, 0.42, (6, 2)) * (1 if family == "trinomial" else 2)
    shape = (make_spline if seed % 2 else make_polyline)(*points, closed=seed % 4 > 1)
    scene = make_single_model_scene(shape, noise={"family": family}, n=int(rng.integers(50, 5000)))
    assert_block_search_matches_pointwise(scene, 100)


@pytest.mark.parametrize(
    ("noise", "model", "cfia", "g_squared"),
    [
        (BINOMIAL, SQUARE, 4.108193, 0),
        (BINOMIAL, DIAGONAL, 2.416805, 1.788462),
        (BINOMIAL, ORDERED, 3.415046, 0),
        (BINOMIAL, make_typed_model("t^2", "t", (0, 1)), 2.439791, 0.432809),
        (TRINOMIAL, HARDY_WEINBERG, 2.874950, 4.282087),
        (TRINOMIAL, SIMPLEX, 4.605170, 0),
    ],
)
def test_rissanen_penalty_and_misfit_match_mptinr(noise, model, cfia, g_squared):
    n, mean = ((30, 50), (14 / 30, 31 / 50)) if noise is BINOMIAL else (100, (0.24, 0.39))
    scene = make_single_model_scene(model, noise=noise, n=n)
    result = compare(scene, mean)
    assert complexity(scene)["rissanen"].iloc[0] == pytest.approx(cfia, abs=1e-6)
    assert 2 * result.terms(1).misfit == pytest.approx(g_squared, abs=1e-6)
    assert result.cost("rissanen", 1) == pytest.approx(cfia + g_squared / 2, abs=2e-6)


def test_fia_matches_its_closed_form_at_an_end_on_the_edge():
    result = compare(
        make_single_model_scene(DIAGONAL, noise=BINOMIAL, n=(30, 50)), [(0, 0), (1, 1)]
    )
    assert_costs_close(result.cost("fia", 1), np.log(np.pi * 80) / 2)
    assert_costs_close(result.cost("fia", 1) - result.cost("rissanen", 1), np.log(2) / 2)
    assert list(result.fit(1)) == ["end", "end"]


@pytest.mark.parametrize("name", ["roc", "genotypes", "rates", "touching"])
def test_fia_tends_to_the_exact_cost_even_on_the_edge(name):
    family, shape, curve = CURVES[name]
    means = np.transpose(curve(np.array([0, 0.4, 1.1, np.pi / 2]))[:2]).round(7)
    result = compare(make_single_model_scene(shape, noise={"family": family}, n=10**7), means)
    np.testing.assert_allclose(result.cost("fia", 1), result.cost("exact", 1), atol=2e-3)


def test_model_that_cannot_produce_the_data_has_zero_posterior():
    models = [
        {"name": "Never", "shape": make_polyline((0, 0), (1, 0))},
        {"name": "Half", "shape": make_point(0, 0.5)},
    ]
    scene = load_scene({"version": 2, "models": models, "noise": BINOMIAL})
    result = compare(scene, [(0, 0.3), (0.2, 0.3)])
    for method in "exact", "fia", "rissanen", "nml", "bic":
        assert result.lpr(method)[0] == -np.inf and np.isnan(result.lpr(method)[1])
    np.testing.assert_equal(result.posteriors(), [[0, 1], [np.nan, np.nan]])
    assert (
        verdict_at(scene, (0, 0.3)).sentence
        == "Favours Half outright: Never cannot produce these data."
    )
    assert verdict_at(scene, (0.2, 0.3)).sentence == "Neither model can produce these data."


def test_grid_snaps_to_possible_data_and_is_nan_outside_the_plane():
    scene = make_single_model_scene(
        SIMPLEX, noise=TRINOMIAL, n=4, view={"x": [-0.5, 1], "y": [0, 1]}
    )
    grid = compare_grid(scene, 3, 3)
    assert grid.means.x[1:].tolist() == [0.25, 0.75]
    outside = [[True, False, False], [True, False, True], [True, True, True]]
    for name in "cost_exact_1", "volume_1", "dimensionality_1", "fit_1", "lpr_nml":
        assert np.isnan(grid.quantity(name)).tolist() == outside


@pytest.mark.parametrize(
    ("family", "shape"), [*(entry[:2] for entry in CURVES.values()), ("poisson", ORDERED)]
)
def test_probabilities_of_all_data_sets_sum_to_one(family, shape):
    scene = make_single_model_scene(shape, noise={"family": family}, n=12)
    means = scene.noise.geometry.enumerate_lattice_means(
        scene.noise.geometry.build_lattice(scene.trials, scene.shapes[0].bounds)
    )
    log_max_likelihood, result = (
        scene.noise.compute_saturated_log_likelihood(means, scene.trials),
        compare(scene, means),
    )
    for method in "exact", "nml":
        assert np.exp(log_max_likelihood - result.cost(method, 1)).sum() == pytest.approx(
            1, abs=1e-7
        )


@pytest.mark.parametrize("n", [1, 10, 300, 10**6])
def test_gaussian_nml_matches_closed_forms(n):
    a = np.sqrt(n / 2 / np.pi)
    perimeter = np.hypot([4.5, 2.5, 2], [0.5, 2.5, 3]).sum()
    expected = [
        (make_point(1, 2), 1),
        (make_polyline((0, 0), (3, 4)), 1 + 5 * a),
        (make_polyline((0, 0), (3, 4), (0, 0), (1.5, 2)), 1 + 5 * a),
        (REGIONS["disc"], 1 + a * np.pi * 1.5 + a * a * np.pi * 1.5**2),
        (REGIONS["triangle"], 1 + a * perimeter / 2 + a * a * 6.25),
    ]
    for shape, normaliser in expected:
        assert complexity(make_single_model_scene(shape, n=n))["nml"].iloc[0] == pytest.approx(
            np.log(normaliser), abs=1e-3
        )


def test_nml_is_nan_above_a_million_data_sets():
    assert np.isnan(
        complexity(make_single_model_scene(DIAGONAL, noise=BINOMIAL, n=1000))["nml"]
    ).all()


@pytest.mark.parametrize("family", ["binomial", "poisson", "trinomial"])
def test_the_scorecards_sum_agrees_with_its_sampling(family):
    models = [{"shape": make_polyline((0, 0), (0.5, 0.5))}, {"shape": SIMPLEX}]
    scene = load_scene({"version": 2, "models": models, "noise": {"family": family}, "n": 130})
    summed, sampled = (scorecard(scene, ["exact"], nodes).iloc[0] for nodes in (2**16, 4000))
    assert 0 < np.abs(summed - sampled).max() < 0.01


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"model": make_polyline((0, 0), (1.2, 1))},
            r"models.0.shape: .* leaves the plane at \(1.2, 1\)",
        ),
        ({"model": make_svg_path("M 0 0.5 Q 0.5 -0.6 1 0.5")}, "leaves the plane"),
        ({"model": SQUARE, "noise": TRINOMIAL}, "add up to at most 1"),
        ({"noise": {"family": "binomial", "rho": 0.5}}, "^noise.rho: unknown field"),
        ({"noise": {"family": "normal"}}, "one of gaussian, binomial"),
        ({"n": 10**7 + 1}, "^n: .*limit"),
        ({"n": [3, 0]}, "^n: "),
        ({"n": [3, 4], "noise": {"rho": 0.5}}, "^n: .*share one n"),
        ({"model": SIMPLEX, "n": [3, 4], "noise": TRINOMIAL}, "^n: should be one number"),
    ],
)
def test_invalid_count_scene_is_rejected(fields, message):
    with pytest.raises(InputError, match=message):
        make_single_model_scene(**{"model": DIAGONAL, "noise": BINOMIAL} | fields)


def test_mean_outside_the_plane_is_rejected():
    with pytest.raises(InputError, match=r"\(0.6, 0.5\) is outside the plane"):
        compare(make_single_model_scene(SIMPLEX, noise=TRINOMIAL), [(0.1, 0.2), (0.6, 0.5)])
