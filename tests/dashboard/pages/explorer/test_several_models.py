"""Scenes of up to six models: posterior invariants, tables and files."""

import re

import numpy as np
import pytest
from scipy.special import softmax

from dashboard.pages.experiment.study import Study
from geometry import METHODS, compare, evaluate, experiment, load_scene, to_link
from geometry.comparison.quantities import get_quantities
from geometry.editing.model_list import add_model
from geometry.experiment.trial_files import read_trials
from tests.dashboard.explorer_client import (
    call_api,
    get_text,
    parse_float,
    parse_floats,
    parse_reply,
    parse_rows,
    request_part,
)

SQUARE = {"kind": "polyline", "points": [[-1, -1], [1, -1], [1, 1], [-1, 1]], "closed": True}
SHAPES = [
    {"kind": "point", "at": [0, 0]},
    {"kind": "region", "outline": SQUARE},
    {"kind": "polyline", "points": [[-1, 0], [1, 0]]},
    {"kind": "arc", "center": [0, 0], "radius": 1.5, "start": 0, "sweep": 120},
    {"kind": "point", "at": [-1, -1.5]},
    {"kind": "polyline", "points": [[1.5, -2], [1.5, 0]]},
]
MODELS = [{"name": name, "shape": shape} for name, shape in zip("ABCDEF", SHAPES, strict=True)]
PRIOR = np.array([0.1, 0.2, 0.3, 0.15, 0.05, 0.2])
KNOWN_NOISE = {"noise": {"sigma": 1}}
SIX_MODELS = load_scene(
    {"version": 2, "models": MODELS, "prior": PRIOR.tolist(), "pair": [3, 1]} | KNOWN_NOISE
)
TWO_MODELS = load_scene(
    {"version": 1, "models": [MODELS[2], MODELS[0]], "prior": 0.3 / (0.3 + 0.1)} | KNOWN_NOISE
)
MEANS = np.random.default_rng(0).normal(size=(20, 2))


@pytest.mark.parametrize("method", ["exact", "fia", "bic"])
def test_posteriors_sum_to_1_permute_with_models_and_split_between_copies(method):
    posteriors = compare(SIX_MODELS, MEANS).posteriors(method)
    np.testing.assert_allclose(posteriors.sum(axis=-1), 1)
    order = [4, 2, 5, 0, 3, 1]
    shuffled = SIX_MODELS.replace(models=[MODELS[i] for i in order], prior=PRIOR[order])
    np.testing.assert_allclose(compare(shuffled, MEANS).posteriors(method), posteriors[:, order])
    five = compare(SIX_MODELS.replace(models=MODELS[:5], prior=[0.2] * 5), MEANS)
    six = compare(
        SIX_MODELS.replace(models=[*MODELS[:5], MODELS[4]], prior=[0.2] * 4 + [0.1] * 2), MEANS
    )
    expected = five.posteriors(method)[:, [0, 1, 2, 3, 4, 4]] * [1, 1, 1, 1, 0.5, 0.5]
    np.testing.assert_allclose(six.posteriors(method), expected)


def test_evaluate_gives_each_posterior_and_checks_the_fit_of_all():
    frame = evaluate(SIX_MODELS, MEANS, rows="separate", n=10).frame
    expected = softmax(np.log(PRIOR) - compare(SIX_MODELS, MEANS).costs().sum(axis=0))
    np.testing.assert_allclose(frame.filter(like="posterior_").iloc[0], expected)
    assert evaluate(TWO_MODELS, MEANS, rows="means").frame.filter(like="posterior_").empty
    assert not evaluate(
        SIX_MODELS, [[1.5, -2]], rows="means"
    ).warnings  # far from the pair, but on F
    assert "none of the 6 models" in evaluate(SIX_MODELS, [[9, 9]], rows="means").warnings[0]


