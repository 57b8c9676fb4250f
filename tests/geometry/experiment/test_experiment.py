"""Trial simulation, design checks, single-subject fits and trial files."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit

from dashboard.cli import experiment as commands
from geometry import InputError, load_scene
from geometry.base.limits import MAX_ROWS
from geometry.experiment import (
    PARAMETERS,
    Trials,
    check_design,
    fit_subject,
    make_trials,
    read_trials,
    simulate,
    write_trials,
)
from geometry.experiment.logistic import compute_signed_predictors
from geometry.experiment.trial_files import MAX_BYTES, serialise_trials
from geometry.scene.presets import PAPER_TASKS
from tests.scenes import CURVES, make_pair_scene, make_point, make_polyline

TASKS = [load_scene(name) for name in PAPER_TASKS]
TRUE_COEFFICIENTS = {
    "bias": 0.3,
    "misfit": 1.0,
    "dimensionality": 1.5,
    "volume": 0.5,
    "curvature": 0.8,
    "boundary": 1.2,
}


def test_trials_follow_the_prior_and_jeffreys_prior():
    bent_line = make_polyline(
        (0, 0), (1, 0), (1, 30)
    )  # in units of the noise, the second leg is three times the first
    scene = make_pair_scene(
        bent_line, make_point(-3, 0), prior=0.8, noise={"sigma": [1, 10]}, n=10**4
    )
    frame = make_trials([scene], 20_000, seed=1).frame
    assert (frame["truth"] == 1).mean() == pytest.approx(0.8, abs=0.01)
    assert frame["flipped"].mean() == pytest.approx(0.5, abs=0.01)
    assert (frame.query("truth == 1")["x"] < 0.5).mean() == pytest.approx(1 / 8, abs=0.01)
    assert frame.query("truth == 2")["y"].std() == pytest.approx(0.1, rel=0.05)


def test_trials_are_seeded_and_their_means_are_those_of_their_dots():
    frame = make_trials(TASKS, 40, seed=5, dots=True).frame
    assert frame["scene"].value_counts().to_dict() == dict.fromkeys(PAPER_TASKS, 10)
    np.testing.assert_allclose(np.stack(frame["dots"]).mean(axis=1), frame[["x", "y"]])
    assert make_trials(TASKS, 40, 5, dots=True).frame["x"].equals(frame["x"])
    assert not make_trials(TASKS, 40, 6, dots=True).frame["x"].equals(frame["x"])


def test_decisive_ideal_observer_matches_the_scorecard_accuracy():
    frame = simulate([load_scene("rounded")], 1, 40_000, spread=0, decisive=True).frame
    assert (frame["choice"] == frame["truth"]).mean() == pytest.approx(0.857, abs=0.006)


def test_the_bias_changes_sign_on_mirrored_trials():
    frame = simulate(TASKS, 1, 200, {"bias": 50.0}, spread=0).frame
    assert (frame["choice"] == frame["flipped"] + 1).all()


@pytest.mark.parametrize(
    ("scenes", "missing"),
    [
        (TASKS, set()),
        (TASKS[:1], {"dimensionality", "curvature"}),
        ([load_scene("rounded-smooth")], {"dimensionality", "volume"}),
        ([load_scene("nested")], {"dimensionality", "volume", "curvature", "boundary"}),
    ],
)
def test_design_check_finds_unidentified_terms(scenes, missing):
    design = check_design(scenes)
    assert set(design.index[~design["identified"]]) == missing
    assert design["standard_error"].isna().equals(~design["identified"])


def test_the_design_check_names_what_is_confounded():
    assert (
        check_design([load_scene("nested")]).loc["volume", "reason"]
        == "cannot be told from dimensionality"
    )


def test_single_subject_intervals_have_nominal_coverage():
    frame = simulate(TASKS, 40, 300, TRUE_COEFFICIENTS, spread=0, seed=2)
    fits = pd.concat(
        fit_subject(Trials(rows, frame.scenes)) for _, rows in frame.frame.groupby("subject")
    )
    fits = fits[fits["identified"]]
    true_values = fits.index.map(TRUE_COEFFICIENTS)
    assert 0.9 <= ((fits["low"] <= true_values) & (true_values <= fits["high"])).mean() <= 0.99


def test_single_subject_fit_without_errors_matches_grid_integration():
    trials = simulate(
        [make_pair_scene(make_point(0, 0), make_point(0, 1))], 1, 40, spread=0, decisive=True
    )
    bias, misfit = np.meshgrid(np.linspace(-12, 12, 300), np.linspace(-2, 15, 600))
    logs = log_expit(np.stack([bias, misfit], -1) @ compute_signed_predictors(trials)[:, :2].T).sum(
        axis=-1
    )
    marginal = np.exp(logs - (bias**2 + misfit**2) / 18).sum(axis=1)
    expected = np.interp([0.025, 0.975], np.cumsum(marginal) / marginal.sum(), misfit[:, 0])
    summary = fit_subject(trials)
    assert list(summary.loc["misfit", ["low", "high"]]) == pytest.approx(expected, rel=0.1)
    assert summary.loc[list(PARAMETERS[2:]), "mean"].isna().all()


@pytest.fixture
def written(tmp_path):
    trials = simulate([TASKS[0], make_pair_scene(CURVES["arc"])], 2, 6)
    write_trials(trials, tmp_path / "trials.csv")
    return trials, tmp_path / "trials.csv"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "Pilot 3\n\n" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: (
            text.replace(",", "\t")
            .replace(".", ",")
            .replace(",json", ".json")
            .replace("v4,", "v4.")
        ),
        lambda text: text.replace("subject,scene,flipped,x,y", "Subject,SCENE,Flipped,X,Y").replace(
            "horizontal", "Horizontal"
        ),
        lambda text: (
            text.replace("horizontal,1,", "horizontal,TRUE,") + "s,horizontal,0,1,1,1,,1,\n"
        ),
    ],
)
def test_trials_round_trip_through_csv_variants(written, change):
    trials, path = written
    path.write_text(change(path.read_text()), newline="")
    loaded = read_trials(path)
    pd.testing.assert_frame_equal(loaded.frame, trials.frame, check_dtype=False)
    np.testing.assert_array_equal(loaded.predictors, trials.predictors)


def test_trial_file_embeds_its_scenes(tmp_path):
    typed_model = {"source": {"x": "t", "y": "k t^2", "t": [0, 1], "constants": {"k": 2}}}
    scenes = [
        TASKS[0],
        make_pair_scene(CURVES["arc"]),
        TASKS[1].replace(models=[typed_model, TASKS[1].models[1]]),
    ]
    trials = simulate(scenes, 20, 60)
    (path := tmp_path / "alone.csv").write_bytes(serialise_trials(trials))
    loaded = read_trials(path)
    pd.testing.assert_frame_equal(loaded.frame, trials.frame, check_dtype=False)
    np.testing.assert_array_equal(loaded.predictors, trials.predictors)
    assert not loaded.notes

    path.write_text(path.read_text().replace("v4.eN", "v4.AA"))
    with pytest.raises(InputError, match="column 'scene_link': this link is damaged"):
        read_trials(path)


def test_trial_file_references_a_scene_by_relative_path(tmp_path):
    trials = simulate([scene := make_pair_scene(CURVES["arc"])], 1, 6)
    trials.frame.assign(scene="mine.json").to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "mine.json").write_text(scene.to_json())
    np.testing.assert_array_equal(
        read_trials(tmp_path / "trials.csv").predictors, trials.predictors
    )


def test_repeated_file_is_deduplicated(written):
    loaded = read_trials(written[1], written[1])
    assert len(loaded.frame) == 12
    assert "earlier file" in loaded.notes[0]


def simulate_session(seed, timed):
    """Return one subject's answers to a seeded study."""
    frame, rng = simulate(TASKS[:1], 1, 300).frame, np.random.default_rng(seed)
    frame["choice"] = np.where(rng.random(300) < 0.2, 3 - frame["truth"], frame["truth"])
    timing_columns = {"trial": frame.index + 1, "response_time_ms": rng.integers(400, 420, 300)}
    return frame.assign(**timing_columns) if timed else frame


