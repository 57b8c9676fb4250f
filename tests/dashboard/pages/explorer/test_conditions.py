"""The explorer on scenes with one condition or many."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from geometry import InputError, evaluate, load_scene, to_link
from geometry.formulas.source import PLANE_CONDITIONS
from tests.dashboard.explorer_client import (
    EXPORTS,
    PARTS,
    TABS,
    call_api,
    decode_content,
    decode_csv,
    edit_scene,
    get_text,
    open_table,
    parse_float,
    parse_html,
    parse_reply,
    read_inputs,
    render_scene_lists,
    request_export,
    request_frame,
    request_hover,
    request_part,
    type_data,
    type_inputs,
)
from tests.scenes import make_pair_scene, make_point
from tests.studies import encode_table

STUDIES = ["murdock", "psychometric", "sleep"]
MURDOCK, DRAWN = load_scene("murdock"), load_scene("nested")
DRAWN_COUNTS = make_pair_scene(
    make_point(0.5, 0.5), make_point(0.2, 0.2), version=2, noise={"family": "binomial"}
)


def evaluate_log_factor(scene):
    return evaluate(scene).frame["log_bayes_factor"][0]


def format_delays(level_count):
    return "delay = " + ", ".join(map(str, range(1, level_count + 1)))


def with_conditions(scene, conditions_text):
    return edit_scene(scene, "type", name="conditions", text=conditions_text, agreed=True)


@pytest.mark.parametrize("name", STUDIES)
def test_every_tab_renders_for_a_study(name):
    scene = load_scene(name)
    for tab in TABS:
        document = parse_reply(request_frame(scene, tab=tab))
        assert document.select("#plane .chart") and document.select(
            "#pane :is(.chart, [data-part])"
        )
        assert bool(document.select("#tab-fits")) == (name != "sleep")
    assert request_frame(None, "open", text=name)["shown"]["tab"] == (
        "maps" if name == "sleep" else "fits"
    )
    tooltip = request_hover(scene, scene.project_to_plane(scene.probe_mean).tolist())
    assert scene.plane_labels[0] in tooltip and tooltip["Exact LPR"].endswith("nats")


@pytest.mark.parametrize("name", STUDIES)
def test_every_part_and_export_of_a_study_matches_evaluate(name, set_limits):
    set_limits(
        robustness_seconds=1.5,
        scorecard_seconds=np.inf,
        scorecard_nodes=16,
        report_seconds=0.1,
        figure_pixels=16,
        table_pixels=16,
    )
    scene = load_scene(name)
    log_factor, parts = (
        evaluate_log_factor(scene),
        {part_name: request_part(scene, part_name) for part_name in PARTS},
    )
    for part_name, document in parts.items():
        assert part_name == "warnings" or get_text(document), part_name
        assert not {"nan", "nan%", "inf"} & {*get_text(document).split()}, part_name
    odds = parse_float(get_text(parts["verdict"], "#headline strong").removesuffix(" to 1"))
    assert odds == pytest.approx(np.exp(abs(log_factor)), rel=0.05)
    assert get_text(parts["verdict"], "#headline .name") == scene.names[int(log_factor < 0)]

    files = {filename: request_export(scene, filename) for filename in EXPORTS}
    for filename in EXPORTS:
        assert not filename.endswith("csv") or len(decode_csv(files[filename])), filename
    assert decode_csv(files["results.csv"])["log_bayes_factor"][0] == pytest.approx(log_factor)
    assert decode_content(files["maps.npz"]).startswith(b"PK") and b"<svg" in decode_content(
        files["figure.svg"]
    )
    report = parse_html(decode_content(files["report.html"]))
    assert float(report.select_one(".numbers data")["value"]) == pytest.approx(log_factor)
    exec(files["texts"]["python"].split("grid =")[0], namespace := {})
    assert namespace["frame"]["log_bayes_factor"][0] == pytest.approx(log_factor)


def test_the_sleep_data_give_the_default_t_test():
    assert get_text(request_part(load_scene("sleep"), "verdict"), "#headline strong") == "17 to 1"


@pytest.mark.parametrize("count", [1, 3, 6, 32])
def test_replacing_drawn_models_with_laws_requires_confirmation(count):
    offer = request_frame(DRAWN, "type", name="conditions", text=format_delays(count))
    assert (offer["error"]["field"], offer["scene"]) == ("offer", DRAWN.to_dict())
    assert all(
        fragment in offer["error"]["reason"] for fragment in (*DRAWN.names, "two conditions")
    )

    reply = request_frame(DRAWN, "type", name="conditions", text=format_delays(count), agreed=True)
    scene, inputs = load_scene(reply["fragment"]), read_inputs(parse_reply(reply))
    assert (scene.names, inputs["conditions"]) == (("Model 1", "Model 2"), format_delays(count))
    assert not any(value.endswith(".0") for value in inputs.values())
    assert "law" in inputs and sum(name.startswith("data.") for name in inputs) == count
    assert reply["notice"].count("drawing was replaced by a formula") == 2
    assert get_text(request_part(scene, "verdict"), "#headline").startswith("Bayes factor")


@pytest.mark.parametrize("agreed", [False, True])
@pytest.mark.parametrize(
    ("written", "count"), [(format_delays(33), 33), ("", 0)], ids=["33", "none"]
)
def test_too_many_conditions_or_none_are_rejected(written, count, agreed):
    reply = request_frame(DRAWN, "type", name="conditions", text=written, agreed=agreed)
    assert f"limit of 32 conditions, and this has {count}" in reply["error"]["reason"]
    assert reply["scene"] == DRAWN.to_dict()


def test_laws_accept_new_levels_and_typed_data_are_matched_by_level():
    scene = with_conditions(MURDOCK, "delay = 6, 1, 30")
    assert (scene.models, scene.conditions.levels) == (MURDOCK.models, (6, 1, 30))
    assert [read_inputs(render_scene_lists(scene))[f"data.{index}"] for index in range(3)] == [
        "40 of 100",
        "94 of 100",
        "",
    ]
    longer = with_conditions(MURDOCK, "delay = 1, 3, 6, 9, 12, 18, 30")
    restored = with_conditions(longer, "delay = 1, 3, 6, 9, 12, 18")
    assert evaluate_log_factor(restored) == pytest.approx(evaluate_log_factor(MURDOCK))
    assert (
        "put aside"
        in request_frame(MURDOCK, "type", name="conditions", text="delay = 2, 4, 5")["notice"]
    )
    assert (
        "delay 9"
        in request_frame(MURDOCK, "type", name="conditions", text="delay = 1, 3, 6")["notice"]
    )


def test_permuting_a_tables_condition_labels_is_rejected():
    scene = open_table(DRAWN, encode_table("placebo,drug\n0.1,0.5\n0.2,0.7"), "repeats")
    with pytest.raises(InputError, match="in another order"):
        with_conditions(scene, "Drug, placebo")
    assert with_conditions(scene, "placebo, treated").plane_labels == ("placebo", "treated")


def test_new_levels_keep_typed_data_by_index_and_remove_table_data():
    scene = with_conditions(MURDOCK, format_delays(6))
    assert read_inputs(render_scene_lists(scene))["data.5"] == "16 of 100"
    assert "delay 6: 16 of 100" in get_text(request_part(scene, "verdict"), "#read")
    table = encode_table(b"delay,k\n1,9\n3,7\n6,4", condition="delay", value="k", n=10)
    table_scene = open_table(with_conditions(MURDOCK, "delay = 1, 3, 6"), table, "repeats")
    assert with_conditions(table_scene, "lag = 1, 3, 6").data == table_scene.data
    reply = request_frame(table_scene, "type", name="conditions", text=format_delays(3))
    assert "data" not in reply["scene"] and "put aside" in reply["notice"]


def test_restoring_conditions_x_and_y_enables_drawing():
    laws = with_conditions(DRAWN, "delay = 1, 3, 6")
    with pytest.raises(InputError, match="exactly two conditions, and this scene has 3"):
        edit_scene(laws, "clicks", model=0, tool="point", points=[(0, 0)])
    assert request_frame(laws, "type", name="conditions", text="x, y")["error"]["field"] == "offer"
    document = parse_reply(
        reply := request_frame(laws, "type", name="conditions", text="x, y", agreed=True)
    )
    plane = load_scene(reply["fragment"])
    assert (plane.conditions, read_inputs(document)["conditions"]) == (PLANE_CONDITIONS, "x, y")
    assert edit_scene(plane, "clicks", model=0, tool="point", points=[(0, 0)]).models[0].shape


def test_two_labels_only_name_the_axes_of_drawn_models():
    named = type_inputs(DRAWN, {"conditions": "before, after"})
    assert (named.models, named.plane_labels) == (DRAWN.models, ("before", "after"))
    assert "#v4." in to_link(named)


@pytest.mark.parametrize(
    ("edit", "model"),
    [
        ({"model": 0, "name": "high.a", "text": "1.5"}, ""),
        ({"name": "conditions", "text": "delay = 0.5, 3, 6"}, "Power"),
    ],
)
def test_the_error_for_a_probability_above_1_names_parameters_and_level(edit, model):
    reply = request_frame(MURDOCK, "type", **edit)
    for fragment in "a = ", "b = ", "delay", model:
        assert fragment in reply["error"]["reason"]
    assert reply["scene"] == MURDOCK.to_dict()


def test_dragging_a_data_point_moves_that_condition_and_the_verdict():
    assert len(parse_reply(request_frame(MURDOCK, tab="fits")).select("#fits .handle")) == 6
    moved = edit_scene(MURDOCK, "probe", condition=4, at=(99, 0.052))
    assert (moved.probe, moved.data) == ((0.94, 0.77, 0.4, 0.26, 0.05, 0.16), MURDOCK.data)
    assert edit_scene(moved, "probe", condition=0, by=(0, 0.001)).probe[0] == 0.95
    assert edit_scene(moved, "probe", condition=0, at=(0, 7)).probe[0] == 1
    equivalent = type_data(MURDOCK, *(f"{round(100 * mean)} of 100" for mean in moved.probe))
    actual = decode_csv(request_export(moved, "what-if.csv"))["log_bayes_factor"][0]
    assert actual == pytest.approx(evaluate_log_factor(equivalent)) != evaluate_log_factor(MURDOCK)

    edit = {"op": "probe", "condition": 4, "at": (99, 0.052)}
    drag = {"edit": edit, "live": True, "held_range": (0, 2), "shown": {"tab": "fits"}}
    handles = parse_reply(call_api("frame", scene=MURDOCK, has_maps=True, **drag)).select(
        "#fits .handle"
    )
    assert handles[4]["style"].endswith("top:97.50%")


def make_free_rate_scene(condition_count, n):
    """Return a binomial scene that compares a free probability with 0.5 in every condition."""
    free = {"law": "p", "parameters": [{"name": "p", "range": [0, 1]}]}
    models = [{"source": free, "prior": "flat"}, {"source": {"law": "0.5"}}]
    conditions = {"name": "k", "values": [*range(condition_count)]}
    scene = {"version": 3, "models": models, "conditions": conditions}
    return load_scene(scene | {"noise": {"family": "binomial"}, "n": n})


def compute_expected_log_factor(successes, n):
    """Return the closed-form log Bayes factor of a uniform probability against 0.5."""
    return special.betaln(successes + 1, n - successes + 1) + n * np.log(2)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_data_typed_for_each_condition_give_the_closed_form(count):
    counts, sizes = [3, 9, 14, 0, 7][:count], [10, 12, 20, 4, 7][:count]
    texts = [f"{successes} of {n}" for successes, n in zip(counts, sizes, strict=True)]
    scene = type_data(make_free_rate_scene(count, 10), *texts)
    assert [
        read_inputs(render_scene_lists(scene))[f"data.{index}"] for index in range(count)
    ] == texts
    actual = decode_csv(request_export(scene, "results.csv"))["log_bayes_factor"][0]
    assert actual == pytest.approx(compute_expected_log_factor(sum(counts), sum(sizes)), abs=1e-6)


def test_typed_data_with_a_missing_condition_are_evaluated_on_the_others():
    scene = type_data(make_free_rate_scene(3, 10), "3 of 10", "", "9 of 12")
    assert evaluate_log_factor(scene) == pytest.approx(
        compute_expected_log_factor(12, 22), abs=1e-6
    )
    assert len(parse_reply(request_frame(scene, tab="fits")).select("#fits .handle")) == 2


def test_typed_models_accept_a_billion_trials_and_drawn_models_report_their_limit():
    scene = type_inputs(make_free_rate_scene(1, 10), {"n": "1e9"})
    scene = type_data(scene, "500,060,000 of 1,000,000,000")
    document = parse_reply(request_frame(scene))
    assert read_inputs(document)["n"] == "1000000000"
    low, high = map(float, document.select_one("#plane .plot")["data-x"].split())
    assert low < 0.50006 < high < low + 0.001
    actual = decode_csv(request_export(scene, "results.csv"))["log_bayes_factor"][0]
    assert actual == pytest.approx(compute_expected_log_factor(500_060_000, 10**9), abs=1e-4)

    assert "headline" in str(
        request_part(type_inputs(MURDOCK, {"n": "1e9"}).replace(data=None), "verdict")
    )
    assert "1,000,000,000" in request_frame(scene, "type", name="n", text="2e9")["error"]["reason"]
    reason = request_frame(DRAWN_COUNTS, "type", name="n", text="1e9")["error"]["reason"]
    assert "10,000,000" in reason


GAINS = [0.5, 0.9, 0.2, 0.7, 0.4, 0.8, 0.1, 0.6]


@pytest.mark.parametrize("start", [load_scene("sleep"), load_scene("sleep").replace(data=None)])
def test_another_table_under_the_t_test_has_its_noise_estimated(start):
    scene = open_table(start, encode_table("gain\n" + "\n".join(map(str, GAINS))), "repeats")
    t, n = stats.ttest_1samp(GAINS, 0).statistic, len(GAINS)
    effect = integrate.quad(
        lambda d: stats.nct.pdf(t, n - 1, d * n**0.5) * stats.cauchy.pdf(d, 0, 0.5**0.5), -3, 12
    )[0]
    assert evaluate_log_factor(scene) == pytest.approx(
        np.log(effect / stats.t.pdf(t, n - 1)), abs=1e-5
    )


def test_another_table_does_not_keep_a_presets_credit_or_label():
    scene = open_table(load_scene("sleep"), encode_table("gain\n1\n2\n4"), "repeats")
    assert (scene.title, scene.note, scene.condition_labels) == ("", "", ("gain",))


def test_a_table_too_small_to_estimate_the_noise_requires_sigma():
    table = encode_table("gain\n1")
    scene = open_table(load_scene("sleep"), table, "repeats")
    assert "State σ" in get_text(request_part(scene, "verdict", table), "#sentence")


def test_a_link_omits_units_but_keeps_the_slice_at_their_mean():
    counts = {"ann": (40, 20, 10), "bo": (30, 24, 2)}
    lines = [
        f"{unit},{delay},{count},50"
        for unit, unit_counts in counts.items()
        for delay, count in zip((1, 5, 9), unit_counts, strict=True)
    ]
    roles = {"unit": "who", "condition": "delay", "value": "k", "n": "of"}
    table = encode_table("\n".join(["who,delay,k,of", *lines]), **roles)
    scene = load_scene(to_link(open_table(MURDOCK, table, "separate")))
    assert scene.probe_mean == pytest.approx((0.7, 0.44, 0.12)) and scene.n == 50
    assert "ann" not in scene.to_json()
    document = parse_reply(request_frame(scene, tab="fits"))
    assert document.select("#part-fits") and not document.select("#fits")
    assert "each unit’s data" in get_text(request_part(scene, "fits", table), "figcaption")
    pooled = edit_scene(scene, "reread", table=table, rows="repeats")
    assert pooled.n == 100
    assert edit_scene(pooled, "reread", table=table, rows="separate").redact_private_data() == scene


def test_an_overridden_prior_has_a_notice_and_the_sentence_mentions_priors():
    scene = edit_scene(load_scene("razor"), "type", name="chance", model=0, text="70")
    reply = request_frame(scene, "type", name="chance", model=1, text="50", typed_chances=[0, 1])
    assert reply["notice"].startswith("Point’s prior gave way")
    assert get_text(parse_reply(reply), "#sentence").startswith("With the priors:")


def test_a_typed_distribution_is_not_truncated_to_the_range_that_it_replaces():
    reply = request_frame(MURDOCK, "type", name="prior.b", model=0, text="uniform(0, 20)")
    assert load_scene(reply["fragment"]).models[0].parameters[1].range is None
    assert reply["notice"] == "b’s distribution replaces its range of 0 to 2."
    restored = edit_scene(load_scene(reply["fragment"]), "type", name="prior.b", model=0, text="")
    assert restored.models == MURDOCK.models
    truncated = edit_scene(MURDOCK, "type", name="prior.a", model=0, text="normal(0.5, 1)")
    assert truncated.models[0].parameters[0].range == ("0", "1")
    assert "cut from" in get_text(parse_reply(request_frame(truncated)), ".named .range")


def test_a_law_that_does_not_use_its_condition_shows_a_hint():
    assert not parse_reply(request_frame(MURDOCK)).select("#level-unused")
    reply = request_frame(MURDOCK, "type", name="law", model=0, text="a*exp(-b*Delay)")
    assert "does not use delay" in get_text(parse_reply(reply), "#level-unused")


def test_conditions_with_only_labels_take_a_formula_each():
    scene = with_conditions(DRAWN, "low, medium, high")
    scene = edit_scene(scene, "type", name="law.2", model=1, text="a + 1")
    assert (scene.names, scene.note) == (("Model 1", "Model 2"), "")
    assert scene.models[1].source.law == ("a", "a", "a + 1")