def test_the_experiment_uses_only_the_compared_pair(tmp_path):
    actual, expected = (experiment.simulate([scene], 2, 30) for scene in (SIX_MODELS, TWO_MODELS))
    assert actual.frame.drop(columns="scene").equals(expected.frame.drop(columns="scene"))
    designs = (
        experiment.check_design([scene], nodes=64)["standard_error"]
        for scene in (SIX_MODELS, TWO_MODELS)
    )
    np.testing.assert_allclose(*designs)
    study = Study.parse({"trials": 5, "feedback": True, "scenes": [SIX_MODELS]})
    assert Study.from_fragment(study.fragment).scenes[0].names == ("C", "A")
    (tmp_path / "six.json").write_text(SIX_MODELS.to_json())
    actual.frame.assign(scene="six.json").to_csv(tmp_path / "trials.csv", index=False)
    np.testing.assert_allclose(read_trials(tmp_path / "trials.csv").predictors, actual.predictors)


def test_an_observer_with_zero_weights_picks_by_the_pairs_prior():
    zero_weights = dict.fromkeys(["misfit", "dimensionality", "volume", "curvature", "boundary"], 0)
    reply = call_api("observer", scene=to_link(SIX_MODELS, ""), observer=zero_weights)
    percentages = re.findall(r"[\d.]+%", str(reply["children"]["observer-scores"]))
    assert percentages[0] == "75.0%"  # it always picks the model with the higher prior
    assert "one of the pair 75.0% of" in get_text(
        request_part(SIX_MODELS.replace(observer=zero_weights), "observer")
    )


def test_the_map_menu_lists_quantities_for_every_model():
    def read_menu(more):
        document = parse_reply(call_api("frame", scene=SIX_MODELS, size=16, shown={"more": more}))
        return {
            option["value"]: option.text for option in document.select("[name='panel.0'] option")
        }

    full_menu = read_menu(more=True)
    assert full_menu.keys() == set(get_quantities(6)) and len(read_menu(more=False)) == 13
    assert (full_menu["volume_6"], full_menu["posterior"]) == ("Volume of F", "Probability of C")


def test_the_recovery_table_is_complete_and_equal_rows_are_merged():
    points = [
        {"name": name, "shape": {"kind": "point", "at": [x, 0]}} for x, name in enumerate("ABC")
    ]
    scene = {"version": 2, "models": points, "n": 4}
    overall, recovery = map(parse_rows, request_part(scene, "scorecard", more=True).select("table"))
    assert list(overall) == ["Method", ", ".join(method.label for method in METHODS.values())]
    expected = [[84.1, 15.7, 0.1], [15.9, 68.3, 15.9], [0.1, 15.7, 84.1]]  # borders 1 and 3 σ away
    np.testing.assert_allclose(
        [parse_floats(recovery[name]) for name in ("1 A", "2 B", "3 C")], expected, atol=0.15
    )


def test_posteriors_cover_all_models_and_the_headline_is_the_pairs_bayes_factor():
    scene = SIX_MODELS.replace(probe=(0.8, 0))
    document, costs = request_part(scene, "verdict"), compare(scene, scene.probe).costs()
    percentages = [
        parse_float(get_text(document, f"#posterior-{index}").lstrip("<> ")) for index in range(6)
    ]
    assert percentages == pytest.approx(100 * softmax(np.log(PRIOR) - costs), abs=0.5)
    odds = re.fullmatch(r"Bayes factor (\S+) to 1 for C over A", get_text(document, "#headline"))[1]
    assert parse_float(odds) == pytest.approx(np.exp(costs[0] - costs[2]), rel=0.05)
    assert "favours C, and a negative one A" in get_text(request_part(scene, "numbers"))


def test_added_models_do_not_overlap_existing_models():
    scene = add_model(add_model(add_model(load_scene("razor"))))
    traces = [shape.trace_points(50) for shape in scene.shapes]
    for index in 3, 4, 5:
        others = np.concatenate(traces[:index])
        assert np.linalg.norm(traces[index][:, None] - others, axis=-1).min() > 0.4