@pytest.mark.parametrize("timed", [False, True])
def test_only_exact_duplicate_trials_are_dropped(tmp_path, timed):
    def count_loaded_trials(*frames):
        for index, frame in enumerate(frames):
            frame.to_csv(tmp_path / f"{index}.csv", index=False)
        return len(read_trials(*(tmp_path / f"{i}.csv" for i in range(len(frames)))).frame)

    first, second = simulate_session(1, timed), simulate_session(2, timed)
    assert (
        count_loaded_trials(first, second)
        == count_loaded_trials(first, second, second, first)
        == 600
    )
    assert count_loaded_trials(pd.concat([first, second])) == 600
    assert (
        count_loaded_trials(first[:100], first)
        == count_loaded_trials(first[:200], first[100:][::-1])
        == 300
    )
    assert count_loaded_trials(first, simulate_session(1, not timed)) == 300
    if timed:
        assert count_loaded_trials(pd.concat([first, first])) == 300
        assert count_loaded_trials(second, pd.concat([first, second]), first) == 600
        assert (
            count_loaded_trials(first, first.assign(response_time_ms=first["response_time_ms"] + 1))
            == 600
        )


def test_the_longest_simulated_row_fits_the_limit_on_bytes(tmp_path):
    trials = simulate([make_pair_scene(CURVES["arc"])], 1, 1)
    longest = -1.2345678901234567e-100
    frame = trials.frame.assign(subject=f"simulated-{MAX_ROWS}", x=longest, y=longest)
    row = serialise_trials(Trials(frame, trials.scenes)).splitlines()[1]
    assert len(row.rpartition(b",")[0]) < MAX_BYTES / MAX_ROWS - 3  # one row a scene has its link


