"""The evidence along a line, against closed forms."""

import numpy as np
import pytest
from scipy.stats import betabinom, binom, multinomial, multivariate_normal, ncx2, norm, poisson

from geometry import PRESETS, Scene, compare, load_scene
from geometry.explain.charts.evidence_line import compute_evidence_line

DIRECTIONS = ["models", "x", "y"]


def make_point_shape(x, y):
    return {"kind": "point", "at": [x, y]}


def make_polyline_shape(*points, closed=False):
    return {"kind": "polyline", "points": points, "closed": closed}


def build_drawn_scene(*shapes, prior_within="jeffreys", **fields):
    models = [{"shape": shape, "prior": prior_within} for shape in shapes]
    return Scene.parse({"version": 2, "models": models} | fields)


def evaluate_along_line(scene, mean, *args):
    """Return the evidence profile, its means, and each model's evidence at them."""
    profile = compute_evidence_line(scene, mean, *args)
    return profile, profile.line.compute_means(profile.positions), np.exp(profile.log_evidence)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_point_a_line_and_a_disc_have_their_densities(direction):
    _, means, evidence = evaluate_along_line(load_scene("razor"), (0.5, 0.3), direction)
    (x, y), error = means.T, norm(scale=10**-0.5)
    assert evidence[:, 0] == pytest.approx(error.pdf(x) * error.pdf(y))
    segment = (error.cdf(x + 1.2) - error.cdf(x - 1.2)) / 2.4
    assert evidence[:, 1] == pytest.approx(segment * error.pdf(y), abs=1e-6)
    disc = ncx2.cdf(40, 2, 10 * (x**2 + y**2)) / (4 * np.pi)
    assert evidence[:, 2] == pytest.approx(disc, abs=1e-6)


def test_density_accounts_for_correlated_noise():
    scene = build_drawn_scene(
        make_point_shape(0, 0), make_point_shape(1, 1), noise={"sigma": [2, 0.5], "rho": -0.6}, n=7
    )
    _, means, evidence = evaluate_along_line(scene, (0.4, 0.1))
    covariance = np.array([[4, -0.6], [-0.6, 0.25]]) / 7
    assert evidence[:, 1] == pytest.approx(multivariate_normal([1, 1], covariance).pdf(means))


def test_normal_prior_adds_its_variance_to_the_noise():
    scene = load_scene("nested")
    scene = scene.replace(models=[scene.models[0], scene.models[1].replace(prior="exp(-8*x^2)")])
    _, means, evidence = evaluate_along_line(scene, (0.21, 0))
    expected = norm.pdf(means[:, 0], scale=np.hypot(0.25, 0.1)) * norm.pdf(0, scale=0.1)
    assert evidence[:, 1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("family", "n", "chance"),
    [
        ("binomial", (20, 30), lambda j, k: binom.pmf(j, 20, 0.2) * binom.pmf(k, 30, 0.5)),
        ("poisson", (20, 30), lambda j, k: poisson.pmf(j, 4) * poisson.pmf(k, 15)),
        (
            "trinomial",
            20,
            lambda j, k: multinomial.pmf(np.transpose([j, k, 20 - j - k]), 20, [0.2, 0.5, 0.3]),
        ),
    ],
)
def test_count_evidence_is_the_probability_of_each_data_set(family, n, chance, direction):
    scene = build_drawn_scene(
        make_point_shape(0.2, 0.5),
        make_polyline_shape((0.1, 0.1), (0.4, 0.4)),
        noise={"family": family},
        n=n,
    )
    profile, means, evidence = evaluate_along_line(scene, (0.35, 0.3), direction)
    counts = means * scene.trials
    assert counts == pytest.approx(counts.round())
    assert np.diff(counts[:, profile.line.axis]) == pytest.approx(1)
    assert evidence[:, 0] == pytest.approx(chance(*counts.round().T))


