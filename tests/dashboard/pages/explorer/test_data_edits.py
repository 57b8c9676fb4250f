"""Typed data, the probe in a scene with data, and changes of family."""

import pytest

from geometry import InputError, evaluate, load_scene, to_link
from geometry.results.results import Results
from tests.dashboard.explorer_client import (
    call_api,
    decode_content,
    decode_csv,
    edit_scene,
    get_text,
    open_table,
    parse_html,
    read_inputs,
    render_scene_lists,
    request_export,
    request_frame,
    request_part,
    type_data,
)
from tests.studies import LAYOUTS_DIRECTORY, encode_table

RATES, GENES, POINT = map(load_scene, ("rates", "hardy-weinberg", "point"))
MEANS = load_scene(LAYOUTS_DIRECTORY / "means.json")


def test_typed_counts_give_the_same_verdict_as_a_file():
    scene = type_data(RATES, "9 of 20", "21/28")
    assert evaluate(load_scene(to_link(scene))).frame["log_bayes_factor"][0] == pytest.approx(
        -1.45060431
    )
    assert scene.n == (20, 28) and scene.probe_mean == (9 / 20, 21 / 28)


def test_typed_means_with_their_sds_can_estimate_the_noise():
    scene = edit_scene(
        type_data(MEANS, "4.8, SD 0.6, n = 6", "5.89, SD 0.74, n = 11"), "reread", estimate=True
    )
    assert evaluate(scene).frame["log_bayes_factor"][0] == pytest.approx(1.52105807)
    assert type_data(scene, "4.8, SD 0.9, n = 6").family.sigma > scene.family.sigma


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_three_categories_are_kept_as_typed(order):
    scene = GENES
    for index in order:
        scene = edit_scene(scene, "type", name=f"data.{index}", text=("81/100", "18/100")[index])
    assert "81 of 100; Share of Aa: 18 of 100" in Results.from_scene(scene)[0].data_description
    for invalid_text, message in ("20/100", "add up to 101"), ("18/90", "same trials"):
        with pytest.raises(InputError, match=message):
            edit_scene(scene, "type", name="data.1", text=invalid_text)


def test_typed_data_are_read_back_under_the_scenes_labels():
    scene = type_data(POINT.replace(axes=("before", "after")), "4.8, n = 6", "1, n = 6")
    assert "before: mean 4.8" in get_text(request_part(scene, "verdict"), "#read")


def test_typed_trial_counts_are_independent_of_the_scenes_n():
    scene = type_data(RATES.replace(n=4), "14/30")
    assert read_inputs(render_scene_lists(scene))["data.0"] == "14 of 30"
    assert "no data for" in call_api("part", scene=scene, part="data")["error"]["message"]
    assert (
        read_inputs(render_scene_lists(type_data(scene, "14/30", "3/7").replace(n=9)))["data.0"]
        == "14 of 30"
    )


@pytest.mark.parametrize(("name", "rest"), [("data.0", ""), ("probe", ", 10")])
@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("14.5 of 30", "whole count"),
        ("31/30", "more than"),
        ("14/0", "n should"),
        ("many", "written as"),
    ],
)
def test_an_invalid_count_is_rejected(name, rest, written, reason):
    reply = request_frame(RATES, "type", name=name, text=written + rest)
    assert reason in reply["error"]["reason"] and reply["scene"] == RATES.to_dict()


def test_a_count_without_trials_is_valid_for_the_probe_but_not_for_data():
    assert edit_scene(RATES, "type", name="probe", text="14, 10").probe_mean[0] == 14 / 30
    with pytest.raises(InputError, match="add the trials"):
        type_data(RATES, "14")


def test_typed_data_get_the_checks_and_the_report_of_a_file(set_limits):
    set_limits(report_seconds=0)
    scene = type_data(RATES, "28 of 30", "5 of 50")
    assert get_text(request_part(scene, "warnings"), "#judged") == "2 warnings"
    tab_text, report = (
        get_text(request_part(scene, "data")),
        parse_html(decode_content(request_export(scene, "report.html"))),
    )
    for output in tab_text, report.text, report.select_one("#methods").text:
        assert "fit neither model" in output and "28 of 30" in output


