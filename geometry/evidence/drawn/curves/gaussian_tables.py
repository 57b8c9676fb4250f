"""Build the tables that `gaussian_formulas.py` reads, from a curve's whitened pieces."""

from math import comb

import numpy as np

from geometry.base.arrays import Complexes, Floats, Records
from geometry.evidence.drawn.kernels.gaussian_formulas import (
    BACK,
    CAPSULE,
    CORNER,
    DEGREE,
    END,
    FORWARD,
    JOINT,
    SPAN,
    STATIONARY_SPEED,
    compute_chord_distance,
    compute_curvature_vector,
    compute_residual,
    dot,
    evaluate_acceleration,
    evaluate_position,
    evaluate_velocity,
)
from geometry.evidence.drawn.kernels.node_evaluation import compute_span_arc_lengths

CORNER_ANGLE = 1e-6  # radians between the tangents at a joint

# Spans are halved until no zero of the velocity lies inside this Bernstein ellipse (ln ρ).
_MIN_SMOOTHNESS = 1.1
_MAX_ARC_SMOOTHNESS = 1.8  # arcs have poles too, far beyond this
_REAL_AXIS_TOLERANCE = 1e-9  # a zero this near the real axis changes the speed by < 1e-16
_CUSP_TOLERANCE = 1e-6  # stationary points this close in t are merged

_FRACTIONS = (1 - np.cos(np.linspace(0, np.pi, DEGREE + 1)))[:, None] / 2
_POWERS = np.arange(DEGREE + 1)
_TO_BERNSTEIN = np.linalg.inv(
    [comb(DEGREE, i) for i in _POWERS] * _FRACTIONS**_POWERS * (1 - _FRACTIONS) ** _POWERS[::-1]
)


def build_tables(rows: Complexes, closed: bool) -> tuple[Records, Records, Records]:
    """Return the `SPAN`, `JOINT` and `CAPSULE` tables of a whitened curve.

    Parameters
    ----------
    rows : (pieces, 5) complex array
        Each piece's p, c₁, c₂, c₃ and k.
    closed : bool
        Whether the last piece joins the first.
    """
    spans = _subdivide_until_smooth(_split_at_cusps(_build_initial_spans(rows)))
    lengths = np.empty(len(spans))
    compute_span_arc_lengths(
        spans, np.arange(len(spans)), np.ones(len(spans)), lengths
    )  # s0 is still 0
    arc_lengths = np.append(0, np.cumsum(lengths))
    spans["s0"] = arc_lengths[:-1]
    _fill_slope_coefficients(spans)
    joints = _build_joints(spans, closed)
    joints["s"] = arc_lengths
    return spans, joints, _build_capsule_tree(joints["at"], lengths)


class _ColumnView:
    """A table's columns as attributes, for the formulas. `np.recarray` is much slower."""

    def __init__(self, table: Records) -> None:
        self.__dict__ = {name: table[name] for name in table.dtype.names}


def _build_initial_spans(rows: Complexes) -> Records:
    """Return one span per piece."""
    spans = np.zeros(len(rows), SPAN)
    spans["p"], spans["c1"], spans["c2"], spans["c3"] = rows.T[:4]
    spans["k"], spans["t1"], spans["piece"] = rows[:, 4].real, 1, np.arange(len(rows))
    spans["last"] = 1
    vertices = evaluate_position(_ColumnView(spans), np.linspace(0, 1, 5)[:, None]) - spans["p"]
    # A piece whose length is lost to rounding still has its first coefficient.
    spans["size"] = np.maximum(
        np.abs(np.diff(vertices, axis=0)).sum(axis=0), np.abs(spans["c1"]) / 9
    )
    return spans


def _find_velocity_zeros(spans: Records) -> Complexes:
    """Return the two complex t at which each piece's velocity is zero, or 1e9 for none."""
    a, b, c = 3 * spans["c3"] - spans["k"] * spans["c1"], spans["c2"], spans["c1"]
    root = np.sqrt(b * b - a * c)
    q = -(b + np.where(dot(b, root) < 0, -root, root))
    with np.errstate(all="ignore"):
        zeros = np.array([q / a, c / q])
    return np.where(np.abs(zeros) < 1e9, zeros, 1e9)


def _is_stationary(spans: Records, t: Floats) -> np.ndarray:
    return np.abs(evaluate_velocity(_ColumnView(spans), t)) < STATIONARY_SPEED * spans["size"]


def _split_spans(spans: Records, should_split: np.ndarray, split_t: Floats) -> Records:
    """Return ``spans`` with those marked in ``should_split`` split in two at ``split_t``."""
    split = spans.repeat(1 + should_split)
    second = np.cumsum(1 + should_split)[should_split] - 1
    split["t1"][second - 1] = split["t0"][second] = split_t[should_split]
    return split


def _split_at_cusps(spans: Records) -> Records:
    """Split ``spans`` so that each stationary point inside a piece becomes a joint."""
    candidate_ts = _find_velocity_zeros(spans).real.clip(0, 1)
    stationary_masks = _is_stationary(spans, candidate_ts)
    for candidate_t, is_stationary in zip(candidate_ts, stationary_masks, strict=True):
        if not is_stationary.any():
            continue
        t = candidate_t[spans["piece"]]
        is_within = (spans["t0"] + _CUSP_TOLERANCE < t) & (t < spans["t1"] - _CUSP_TOLERANCE)
        spans = _split_spans(spans, is_within & is_stationary[spans["piece"]], t)
    spans["middle"] = (spans["t0"] + spans["t1"]) / 2
    return spans


