"""Textbook laws crossed with designs, priors and families. Each case is seeded by its name."""

import zlib
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from tests.differential import priors

# A formula in the level t, each parameter's role, and whether it can be a probability (None if
# it can be negative).
LAWS = {
    # Psychology.
    "exponential-forgetting": ("a*exp(-t/tau)", {"a": "gain", "tau": "time"}, True),
    "power-forgetting": ("a*(1 + t)^(-b)", {"a": "gain", "b": "decay"}, True),
    "hyperbolic-discounting": ("1/(1 + k*t)", {"k": "rate"}, True),
    "hyperboloid-discounting": ("(1 + k*t)^(-s)", {"k": "rate", "s": "shape"}, True),
    "weibull-2afc": ("1 - 0.5*exp(-(t/s)^b)", {"s": "time", "b": "shape"}, True),
    "probit-threshold": ("Phi(t/s)", {"s": "time"}, True),
    "cumulative-normal": ("Phi((t - m)/s)", {"m": "location", "s": "width"}, True),
    "logistic-regression": ("logistic(a + b*t)", {"a": "intercept", "b": "slope"}, True),
    "stevens": ("a*t^b", {"a": "gain", "b": "decay"}, False),
    "fechner": ("a*log(1 + t/s)", {"a": "gain", "s": "time"}, False),
    "exponential-learning": ("1 - exp(-r*t)", {"r": "rate"}, True),
    "gaussian-tuning": ("exp(-((t - m)/s)^2/2)", {"m": "location", "s": "width"}, True),
    # Pharmacology.
    "michaelis-menten": ("a*t/(K + t)", {"a": "gain", "K": "time"}, True),
    "hill": ("1/(1 + (K/t)^h)", {"K": "time", "h": "shape"}, True),
    "hill-ratio": ("t^h/(K^h + t^h)", {"h": "shape", "K": "time"}, True),
    "log-logistic": ("1/(1 + exp(-b*(log(t) - log(K))))", {"b": "shape", "K": "time"}, True),
    "log-probit": ("Phi(b*log(t/K))", {"b": "shape", "K": "time"}, True),
    "inhibition": ("K/(K + t)", {"K": "time"}, True),
    "bateman": ("k/(k - c)*(exp(-c*t) - exp(-k*t))", {"k": "rate", "c": "rate"}, False),
    "infusion": ("a*(1 - exp(-k*t))/k", {"a": "flux", "k": "rate"}, False),
    "abbott": ("c + (1 - c)*(1 - exp(-k*t))", {"c": "fraction", "k": "rate"}, True),
    "beta-poisson": ("1 - (1 + t/b)^(-s)", {"b": "time", "s": "shape"}, True),
    # Ecology.
    "holling-2": ("a*t/(1 + a*h*t)", {"a": "flux", "h": "fraction"}, False),
    "holling-3": ("a*t^2/(K^2 + t^2)", {"a": "gain", "K": "time"}, True),
    "ricker": ("a*t*exp(-b*t)", {"a": "flux", "b": "rate"}, False),
    "von-bertalanffy": ("a*(1 - exp(-k*t))", {"a": "gain", "k": "rate"}, True),
    "logistic-growth": ("1/(1 + exp(-r*(t - m)))", {"r": "slope", "m": "location"}, True),
    "gompertz": ("exp(-exp(-(t - m)/s))", {"m": "location", "s": "width"}, True),
    "jassby-platt": ("a*tanh(t/s)", {"a": "gain", "s": "time"}, True),
    "linear-trend": ("a + b*t", {"a": "intercept", "b": "slope"}, None),
    # Kinetics.
    "first-order": ("exp(-t/tau)", {"tau": "time"}, True),
    "second-order": ("a/(1 + a*k*t)", {"a": "gain", "k": "rate"}, True),
    "avrami": ("1 - exp(-(k*t)^b)", {"k": "rate", "b": "shape"}, True),
    "arrhenius": ("a*exp(-E/t)", {"a": "gain", "E": "time"}, True),
    "langmuir": ("k*t/(1 + k*t)", {"k": "rate"}, True),
    "diffusion": ("erf(sqrt(t/tau))", {"tau": "time"}, True),
}
# Forms that neither overflow nor cancel under a vague prior. ln_K is exact where K underflows.
STABLE_FORMS = {
    "(1 + k*t)^(-s)": "exp(-s*log1p(k*t))",
    "(1 + t/b)^(-s)": "exp(-s*softplus(log(t) - ln_b))",
    "log(1 + t/s)": "softplus(log(t) - ln_s)",
    "t^h/(K^h + t^h)": "1/(1 + (K/t)^h)",
    "(K/t)^h": "exp(h*(ln_K - log(t)))",
    "(t/s)^b": "exp(b*(log(t) - ln_s))",
    "(k*t)^b": "exp(b*(log(t) + ln_k))",
    "log(t/K)": "(log(t) - ln_K)",
    "log(K)": "ln_K",
    "k/(k - c)*(exp(-c*t) - exp(-k*t))": "k*t*mean_decay(c*t, k*t)",
    "1 - exp(": "-expm1(",
}
PRIORS = ("jeffreys", "flat", "informative", "vague")
FAMILIES = ("gaussian", "unknown-noise", "binomial", "poisson")


