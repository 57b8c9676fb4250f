"""Reference costs and best fits from dense quadrature, independent of the kernels."""

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar
from scipy.special import erfcx, log_ndtr, logsumexp, roots_legendre

NODES, WEIGHTS = roots_legendre(10)


def whiten_pieces(scene):
    """Return model 1's whitened piece coefficients, and a function that whitens a mean."""
    pieces = scene.models[0].shape.pieces
    (sx, sy), rho = scene.noise.sigma, scene.noise.rho
    root = np.linalg.cholesky([[sx * sx, rho * sx * sy], [rho * sx * sy, sy * sy]])
    inverse = np.linalg.inv(root)

    def whiten_point(z):
        return (z.real * complex(*inverse[:, 0])) + (z.imag * complex(*inverse[:, 1]))

    rows = [(*whiten_point(row[:4]), row[4].real) for row in pieces.rows]
    return rows, lambda mean: whiten_point(complex(*mean) - pieces.origin)


def evaluate_piece(row, t):
    """Return the complex point at `t` on the piece with coefficients `row`."""
    p, c1, c2, c3, k = row
    return p + (c1 * t + c2 * t**2 + c3 * t**3) / (1 + k * t**2)


def compute_speed(row, t):
    _, c1, c2, c3, k = row
    numerator, denominator = c1 * t + c2 * t**2 + c3 * t**3, 1 + k * t**2
    return (
        abs((c1 + 2 * c2 * t + 3 * c3 * t**2) * denominator - numerator * 2 * k * t)
        / denominator**2
    )


def find_local_minima(function):
    """Yield the arguments of the four lowest local minima of `function` on [0, 1]."""
    t = np.linspace(0, 1, 2001)
    values = np.r_[np.inf, function(t), np.inf]
    minimum_indices = np.flatnonzero((values[1:-1] <= values[:-2]) & (values[1:-1] <= values[2:]))
    for i in minimum_indices[np.argsort(values[minimum_indices + 1])][:4]:
        bounds = t[max(i - 1, 0)] - t[i], t[min(i + 1, 2000)] - t[i]
        solution = minimize_scalar(
            lambda u, i=i: function(t[i] + u), bounds=bounds, options={"xatol": 1e-15}
        )
        yield min(t[i], t[i] + solution.x, key=function)


def compute_cost_and_misfit(scene, mean):
    """Return model 1's exact cost and misfit, on panels that shrink toward every feature."""
    rows, whiten = whiten_pieces(scene)
    x, log_integrals, length, min_distance = whiten(mean), [], 0, np.inf
    offsets = 0.75 ** np.arange(8, 110)
    for row in rows:
        peaks = list(find_local_minima(lambda t, row=row: abs(evaluate_piece(row, t) - x)))
        min_distance = min(min_distance, *(abs(evaluate_piece(row, t) - x) for t in peaks))
        features = np.array(
            [0, 1, *peaks, *find_local_minima(lambda t, row=row: compute_speed(row, t))]
        )
        edges = np.r_[
            np.linspace(0, 1, 200), (features[:, None] + np.r_[offsets, -offsets]).ravel()
        ]
        edges = np.unique(edges.clip(0, 1))
        half = np.diff(edges)[:, None] / 2
        t = edges[:-1, None] + half * (1 + NODES)
        ds = compute_speed(row, t) * half * WEIGHTS
        log_integrals.append(logsumexp(-scene.n * abs(evaluate_piece(row, t) - x) ** 2 / 2, b=ds))
        length += ds.sum()
    return np.log(length) - logsumexp(log_integrals), scene.n * min_distance**2 / 2


def compute_local_terms(scene, mean):
    """Return model 1's kind of fit, and curvature + boundary."""
    rows, whiten = whiten_pieces(scene)
    x, n, closed = whiten(mean), scene.n, scene.models[0].shape.pieces.closed
    candidates = [
        (abs(evaluate_piece(row, t) - x), index, t)
        for index, row in enumerate(rows)
        for t in find_local_minima(lambda t, row=row: abs(evaluate_piece(row, t) - x))
    ]
    _, index, t = min(candidates)

    def compute_local_geometry(row, t):
        """Return the slope, h and tangent, with derivatives from Cauchy's formula."""
        circle = np.exp(2j * np.pi * np.arange(32) / 32)
        v, a = np.fft.fft(evaluate_piece(row, t + circle / 4))[1:3] / 32 * [4, 32]
        r, tangent = x - evaluate_piece(row, t), v / abs(v)
        return (
            abs((r / tangent).real),
            1 - (a / tangent).imag * (r / tangent).imag / abs(v) ** 2,
            tangent,
        )

    def compute_end_term(slope, h, _):
        if h <= 0:
            return np.log(np.sqrt(2 * np.pi * n) * slope)
        return np.log(2 * np.sqrt(h) / erfcx(np.sqrt(n / (2 * h)) * slope))

    if min(t, 1 - t) > 1e-6:  # a minimum is found to 1e-8 only, and a zero of its slope to 1e-15
        t = brentq(
            lambda u: (
                (
                    (x - evaluate_piece(rows[index], u)) / compute_local_geometry(rows[index], u)[2]
                ).real
            ),
            t - 1e-6,
            t + 1e-6,
            xtol=1e-15,
        )
    this_side = compute_local_geometry(rows[index], t)
    if min(t, 1 - t) < 1e-9:
        neighbour_index = index + (1 if t > 0.5 else -1)
        if not closed and not 0 <= neighbour_index < len(rows):
            return "end" if this_side[1] > 0 else "flat_end", compute_end_term(*this_side)
        other_side = compute_local_geometry(rows[neighbour_index % len(rows)], 1 - round(t))
        if abs(this_side[2] - other_side[2]) > 1e-6:
            return "corner", -np.logaddexp(
                -compute_end_term(*this_side), -compute_end_term(*other_side)
            )
    lengths = [quad(lambda u, row=row: compute_speed(row, u), 0, 1, limit=200)[0] for row in rows]
    s = sum(lengths[:index]) + quad(lambda u: compute_speed(rows[index], u), 0, t, limit=200)[0]
    margin = np.inf if closed else min(s, sum(lengths) - s)
    return "interior", np.log(this_side[1]) / 2 - log_ndtr(np.sqrt(n * this_side[1]) * margin)