@pytest.mark.parametrize(("prior", "shape"), [("jeffreys", 0.5), ("flat", 1)])
def test_any_two_rates_are_beta_binomial(prior, shape):
    square = {
        "kind": "region",
        "outline": make_polyline_shape((0, 0), (1, 0), (1, 1), (0, 1), closed=True),
    }
    scene = build_drawn_scene(
        make_point_shape(0.5, 0.5), square, prior_within=prior, noise={"family": "binomial"}
    )
    _, _, evidence = evaluate_along_line(scene, (0.3, 0.6), "x")
    counts = betabinom(10, shape, shape)
    assert evidence[:, 1] == pytest.approx(counts.pmf(range(11)) * counts.pmf(6), rel=1e-5)


def test_no_narrow_peak_is_missed_among_six_models():
    zigzag = make_polyline_shape(
        (0.3001, -1), (0.3021, 1), (0.3041, -1)
    )  # both crossings within one even step
    points = [make_point_shape(x, 0) for x in (-0.7123, -0.2345, 0.1234, 0.6789, 0.9012)]
    scene = build_drawn_scene(*points, zigzag, n=10**6, noise={"sigma": [0.1, 0.1]})
    profile, means, evidence = evaluate_along_line(scene, (0, 0), "x")
    masses = np.trapezoid(evidence, means[:, 0], axis=0)
    assert masses == pytest.approx([norm.pdf(0, scale=1e-4)] * 5 + [2 / 4], rel=0.03)
    assert not profile.is_underresolved
    assert [interval.model for interval in profile.winning_intervals] == [0, 1, 2, 5, 3, 4]


def test_a_narrow_peak_of_counts_is_found():
    scene = build_drawn_scene(
        make_point_shape(0.12345, 0.5),
        make_point_shape(0.9, 0.5),
        noise={"family": "binomial"},
        n=10**5,
    )
    _, _, evidence = evaluate_along_line(scene, (0.5, 0.5))
    peak = binom.pmf(12345, 10**5, 0.12345) * binom.pmf(50000, 10**5, 0.5)
    assert evidence[:, 0].max() == pytest.approx(peak)


def test_winner_changes_where_the_posterior_odds_are_even():
    scene = build_drawn_scene(make_point_shape(0, 0), make_point_shape(1, 0), prior=0.9)
    first, second = compute_evidence_line(scene, (0.2, 0)).winning_intervals
    assert (first.model, second.model) == (0, 1)
    assert first.end == second.start == pytest.approx(0.5 + np.log(9) / 10, abs=1e-3)


def test_no_model_wins_where_none_can_produce_the_data():
    scene = build_drawn_scene(
        make_point_shape(0, 0.2), make_point_shape(0, 0.7), noise={"family": "binomial"}
    )
    profile = compute_evidence_line(scene, (0.5, 0.5), "y")
    assert not profile.winning_intervals and profile.to_frame().winner.isna().all()


def test_expensive_scene_respects_the_point_limit_and_is_flagged():
    zigzag = make_polyline_shape(
        *((x, (-1) ** index) for index, x in enumerate(np.linspace(-1, 1, 150)))
    )
    profile = compute_evidence_line(
        build_drawn_scene(make_point_shape(0, 0), zigzag, n=10**6), (0.5, 0), "x", 90
    )
    assert len(profile.positions) <= 90 and profile.is_underresolved


def test_on_the_point_itself_the_line_follows_the_longer_model():
    scene = build_drawn_scene(make_point_shape(0, 0), make_polyline_shape((0, -2), (0, 2)))
    assert compute_evidence_line(scene, (0, 0)).line.axis == 1


@pytest.mark.parametrize(
    "name", [preset_name for preset_name in PRESETS if len(load_scene(preset_name).conditions) < 3]
)
def test_every_preset_shows_all_its_models_winning_and_agrees_with_the_verdict(name):
    scene = load_scene(name)
    mean = scene.probe_mean
    profile = compute_evidence_line(scene, mean)
    assert {interval.model for interval in profile.winning_intervals} == set(
        range(len(scene.models))
    )
    logs = profile.log_evidence[np.abs(profile.positions - mean[profile.line.axis]).argmin()]
    assert logs[0] - logs[1] == pytest.approx(compare(scene, mean).log_bayes_factor())
