"""Rebuild the reference tables by brute force: ``python -m tests.reference.rebuild DIRECTORY``.

It reads each table's scene and data sets, and uses none of `geometry`'s integrators. It rebuilds
the tables in this directory, with curvature and boundary only as their sum in FIA's cost, and the
exact costs of those in ``laws/``. It does not cover ``wider/``. Drawn shapes come from `geometry`
as pieces; formulas are evaluated with `eval`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.integrate import quad
from scipy.optimize import minimize

from geometry import load_scene
from tests.geometry import brute_force

REFERENCE_DIRECTORY = Path(__file__).parent
TABLE_PATHS = sorted(REFERENCE_DIRECTORY.glob("*.csv")) + sorted(
    REFERENCE_DIRECTORY.glob("laws/*.csv")
)
NODES, WEIGHTS = special.roots_legendre(12)
EDGE_OFFSETS = 1.6 ** -np.arange(6, 64)
MAX_BOUND = 1e12  # replaces an infinite bound; large enough even for a Cauchy prior
FORMULA_NAMESPACE = {
    "exp": np.exp,
    "log": np.log,
    "inf": np.inf,
    "Phi": special.ndtr,
    "logistic": special.expit,
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "normal": stats.norm,
    "cauchy": stats.cauchy,
    "beta": stats.beta,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "lognormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    "loguniform": stats.loguniform,
}


def compute_drawn_terms(scene, mean):
    """Return the costs, FIA terms and fit type of the first model of `scene` at `mean`."""
    if (shape := scene.models[0].shape).kind == "point":
        (sx, sy), rho = scene.noise.sigma, scene.noise.rho
        x, y = (mean - np.array(shape.at)) / (sx, sy)
        exact = misfit = scene.n * (x * x - 2 * rho * x * y + y * y) / (2 - 2 * rho**2)
        fit, dimensionality, volume, local_terms = "interior", 0, 0, 0
    else:
        exact, misfit = brute_force.compute_cost_and_misfit(scene, mean)
        fit, local_terms = brute_force.compute_local_terms(scene, mean)
        rows, _ = brute_force.whiten_pieces(scene)
        lengths = (
            quad(lambda t, row=row: brute_force.compute_speed(row, t), 0, 1)[0] for row in rows
        )
        dimensionality, volume = np.log(scene.n / (2 * np.pi)) / 2, np.log(sum(lengths))
    terms = {"misfit": misfit, "dimensionality": dimensionality, "volume": volume}
    return {"cost_exact": exact, "cost_fia": sum(terms.values()) + local_terms, **terms, "fit": fit}


def compute_drawn_row(fields, mean):
    scene = load_scene(fields)
    first, second = (
        compute_drawn_terms(scene.replace(models=scene.models[::step]), mean) for step in (1, -1)
    )
    row = {
        f"lpr_{method}": special.logit(scene.prior)
        + second[f"cost_{method}"]
        - first[f"cost_{method}"]
        for method in ("exact", "fia")
    }
    return row | {
        f"{name}_{i}": terms[name] for i, terms in enumerate((first, second), 1) for name in terms
    }


def evaluate_formula(text, **variables):
    return eval(str(text).replace("^", "**"), FORMULA_NAMESPACE, variables)


def integrate_log(log_f, dimension):
    """Return ln ∫ exp(log_f) over the unit interval or square, on panels graded toward its peak."""
    coarse = np.reshape(np.meshgrid(*[np.linspace(0, 1, 803)[1:-1]] * dimension), (dimension, -1))
    peak = minimize(
        lambda point: -log_f(*point),
        coarse[:, np.nanargmax(log_f(*coarse))],
        method="Nelder-Mead",
        bounds=[(1e-9, 1 - 1e-9)] * dimension,
        options={"xatol": 1e-10},
    ).x
    nodes, log_weights = [], []
    for centre in peak:
        edges = np.add.outer([0, 1, centre], [*EDGE_OFFSETS, *-EDGE_OFFSETS]).clip(0, 1)
        edges = np.union1d(edges, np.linspace(0, 1, 61))
        half_widths = np.diff(edges)[:, None] / 2
        nodes.append((edges[:-1, None] + half_widths * (1 + NODES)).ravel())
        log_weights.append(np.log(half_widths * WEIGHTS).ravel())
    log_terms = log_f(*np.ix_(*nodes)) + sum(np.ix_(*log_weights))
    return special.logsumexp(log_terms[log_terms < np.inf])


def compute_law_cost(fields, model, mean):
    """Return the exact cost of the typed `model` at `mean`, by quadrature over its parameters."""
    source, conditions = model["source"], fields.get("conditions", {})
    parameters, n = source["parameters"], np.broadcast_to(fields["n"], len(mean))
    family = fields["noise"].get("family", "gaussian")
    sigma = np.broadcast_to(fields["noise"].get("sigma", 1), len(mean))
    is_jeffreys = "prior" not in model and not any("prior" in parameter for parameter in parameters)

    def compute_predictions(theta):
        if "law" not in source:
            return [evaluate_formula(source[axis], **theta) for axis in "xy"]
        levels = ({conditions.get("name", "_"): value} for value in conditions["values"])
        return [evaluate_formula(source["law"], **theta, **level) for level in levels]

    def compute_misfit(theta):
        total = 0
        for size, sd, d, q in zip(n, sigma, mean, compute_predictions(theta), strict=True):
            if family == "gaussian":
                total = total + size * (d - q) ** 2 / (2 * sd**2)
            else:
                failure_term = special.kl_div(1 - d, 1 - q) if family == "binomial" else 0
                total = total + size * (special.kl_div(d, q) + failure_term)
        return total

    def compute_log_jeffreys(theta):
        """Return ln √det g at `theta`, by complex-step differentiation."""
        slopes = [
            [q.imag * 1e100 for q in compute_predictions(theta | {name: value + 1e-100j})]
            for name, value in theta.items()
        ]
        variances = [
            {"gaussian": sd**2, "poisson": q, "binomial": q * (1 - q)}[family]
            for sd, q in zip(sigma, compute_predictions(theta), strict=True)
        ]
        g = [
            sum(size * a * b / v for size, a, b, v in zip(n, first, second, variances, strict=True))
            for first in slopes
            for second in slopes
        ]
        return np.log(g[0] if len(g) == 1 else g[0] * g[3] - g[1] ** 2) / 2

    def transform_prior(fractions):
        """Map `fractions` to parameters, linearly in arcsinh. Also return the log density."""
        theta, log_density = {}, 0
        for parameter, fraction in zip(parameters, fractions, strict=True):
            distribution = evaluate_formula(parameter["prior"]) if "prior" in parameter else None
            bounds = parameter.get("range") or distribution.support()
            low, high = (
                np.arcsinh(np.clip(evaluate_formula(bound, **theta), -MAX_BOUND, MAX_BOUND))
                for bound in bounds
            )
            theta[parameter["name"]] = value = np.sinh(low + (high - low) * fraction)
            log_density = log_density + np.log((high - low) * np.hypot(1, value))
            log_density = log_density + (distribution.logpdf(value) if distribution else 0)
        return theta, log_density + (compute_log_jeffreys(theta) if is_jeffreys else 0)

    def compute_log_joint(*fractions):
        theta, log_density = transform_prior(fractions)
        return log_density - compute_misfit(theta)

    if not (dimension := len(parameters)):
        return compute_misfit({})
    return integrate_log(lambda *point: transform_prior(point)[1], dimension) - integrate_log(
        compute_log_joint, dimension
    )


def compute_law_row(fields, mean):
    models = enumerate(fields["models"], 1)
    return {f"cost_exact_{i}": compute_law_cost(fields, model, mean) for i, model in models}


def rebuild_table(table_path, rows=slice(None)):
    """Recompute the slice `rows` of the reference CSV file at `table_path`."""
    fields = json.loads(table_path.with_suffix(".json").read_text("utf-8"))
    means = pd.read_csv(table_path).filter(regex=r"^(x|y|mean_\d+)$").iloc[rows]
    compute_row = compute_law_row if table_path.parent.name == "laws" else compute_drawn_row
    with np.errstate(all="ignore"):
        records = [compute_row(fields, mean) for mean in means.to_numpy()]
    return means.join(pd.DataFrame(records, means.index))


def compute_max_difference(frame, table_path):
    """Return the max difference from the stored table: absolute, or per mille above 1,000."""
    actual = frame.select_dtypes("number")
    expected = pd.read_csv(table_path).loc[actual.index, actual.columns]
    differences = (actual - expected).abs() / np.maximum(expected.abs() / 1000, 1)
    return differences.where(expected.notna(), 0).to_numpy().max()


if __name__ == "__main__":
    for table in TABLE_PATHS:
        frame, target = (
            rebuild_table(table),
            Path(sys.argv[1], table.relative_to(REFERENCE_DIRECTORY)),
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(target, index=False)
        print(f"{table.stem:24}{compute_max_difference(frame, table):.1e}", flush=True)
