"""The handles of a path: its anchors, a cubic's two controls, and the middle of each arc."""

from dataclasses import replace
from itertools import pairwise
from math import comb
from typing import NamedTuple, overload

import numpy as np

from geometry.base.arrays import Floats
from geometry.base.errors import InputError
from geometry.editing.arcs import fit_similar_ellipse
from geometry.shapes.path_data import Step, Subpath, compute_arc_axes

_COLLINEAR_TOLERANCE = 1e-4  # radians: controls this nearly opposite are kept opposite


class PathHandle(NamedTuple):
    """A handle of a path. ``number`` is the index of its anchor, or of the step it shapes."""

    position: complex
    role: str  # "anchor", "first" or "second" control, or "middle"
    number: int


def list_path_handles(path: Subpath) -> list[PathHandle]:
    """List the handles of ``path``, in order along it."""
    handles = []
    for i, (start, step) in enumerate(zip(path.anchors, path.steps, strict=False)):
        handles.append(PathHandle(start, "anchor", i))
        handles += [
            PathHandle(control, role, i)
            for control, role in zip(step.controls, ("first", "second"), strict=False)
        ]
        if step.ellipse:
            handles.append(PathHandle(_evaluate_step(start, step, 0.5), "middle", i))
    return (
        handles
        if path.closed
        else [*handles, PathHandle(path.anchors[-1], "anchor", len(path.steps))]
    )


def move_path_handle(path: Subpath, handle: PathHandle, target: complex) -> Subpath:
    """Return ``path`` with ``handle`` at ``target``. A smooth joint stays smooth."""
    if handle.role == "anchor":
        return _move_anchor(path, handle.position, handle.number, target)
    steps, anchors, i = list(path.steps), path.anchors, handle.number
    if ellipse := steps[i].ellipse:
        steps[i] = replace(
            steps[i], ellipse=fit_similar_ellipse(anchors[i], target, anchors[i + 1], ellipse)
        )
        return replace(path, steps=tuple(steps))
    is_second = handle.role == "second"
    steps[i] = _with_control(steps[i], is_second, target)
    anchor, j = (anchors[i + 1], i + 1) if is_second else (anchors[i], i - 1)
    if path.closed:
        j %= len(steps)
    if 0 <= j < len(steps) and steps[j].controls:  # the step across the anchor
        before, other = handle.position - anchor, anchor - steps[j].controls[0 if is_second else 1]
        if (
            before
            and other
            and target != anchor
            and abs(np.angle(other / before)) < _COLLINEAR_TOLERANCE
        ):
            opposite = anchor - (target - anchor) * abs(other / (target - anchor))
            steps[j] = _with_control(steps[j], not is_second, opposite)
    return replace(path, steps=tuple(steps))


def _with_control(step: Step, is_second: bool, position: complex) -> Step:
    return replace(
        step, controls=(step.controls[0], position) if is_second else (position, step.controls[1])
    )


def _move_anchor(path: Subpath, old: complex, index: int, target: complex) -> Subpath:
    """Move an anchor with its controls. An adjacent arc keeps its relative height."""
    moved_indices = {index, len(path.steps)} if path.closed and index == 0 else {index}
    before = path.anchors
    after = [target if i in moved_indices else anchor for i, anchor in enumerate(before)]
    steps = list(path.steps)
    for i in {i for anchor in moved_indices for i in (anchor - 1, anchor) if 0 <= i < len(steps)}:
        step = steps[i]
        controls = tuple(
            control + (target - old) if i + j in moved_indices else control
            for j, control in enumerate(step.controls)
        )
        ellipse = step.ellipse
        if ellipse:
            chord_ratio = (after[i + 1] - after[i]) / (before[i + 1] - before[i])
            middle = after[i] + (_evaluate_step(before[i], step, 0.5) - before[i]) * chord_ratio
            ellipse = fit_similar_ellipse(after[i], middle, after[i + 1], ellipse)
        steps[i] = Step(after[i + 1], controls, ellipse)
    return Subpath(after[0], tuple(steps))