def test_trial_with_the_maximum_dot_count_round_trips(tmp_path):
    trials = make_trials([TASKS[0].replace(n=20_000)], 2, dots=True)
    write_trials(Trials(trials.frame.assign(subject="SD", choice=1), trials.scenes), tmp_path / "t")
    assert len(read_trials(tmp_path / "t").frame) == 2


def test_simulate_and_fit_do_not_overwrite_their_inputs(written, tmp_path):
    (scene,) = tmp_path.glob("scene-*.json")
    scene.write_text(original := scene.read_text() + "\n\n")
    commands.simulate([str(scene)], tmp_path / "more.csv", 1, 5)
    with pytest.raises(InputError, match="would overwrite"):
        commands.simulate([str(scene)], scene)
    assert scene.read_text() == original

    (tmp_path / "out").mkdir()
    for name, source in ("subjects.csv", written[1]), ("report.html", scene):
        (tmp_path / "out" / name).symlink_to(source)
        with pytest.raises(InputError, match=f"would overwrite the input .*{source.name}"):
            commands.fit([written[1]], tmp_path / "out")
        (tmp_path / "out" / name).unlink()

    scene.write_text(TASKS[1].to_json())
    with pytest.raises(InputError, match="holds another scene"):
        write_trials(*written)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s,point,0,1,1,1,0,1,", "row 14, column 'choice': should be 1 or 2"),
        ("s,gone.json,0,1,1,1,1,1,", "'gone.json' is not a preset"),
    ],
)
def test_invalid_trial_error_names_the_file_and_cause(written, row, message):
    written[1].write_text(written[1].read_text() + row)
    with pytest.raises(InputError, match=f"^trials.csv: .*{message}"):
        read_trials(written[1])


@pytest.mark.parametrize("name", ["Max", "Min", "SD", "All", "Mode", "Total"])
def test_a_subject_may_have_the_name_of_a_statistic(tmp_path, name):
    trials = simulate(TASKS, 3, 8)
    frame = trials.frame.replace({"subject": {"simulated-3": name}})
    write_trials(Trials(frame, trials.scenes), tmp_path / "t.csv")
    loaded = read_trials(tmp_path / "t.csv")
    assert not loaded.notes and list(loaded.frame["subject"]) == list(frame["subject"])


@pytest.mark.parametrize("seed", [-1, 1.5, "abc"])
@pytest.mark.parametrize("make", [make_trials, simulate])
def test_invalid_seed_is_rejected(make, seed):
    with pytest.raises(InputError, match="seed: should be a whole number, and not negative"):
        make(TASKS, 4, seed=seed)


@pytest.mark.parametrize("name", ["murdock", "sleep"])
def test_experiment_requires_two_conditions(name):
    for function in simulate, check_design:
        with pytest.raises(InputError, match="needs exactly two conditions"):
            function([load_scene(name)], 4)