def test_the_headline_says_whether_it_is_about_data_or_the_probe():
    assert get_text(request_part(RATES, "verdict"), ".subject").startswith("What if")
    scene = type_data(RATES, "9 of 20", "21 of 28")
    moved = edit_scene(scene, "probe", at=(0.5, 0.5))
    before, after = request_part(scene, "verdict"), request_part(moved, "verdict")
    assert get_text(before, ".subject").startswith("Your data: ")
    assert get_text(after, ".subject") == "What if the counts are Back to your data"
    assert read_inputs(after) == {"probe": "10, 14"} and edit_scene(moved, "show") == scene
    assert [get_text(document, "#headline .name") for document in (before, after)] == [
        "Ordered",
        "Equal",
    ]
    assert get_text(request_part(moved, "data")) == get_text(request_part(scene, "data"))

    results, what_if = (
        decode_csv(request_export(moved, f"{name}.csv")) for name in ("results", "what-if")
    )
    assert results["log_bayes_factor"][0] == pytest.approx(-1.45060431)
    assert what_if["about"][0] == "a what-if" and what_if["log_bayes_factor"][0] > 0
    assert get_text(request_part(moved, "numbers"), "#why-subject").startswith("About a what-if")


def test_a_link_without_its_rows_has_no_headline():
    scene = load_scene(to_link(open_table(RATES, encode_table(b"x,y\n1,9\n2,8", n=10), "separate")))
    verdict = request_part(scene, "verdict")
    assert "verdict" not in request_frame(scene)["html"] and not verdict.select("#headline")
    assert "left out" in get_text(verdict, "#sentence") and get_text(verdict, "#posterior-0") == "–"
    assert "left out" in call_api("part", scene=scene, part="data")["error"]["message"]


def test_choosing_a_group_gives_the_verdict_on_its_own_counts():
    table = encode_table(b"g,x,y,n\np,1,9,10\nq,3,4,7", group="g", n="n")
    document = request_part(
        edit_scene(open_table(RATES, table, "repeats"), "show", index=1), "verdict"
    )
    assert get_text(document, "#read").startswith("Your data, q: x: 3 of 7; y: 4 of 7")


# The page stores the links before and after each switch, and sends those since it left the family.


def switch_families(scene, *names):
    """Switch to each family in `names` in turn. Return the final scene and the notices."""
    links, notices = [], []
    for name in names:
        families = [load_scene(link).noise.name for link in links[::2]]
        trail = links[2 * families.index(name) :] if name in families else []
        reply = request_frame(scene, op="family", name=name, agreed=True, trail=trail)
        links += [to_link(scene, include_private=True), reply["fragment"]]
        scene = load_scene(reply["scene"])
        notices.append(reply["notice"])
    return scene, notices


NOISY = POINT.replace(
    noise={"sigma": [0.3, 2], "rho": -0.4}, n=7, view={"x": [-3, 9], "y": [-2, 2]}, probe=(0.2, 0.4)
)
INITIAL_SCENES = {
    "probe": RATES.replace(n=(30, 50), probe=(14 / 30, 31 / 50)),
    "typed counts": type_data(RATES, "14 of 30", "31 of 50"),
    "noise and view": NOISY,
    "typed means": type_data(NOISY, "0.25, n = 6", "0.5, n = 6"),
    "exposures": type_data(load_scene("tuning"), "12 in 3.6", "31 in 7.4"),
    "a table": open_table(GENES, encode_table(b"x,y\n18,36\n20,30", n=72), "repeats"),
}


@pytest.mark.parametrize("name", INITIAL_SCENES)
def test_going_back_to_a_family_restores_everything(name):
    start = INITIAL_SCENES[name]
    others = [
        family
        for family in ("gaussian", "binomial", "poisson", "trinomial")
        if family != start.noise.name
    ]
    for families in *([family] for family in others), others:
        scene, _ = switch_families(start, *families, start.noise.name)
        assert scene.replace(title="", note="") == start.replace(title="", note=""), families


def test_a_family_switch_lists_its_changes_in_the_notice():
    _, (switch_notice, return_notice) = switch_families(
        INITIAL_SCENES["typed counts"], "trinomial", "binomial"
    )
    for fragment in "models were moved", "N is 50", "data were put aside":
        assert fragment in switch_notice
    assert "N is 30 and 50" in return_notice and "data are back" in return_notice
    _, (switch_notice, return_notice) = switch_families(NOISY, "binomial", "gaussian")
    assert "view changed" in switch_notice and "probe moved" in switch_notice
    assert "σ is 0.3 and 2" in return_notice and "ρ is −0.4" in return_notice