@overload
def _evaluate_step(start: complex, step: Step, t: float) -> complex: ...
@overload
def _evaluate_step(start: complex, step: Step, t: Floats) -> np.ndarray: ...
def _evaluate_step(start: complex, step: Step, t: float | Floats) -> complex | np.ndarray:
    """Return the point at parameter ``t`` in [0, 1] of ``step``, which begins at ``start``."""
    if step.ellipse:
        u, v, angle = compute_arc_axes(start, step.end, step.ellipse)
        return start + u * (np.cos(angle * t) - 1) + v * np.sin(angle * t)
    points = [start, *step.controls, step.end]
    degree = len(points) - 1
    weights = [comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)]
    # Measured from the start, a horizontal or vertical step stays exactly so.
    return start + sum(
        weight * (point - start) for weight, point in zip(weights, points, strict=True)
    )


def _run_de_casteljau(points: list[complex], t: float) -> list[list[complex]]:
    levels = [points]
    while len(last := levels[-1]) > 1:
        levels.append([a + (b - a) * t for a, b in pairwise(last)])
    return levels


def insert_anchor(path: Subpath, point: complex, scale: tuple[float, float]) -> Subpath:
    """Add an anchor nearest to ``point``, in a view of size ``scale``. The curve is unchanged."""
    fractions = np.linspace(0, 1, 101)[1:-1]
    pairs = list(zip(path.anchors, path.steps, strict=False))
    offsets = np.array([_evaluate_step(start, step, fractions) for start, step in pairs]) - point
    i, j = np.unravel_index(
        np.hypot(offsets.real / scale[0], offsets.imag / scale[1]).argmin(), offsets.shape
    )
    (start, step), t = pairs[i], float(fractions[j])
    anchor = _evaluate_step(start, step, t)
    if step.ellipse:
        first = fit_similar_ellipse(start, _evaluate_step(start, step, t / 2), anchor, step.ellipse)
        second = fit_similar_ellipse(
            anchor, _evaluate_step(start, step, (1 + t) / 2), step.end, step.ellipse
        )
        halves = Step(anchor, (), first), Step(step.end, (), second)
    else:
        inner = _run_de_casteljau([start, *step.controls, step.end], t)[1:-1]
        left, right = [level[0] for level in inner], [level[-1] for level in inner[::-1]]
        halves = Step(anchor, tuple(left)), Step(step.end, tuple(right))
    return replace(path, steps=(*path.steps[:i], *halves, *path.steps[i + 1 :]))


def delete_path_handle(path: Subpath, handle: PathHandle) -> Subpath:
    """Remove an anchor, or straighten the step that a control or an arc's middle shapes."""
    steps, i = list(path.steps), handle.number
    if handle.role != "anchor":
        steps[i] = Step(steps[i].end)
        return replace(path, steps=tuple(steps))
    if len(steps) <= (2 if path.closed else 1):
        raise InputError("a curve needs at least two handles")
    if not path.closed and i in (0, len(steps)):
        return (
            Subpath(steps[0].end, tuple(steps[1:]))
            if i == 0
            else replace(path, steps=tuple(steps[:-1]))
        )
    start, before, after = path.anchors[(i - 1) % len(steps)], steps[i - 1], steps[i]
    if ellipse := before.ellipse or after.ellipse:
        joined = Step(
            after.end, (), fit_similar_ellipse(start, handle.position, after.end, ellipse)
        )
    elif before.controls and after.controls:
        first, second = 2 * before.controls[0] - start, 2 * after.controls[1] - after.end
        joined = Step(after.end, (first, second))
    else:
        joined = Step(after.end)
    if i == 0:
        return Subpath(start, (joined, *steps[1:-1]))
    return replace(path, steps=(*steps[: i - 1], joined, *steps[i + 1 :]))