def extend_to_complex_step(function, derivative):
    """Extend a real function to complex steps, without overflow or loss of the imaginary part."""

    def evaluate_function(x):
        if np.isrealobj(x):
            return function(x)
        return function(x.real) + 1j * (derivative(x.real) * x.imag)

    return evaluate_function


def compute_mean_decay(x, y):
    """Return (exp(−x) − exp(−y))/(y − x), without cancellation."""
    low, gap = np.where(x.real < y.real, x, y), np.where(x.real < y.real, y - x, x - y)
    series = 1 - gap / 2 + gap**2 / 6 - gap**3 / 24
    return np.exp(-low) * np.where(gap.real < 1e-3, series, -FUNCTIONS["expm1"](-gap) / gap)


FUNCTIONS = {
    "mean_decay": compute_mean_decay,
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "tanh")},
    "expm1": extend_to_complex_step(np.expm1, np.exp),
    "log1p": extend_to_complex_step(np.log1p, lambda x: 1 / (1 + x)),
    "softplus": extend_to_complex_step(lambda x: np.logaddexp(0, x), special.expit),
    "erf": extend_to_complex_step(special.erf, lambda x: 2 * np.exp(-x * x) / np.sqrt(np.pi)),
    "Phi": extend_to_complex_step(special.ndtr, lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi)),
    "logistic": extend_to_complex_step(
        special.expit, lambda x: special.expit(x) * special.expit(-x)
    ),
}


class Design(NamedTuple):
    """A time constant is about ``center``, and at most ``max_ratio`` times that."""

    levels: tuple
    center: float
    spread: float
    max_ratio: float


DESIGNS = {
    "zero": Design((0, 1, 2, 4, 8, 16), 4, 3, 25),
    "log-spaced": Design((1e2, 1e3, 1e4, 1e5, 1e6, 1e7), 5e4, 5e4, 5e4),
    "years": Design((1990, 1996, 2002, 2008, 2014, 2020), 2005, 10, 10),
}


class Case(NamedTuple):
    """``unknown`` is None, or the df and the power of the likelihood (1 + 2·misfit/df)^−power."""

    formula: str
    priors: dict
    is_jeffreys: bool
    family: str
    levels: np.ndarray
    n: np.ndarray
    sigma: float
    means: np.ndarray
    unknown: tuple | None


def list_case_names():
    """Cross laws, designs and priors, and give each combination half of the families, in turn.

    A law that can be negative has no counts, and only a probability has binomial ones.
    """
    names = []
    for indexed in product(*map(enumerate, (LAWS, DESIGNS, PRIORS, FAMILIES))):
        indices, parts = zip(*indexed, strict=True)
        is_probability = LAWS[parts[0]][2]
        is_valid = {"binomial": is_probability, "poisson": is_probability is not None}
        if sum(indices) % 2 == 0 and is_valid.get(parts[-1], True):
            names.append("/".join(parts))
    return names


@cache
def compile_formula(formula):
    for plain, stable in STABLE_FORMS.items():
        formula = formula.replace(plain, stable)
    return compile(formula.replace("^", "**"), "<law>", "eval")


