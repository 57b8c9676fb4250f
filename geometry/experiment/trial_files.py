"""Trials as CSV. A scene that is not a preset is embedded, or saved in the same directory."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from geometry.base.arrays import Floats, Integers
from geometry.base.errors import InputError
from geometry.base.limits import MAX_ROWS
from geometry.experiment.trials import (
    Trials,
    derive_scene_name,
    extract_compared_pair,
    validate_experiment_scenes,
)
from geometry.files.file_io import check_no_overwrite, iter_csv_blocks, to_csv, write_atomically
from geometry.files.numbers import OUTCOMES, is_missing, readings
from geometry.files.tables import Table
from geometry.scene.links import from_link, load_scene, to_link
from geometry.scene.presets import PRESETS
from geometry.scene.scene import Scene

STIMULUS_COLUMNS = ["subject", "scene", "flipped", "x", "y", "truth"]
COLUMNS = (*STIMULUS_COLUMNS, "choice")
LINK_COLUMN = "scene_link"  # on the first row of each scene that is not a preset
MAX_BYTES = 120 * MAX_ROWS  # a simulated trial takes up to 96
TIMING_COLUMNS = ["trial", "response_time_ms"]  # NaN where a file has none
_ALLOWED_VALUES = {"flipped": (0, 1), "truth": (1, 2), "choice": (1, 2), "simulated": (0, 1)}

PathLike = str | os.PathLike[str]


def _serialise_dots(trials: Trials) -> pd.DataFrame:
    frame = trials.frame
    if "dots" not in frame:
        return frame
    return frame.assign(
        dots=[json.dumps(dots.tolist(), separators=(",", ":")) for dots in frame["dots"]]
    )


def _build_output_frame(trials: Trials) -> pd.DataFrame:
    frame = _serialise_dots(trials)
    links = {
        name: to_link(scene.strip_to_problem(), "").removeprefix("#")
        for name, scene in trials.scenes.items()
        if name not in PRESETS
    }
    if not links:
        return frame
    first_names = frame["scene"].where(~frame["scene"].duplicated())
    return frame.assign(**{LINK_COLUMN: first_names.map(links).fillna("")})


def serialise_trials(trials: Trials) -> bytes:
    """Return ``trials`` as UTF-8 CSV, with a link for each scene that is not a preset."""
    return to_csv(_build_output_frame(trials))


def write_trials(trials: Trials, path: PathLike) -> None:
    """Write trials as CSV, and each scene that is not a preset as JSON in the same directory.

    Parameters
    ----------
    trials : Trials
    path : path-like
        The CSV file. An existing scene file is never replaced.

    Raises
    ------
    InputError
        If ``path`` is a scene file's path, or a scene file exists with a different scene.
    """
    files = {
        Path(path).parent / name: trials.scenes[name] for name in trials.scenes.keys() - PRESETS
    }
    for file, scene in files.items():
        if file.name == Path(path).name:
            raise InputError(f"{file.name!r} is the name of these trials' scene file", "output")
        if file.exists() and derive_scene_name(load_scene(file)) != derive_scene_name(scene):
            raise InputError(f"{str(file)!r} holds another scene; move it, or write elsewhere")
    check_no_overwrite([path], files)
    for file, scene in files.items():
        if not file.exists():
            write_atomically(file, scene.to_json().encode())
    write_atomically(path, iter_csv_blocks(_build_output_frame(trials)))


def read_trials(
    *paths: PathLike, decimal: str | None = None, outputs: Sequence[PathLike] = ()
) -> Trials:
    """Read and concatenate trial files. Equal subject names denote one person across files.

    Parameters
    ----------
    *paths : path-like
        One or more trial files.
    decimal : str, optional
        The decimal separator; detected by default.
    outputs : sequence of path-like
        Files that the caller will write. None may be a trial file, or a scene that one cites.

    Returns
    -------
    Trials
        Without incomplete rows, duplicates, and trials on which FIA is undefined. ``notes``
        reports what was skipped.

    Raises
    ------
    InputError
        If a file or scene is invalid, the trials exceed `MAX_ROWS`, or none is usable.
    """
    check_no_overwrite(outputs, paths)
    if not paths:
        raise InputError("needs at least one file", "trials")
    frames, notes = [], []
    scenes: dict[str, Scene] = {}
    for file_index, path in enumerate(map(Path, paths)):
        try:
            table = Table(path, decimal=decimal, max_bytes=MAX_BYTES)
            frame, embedded = _parse_trial_table(table)
            used_names = frame["scene"].unique()
            sources = {
                name: _resolve_scene_source(name, path.parent)
                for name in used_names
                if name not in embedded
            }
            check_no_overwrite(
                outputs, [*sources.values(), *(path.parent / name for name in embedded)]
            )
            loaded = {
                name: extract_compared_pair(embedded.get(name) or load_scene(sources[name]))
                for name in used_names
            }
            validate_experiment_scenes(loaded.values())
        except InputError as error:
            error.args = (f"{path.name}: {error}",)
            raise
        names = {name: derive_scene_name(scene) for name, scene in loaded.items()}
        scenes |= {names[name]: scene for name, scene in loaded.items()}
        frames.append(frame.assign(scene=frame["scene"].map(names), file=file_index))
        notes += [f"{path.name}: {note}" for note in table.notes.texts]
        if sum(map(len, frames)) > MAX_ROWS:
            raise InputError(f"the files hold more than the limit of {MAX_ROWS:,} trials")

    frame = pd.concat(frames, ignore_index=True)
    is_duplicate, is_retest = _find_duplicates(frame)
    frame = frame.drop(columns=["file", *TIMING_COLUMNS])
    if is_retest.any():
        notes.append(
            f"Kept {is_retest.sum():,} trials that a subject answered again in another sitting."
        )
    is_undefined = ~np.isfinite(Trials(frame, scenes).predictors).all(axis=1)
    for is_dropped, reason in (
        (is_duplicate, "copied from an earlier file or row"),
        (is_undefined, "on which FIA is undefined"),
    ):
        if is_dropped.any():
            notes.append(f"Skipped {is_dropped.sum():,} trials {reason}.")
    if (is_duplicate | is_undefined).all():
        raise InputError("FIA is undefined on every trial")
    return Trials(
        frame[~(is_duplicate | is_undefined)].reset_index(drop=True), scenes, tuple(notes)
    )


def _parse_trial_table(table: Table) -> tuple[pd.DataFrame, dict[str, Scene]]:
    """Return the complete trials in ``table``, and the scenes embedded in it."""
    if missing := [name for name in COLUMNS if len(table.find(name)) != 1]:
        raise InputError(
            f"there should be one column named {missing[0]!r}; trials have {', '.join(COLUMNS)}"
        )
    names = [*COLUMNS, *filter(table.find, ("simulated", *TIMING_COLUMNS, LINK_COLUMN))]
    columns = [table.find(name)[0] for name in names]
    table.notes.remarks.clear()  # guesses at the layout, such as whether "Max" is a summary
    table.load(columns)
    frame = pd.DataFrame(
        {"simulated": np.zeros(len(table.rows))} | dict.fromkeys(TIMING_COLUMNS, np.nan)
    )
    for name, column in zip(names, columns, strict=True):
        if name in ("x", "y"):
            frame[name] = table.numbers(column)
            continue
        texts, codes = table.labels(column)
        if name in _ALLOWED_VALUES:
            frame[name] = _parse_binary_column(name, table.rows, texts, codes)
        elif name in TIMING_COLUMNS:  # used only to detect duplicates, so invalid values become NaN
            frame[name] = pd.to_numeric(texts, errors="coerce").astype(float)[codes]
        else:
            frame[name] = np.array([text or None for text in texts], object)[codes]
    embedded = _parse_embedded_scenes(frame) if LINK_COLUMN in frame else {}
    is_complete = frame[list(COLUMNS)].notna().all(axis=1).to_numpy()
    table.notes.skip(table.rows[~is_complete], "with a missing value")
    if not is_complete.any():
        raise InputError("no trial has all its values")
    frame = frame[is_complete].fillna({"simulated": 0}).astype(dict.fromkeys(_ALLOWED_VALUES, int))
    return frame[[*COLUMNS, "simulated", *TIMING_COLUMNS]], embedded


def _parse_embedded_scenes(frame: pd.DataFrame) -> dict[str, Scene]:
    scenes: dict[str, Scene] = {}
    for name, link in frame[["scene", LINK_COLUMN]].dropna().drop_duplicates().to_numpy():
        try:
            scene = from_link(link)
        except InputError as error:
            raise InputError(f"column {LINK_COLUMN!r}: {error}") from None
        if scenes.setdefault(name, scene) is not scene and derive_scene_name(
            scenes[name]
        ) != derive_scene_name(scene):
            raise InputError(f"column {LINK_COLUMN!r} gives two scenes the one name {name[:60]!r}")
    return scenes


def _parse_binary_column(name: str, rows: Integers, texts: list[str], codes: Integers) -> Floats:
    """Parse a column that allows only two values. Missing values become NaN."""
    allowed, values = _ALLOWED_VALUES[name], np.empty(len(texts))
    for code, text in enumerate(texts):
        synonyms = OUTCOMES if allowed == (0, 1) else {}
        value = next(iter(readings(text).values()), synonyms.get(text.lower()))
        if value not in allowed and not is_missing(text):
            location = f"row {rows[(codes == code).argmax()]}, column {name!r}"
            raise InputError(
                f"{location}: should be {allowed[0]} or {allowed[1]}, not {text[:40]!r}"
            )
        values[code] = np.nan if value is None else value
    return values[codes]


def _resolve_scene_source(name: str, directory: Path) -> PathLike:
    """Return the preset called ``name``, or else the path of that scene in ``directory``."""
    if name.lower() in PRESETS:
        return name.lower()
    for file in directory / name[:200], directory / f"{name[:200]}.json":
        if file.is_file():
            return file
    raise InputError(
        f"the scene {name[:60]!r} is not a preset, nor a file beside this one, "
        f"and no row has its {LINK_COLUMN}"
    )


def _find_duplicates(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of duplicated rows, and of stimuli answered again in a later session.

    One row is not enough to decide: a subject who does a seeded study twice repeats most
    answers. So a subject's sessions are compared as wholes. Two are the same session if they
    agree on every common trial, or share most response times, as a corrected copy does.
    """
    is_duplicate, is_retest = np.zeros((2, len(frame)), bool)
    rows = frame[frame.duplicated(STIMULUS_COLUMNS, keep=False)]
    rows = rows[["subject", "file", "choice", *TIMING_COLUMNS]].assign(
        row=rows.index, stimulus=rows.groupby(STIMULUS_COLUMNS).ngroup()
    )
    # Within a file, a new session is detectable only where a timed trial's number repeats.
    rounds = rows.groupby(["file", "stimulus", "trial"]).cumcount()
    rows["round"] = rounds.where(rows[TIMING_COLUMNS].notna().all(axis=1), 0)
    rows["session"] = rows.groupby(["file", "round"]).ngroup()
    rows["presentation"] = rows.groupby(["session", "stimulus"]).cumcount()
    for session, current in rows.groupby("session"):
        previous = rows[(rows["session"] < session) & ~is_duplicate[rows["row"]]]
        pairs = current.merge(previous, on=["stimulus", "presentation"], suffixes=("", "_before"))
        is_retest[pairs["row"]] = True
        is_duplicate[pairs["row"][_are_duplicates(pairs)]] = True
    return is_duplicate, is_retest & ~is_duplicate


def _are_duplicates(pairs: pd.DataFrame) -> pd.Series:
    differences = [pairs[name] - pairs[f"{name}_before"] for name in ("choice", *TIMING_COLUMNS)]
    agrees = ~pd.concat(differences, axis=1).fillna(0).any(axis=1)
    sessions = pairs.assign(agrees=agrees, on_time=differences[-1] == 0).groupby(
        ["subject", "session_before"]
    )
    is_timed = sessions["response_time_ms"].transform("nunique") > 1
    has_same_times = is_timed & (sessions["on_time"].transform("mean") > 0.5)
    return agrees & (sessions["agrees"].transform("all") | has_same_times)