def _subdivide_until_smooth(spans: Records) -> Records:
    """Bisect spans near a sharp turn, where the speed |μ′| is almost singular."""
    zeros = _find_velocity_zeros(spans)
    zeros[np.abs(zeros.imag) < _REAL_AXIS_TOLERANCE] = 1e9
    # Bisect plain columns, since copying whole records in each of thirty rounds is slow.
    piece, t0, t1 = np.arange(len(spans)), spans["t0"], spans["t1"]
    accepted = []
    while len(piece):
        z = (2 * zeros[:, piece] - t0 - t1) / (t1 - t0)
        smoothness = np.arccosh(np.maximum((np.abs(z - 1) + np.abs(z + 1)).min(axis=0) / 2, 1))
        should_split = smoothness < _MIN_SMOOTHNESS
        accepted.append(np.array([piece, t0, t1, smoothness])[:, ~should_split])
        piece, t0, t1, middle = (
            piece[should_split],
            t0[should_split],
            t1[should_split],
            (t0 + t1)[should_split] / 2,
        )
        piece, t0, t1 = np.append(piece, piece), np.append(t0, middle), np.append(middle, t1)
    columns = np.hstack(accepted)
    pieces, t0, t1, smoothness = columns[:, np.lexsort(columns[1::-1])]
    piece = pieces.astype(int)
    spans = spans.take(piece)
    spans["t0"], spans["t1"] = t0, t1
    spans["smoothness"] = np.minimum(
        smoothness, np.where(spans["k"] > 0, _MAX_ARC_SMOOTHNESS, np.inf)
    )
    spans["first_joint"] = np.searchsorted(piece, piece)
    spans["last_joint"] = np.searchsorted(piece, piece, side="right")
    return spans


def _fill_slope_coefficients(spans: Records) -> None:
    """Interpolate (μ − x)·μ′, which is a polynomial once multiplied by (1 + kt²)³."""
    columns, t = _ColumnView(spans), spans["t0"] + (spans["t1"] - spans["t0"]) * _FRACTIONS
    v = evaluate_velocity(columns, t) * (1 + spans["k"] * t * t) ** 3
    spans["alpha"] = (_TO_BERNSTEIN @ -dot(compute_residual(columns, t, spans["p"]), v)).T
    spans["beta"] = (_TO_BERNSTEIN @ v).T


def _compute_end_frames(spans: Records) -> tuple[Complexes, Complexes]:
    """Return the inward unit tangent and the curvature vector at both ends of each span.

    At a stationary point the tangent is its one-sided limit, and the curvature is zero.
    """
    columns, direction = _ColumnView(spans), np.array([[1], [-1]])
    t = np.array([spans["t0"], spans["t1"]])
    a, is_stationary = evaluate_acceleration(columns, t), _is_stationary(spans, t)
    limit = np.where(np.abs(a) > 2 * STATIONARY_SPEED * spans["size"], a, direction * spans["c3"])
    tangent = np.where(is_stationary, limit, direction * evaluate_velocity(columns, t))
    return tangent / np.abs(tangent), np.where(
        is_stationary, 0, compute_curvature_vector(tangent, a)
    )


def _build_joints(spans: Records, closed: bool) -> Records:
    joints = np.zeros(len(spans) + 1, JOINT)
    tangent, curvature = joints["away"], joints["curvature"]
    joints["at"][:-1] = evaluate_position(_ColumnView(spans), spans["t0"])
    joints["at"][-1:] = evaluate_position(_ColumnView(spans[-1:]), 1.0)
    for sides, (starts, ends) in zip((tangent, curvature), _compute_end_frames(spans), strict=True):
        sides[:-1, FORWARD], sides[1:, BACK] = starts, ends
        first, last = starts[0], ends[-1]  # an open end has one side, which is used for both
        sides[0, BACK], sides[-1, FORWARD] = (last, first) if closed else (first, last)
    is_corner = np.abs(tangent.sum(axis=1)) > CORNER_ANGLE
    is_corner[:-1] &= spans["first_joint"] == np.arange(len(spans))
    joints["kind"] = np.where(is_corner, CORNER, 0)
    if not closed:
        joints["kind"][[0, -1]] = END
    return joints


def _build_capsule_tree(joint_points: Complexes, lengths: Floats) -> Records:
    """Return a binary tree of capsules, padded to a power of two with the curve's last point."""
    depth = (len(lengths) - 1).bit_length()
    leaf_count = 2**depth
    points = joint_points[np.minimum(np.arange(leaf_count + 1), len(lengths))]
    # A span of length l with chord c lies in the ellipse that has the chord's ends as foci.
    widths = np.zeros(leaf_count)
    slack = np.maximum(lengths**2 - np.abs(np.diff(joint_points)) ** 2, 0)
    widths[: len(lengths)] = (
        np.sqrt(slack + 1e-10 * lengths**2) / 2 + 1e-15 * np.abs(joint_points).max()
    )

    levels = np.arange(depth + 1)
    size = (leaf_count >> levels).repeat(2**levels)  # the number of spans in each capsule
    first = np.arange(1, 2 * leaf_count) * size - leaf_count
    tree: Records = np.zeros(2 * leaf_count, CAPSULE)
    nodes = tree[1:]
    nodes["start"], nodes["chord"] = points[first], points[first + size] - points[first]
    nodes["inverse"] = nodes["chord"] / np.maximum(np.abs(nodes["chord"]) ** 2, 1e-300)
    both_ends = np.array([points[:-1], points[1:]])
    for level in levels:
        capsules = tree[2**level : 2 ** (level + 1), None]
        ends = both_ends.reshape(2, len(capsules), -1)
        distances = compute_chord_distance(_ColumnView(capsules), ends).max(axis=0)
        capsules["radius"][:, 0] = (distances + widths.reshape(distances.shape)).max(axis=1)
    return tree