def compute_predictions(formula, levels, parameters):
    """Evaluate the formula as Python, with the levels on a new first axis."""
    shape = np.broadcast_shapes(*map(np.shape, parameters.values()))
    with np.errstate(all="ignore"):
        logs = {f"ln_{name}": np.log(value) for name, value in parameters.items()}
        namespace = FUNCTIONS | logs | parameters | {"t": levels.reshape(-1, *[1] * len(shape))}
        return eval(compile_formula(formula), namespace)


def choose_prior(role, kind, design, is_probability, rng):
    """Return a parameter's typical value and its prior."""
    center, spread = design.center, design.spread
    if role in ("location", "intercept", "slope"):
        typical, middle, scale = {
            "location": (center, center, 2 * spread),
            "intercept": (-center / spread, 0, 2 + center / spread),
            "slope": (1 / spread, 0, 1 / spread),
        }[role]
        if kind == "informative":
            return typical, rng.choice([priors.build_normal, priors.build_cauchy])(middle, scale)
        if kind == "vague":
            return typical, priors.build_normal(0, 1000 * max(scale, 1))
        return typical, priors.build_signed_range(middle - 3 * scale, middle + 3 * scale)
    if role == "fraction" or (role == "gain" and is_probability):
        shapes = {"informative": (2, 1.5), "vague": (0.001, 0.001)}.get(kind)
        prior = priors.build_beta(*shapes) if shapes else priors.build_range(0, 1)
        return 0.15 if role == "fraction" else 0.8, prior
    typical, max_ratio = {
        "gain": (10, 10),
        "flux": (10 / center, 10),
        "time": (center, design.max_ratio),
        "rate": (1 / center, design.max_ratio),
        "width": (spread, 10),
        "shape": (1.5, 4),
        "decay": (0.25, 8),
    }[role]
    if kind == "informative":
        options = [
            priors.build_gamma(2, 1 / typical),
            priors.build_lognormal(round(float(np.log(typical)), 2), 1),
            priors.build_loguniform(typical / 30, typical * 30),
            priors.build_half_cauchy(typical),
        ]
    elif kind == "vague":
        options = [
            priors.build_gamma(0.001, 0.001),
            priors.build_lognormal(0, 30),
            priors.build_loguniform(1e-30, 1e30),
        ]
    else:
        options = [priors.build_range(0, typical * max_ratio)]
    return typical, options[rng.integers(len(options))]


def build_case(name):
    law, design_name, prior_kind, family = name.split("/")
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    (formula, roles, _), design = LAWS[law], DESIGNS[design_name]
    levels, true_values, case_priors = np.array(design.levels, float), {}, {}
    for parameter, role in roles.items():
        typical, prior = choose_prior(role, prior_kind, design, family == "binomial", rng)
        jitter = 0.002 if role in ("location", "intercept", "slope") else 0.2
        true_values[parameter] = typical * (1 + jitter * rng.uniform(-1, 1))
        if prior_kind == "vague" and role in ("time", "rate"):
            # A huge exponent makes a step at each level, with a narrow peak of likelihood on it.
            steps = np.log(levels[levels > 0]) * (1 if role == "time" else -1)
            steps = np.add.outer(steps, np.outer([-1, 1], np.logspace(-4, 0, 5))).ravel()
            prior = prior._replace(edges=np.union1d(prior.edges, steps[steps < prior.edges[-1]]))
        case_priors[parameter] = prior
    expected = compute_predictions(formula, levels, true_values)
    n = rng.choice([10, 40, 400]) * (rng.integers(1, 4, 6) if rng.random() < 0.3 else np.ones(6))
    sigma, unknown = float(f"{0.2 * np.abs(expected).max():.2g}"), None
    if family == "binomial":
        means = rng.binomial(n.astype(int), expected) / n
    elif family == "poisson":
        means = rng.poisson(n * expected) / n
    else:
        means = rng.normal(expected, sigma / np.sqrt(n))
    if family == "unknown-noise":
        # The scale of the misfit is arbitrary here, and a df near 0 stands for no replicates.
        factor = 10.0 ** rng.integers(-3, 4)
        df, power = [(1e-12, 2.0), (1e-12, 3.0), (6.0, 6.0), (54.0, 30.0)][rng.integers(4)]
        sigma, unknown = sigma * factor, (df / factor**2, power)
    is_jeffreys = prior_kind == "jeffreys"
    return Case(formula, case_priors, is_jeffreys, family, levels, n, sigma, means, unknown)
