"""Reading curves from SVG files and digitised traces."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from geometry import InputError, compare
from geometry.files import read_curves
from geometry.files.drawings import ShapeRole, read_drawing
from geometry.shapes.path_data import Subpath
from tests.scenes import make_pair_scene

SAMPLES = Path(__file__).parents[2] / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def measure_length_and_distance(shape, points):
    """Return the length of `shape` and the maximum distance from it to `points`."""
    terms = compare(make_pair_scene(shape, n=1), points).terms(1)
    return np.exp(terms.volume.flat[0]), np.sqrt(2 * terms.misfit.max())


def make_svg(body, root='viewBox="0 0 100 100"'):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {namespaces} {root} fill="none" stroke="black">{body}</svg>'.encode()


@pytest.mark.parametrize("name", [name for name in EXPECTED if "curves" in EXPECTED[name]])
def test_svg_samples_match_expected_curves(name):
    shapes = read_curves(SAMPLES / name).shapes
    for shape, expected in zip(shapes, EXPECTED[name]["curves"], strict=True):
        length, distance = measure_length_and_distance(shape, expected["through"])
        assert distance < 1e-3
        assert length == pytest.approx(expected.get("length", length), abs=1e-5)
        np.testing.assert_allclose(shape.trace_points()[0], expected["through"][0], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("transform-origin", [[(90, -10), (80, -30)]]),
        ("descendant-css", [[(5, -90), (95, -90)], [(10, -80), (40, -30), (90, -20)]]),
        ("ns0-prefix", [[(10, -10), (30, -20), (50, -15)]]),
    ],
)
def test_styled_and_prefixed_samples_match_expected_points(name, points):
    shapes = read_curves(SAMPLES / "drawings" / f"{name}.svg").shapes
    assert [list(shape.points) for shape in shapes] == points


LINE = '<line id="a" x2="10"/>'


@pytest.mark.parametrize(
    ("body", "length", "through"),
    [
        ('<rect x="1" y="2" width="10" height="20"/>', 60, [11, -22]),
        ('<rect width="10" height="20" rx="2"/>', 44 + 4 * np.pi, [10, -2]),
        ('<rect width="50%" height="10%"/>', 120, [50, -10]),
        ('<ellipse rx="4" ry="2" transform="rotate(90) scale(1 2)"/>', 8 * np.pi, [0, 4]),
        ('<polygon points="0,0 3,0 3,4"/>', 12, [3, -4]),
        ('<polyline points="0 0 3 0 3 4"/>', 7, [3, -4]),
        ('<path d="M0 0A1 1 0 0 0 20 0"/>', 10 * np.pi, [10, -10]),
        ('<path d="M0 0A10 10 0 1 1 10 10"/>', 15 * np.pi, [20, 0]),
        ('<path d="M0 0A0 5 0 0 0 20 0"/>', 20, [10, 0]),
        (f'<defs>{LINE}</defs><use xlink:href="#a" y="5" transform="scale(2)"/>', 20, [20, -10]),
        (f'<symbol id="s">{LINE}</symbol><use href="#s" x="5"/>', 10, [15, 0]),
        (
            f'<symbol id="s" viewBox="0 0 10 10">{LINE}</symbol><use href="#s" width="30" '
            'height="30"/>',
            30,
            [30, 0],
        ),
        (f'<svg x="10" width="50" height="50" viewBox="0 0 10 10">{LINE}</svg>', 50, [60, 0]),
        (f'<svg x="10" y="5">{LINE}</svg>', 10, [20, -5]),
        ('<line x2="10" style="transform: translate(5px, 5px)"/>', 10, [15, -5]),
        ('<svg width="10" height="10" viewBox="0 0 1 1"/><line x2="50%"/>', 50, [50, 0]),
        (
            f'<style>defs line {{ scale: 2 }}</style><defs>{LINE}</defs><use href="#a"/>',
            10,
            [10, 0],
        ),
        (f'<a><g transform="rotate(90 10 0)">{LINE}</g></a>', 10, [10, 10]),
    ],
)
def test_elements_and_transforms_give_expected_geometry(body, length, through):
    (shape,) = read_curves(make_svg(body)).shapes
    assert measure_length_and_distance(shape, through) == pytest.approx((length, 0), abs=1e-6)


@pytest.mark.parametrize(
    "root", ['viewBox="-50 20 100 100" width="3in" height="100%"', 'width="20cm" height="9cm"', ""]
)
def test_coordinates_are_in_root_user_units(root):
    (shape,) = read_curves(make_svg('<line y1="30" x2="10" y2="40"/>', root)).shapes
    np.testing.assert_allclose(shape.points, [[0, -30], [10, -40]], atol=1e-9)


@pytest.mark.parametrize(
    "hidden",
    [
        '<g display="none"><circle r="1"/></g>',
        '<g visibility="hidden"><circle r="1"/></g>',
        '<g style="opacity:0"><circle r="1" opacity="1"/></g>',
        '<circle r="1" stroke="none"/>',
        '<style>g > [r="1"] { stroke: none !important }</style><g><circle r="1" '
        'style="stroke: red"/></g>',
        "<style>@media screen { g { opacity: 0 } } @media print { line { display: none } }</style>"
        '<g><circle r="1"/></g>',
        '<circle r="1" transform="scale(0)"/><x:circle xmlns:x="urn:x" r="1"/>',
        '<defs><symbol id="glyph0-1"><circle r="1"/></symbol></defs><use href="#glyph0-1"/>',
        '<circle r="1" class="off"/><style>.off { display: none }</style>',
        '<marker><circle r="1"/></marker><mask><circle r="1"/></mask><symbol><circle '
        'r="1"/></symbol>',
        '<image href="other.svg"/><use href="other.svg#a"/><text>Label</text><circle r="0"/>',
    ],
)
def test_hidden_shapes_are_ignored(hidden):
    assert read_curves(make_svg(hidden + LINE)).names == ["a"]


def test_utf_16_and_illustrator_entities_are_parsed():
    prologue = '<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE svg [<!ENTITY ns "urn:x">]>'
    text = prologue + make_svg('<line id="größe" x2="10"/>', 'xmlns:i="&ns;"').decode()
    assert read_curves(text.encode("utf-16")).names == ["größe"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (make_svg('<path d="M0 0L5 5 oops 7 7"/>'), "unexpected 'o'"),
        (make_svg('<line x2="1" transform="spin(3)"/>'), "transform"),
        (make_svg('<g id="g"><use href="#g"/></g>'), "uses itself"),
        (make_svg('<line x2="1" style="transform: rotate(var(--a))"/>'), "transform"),
        (make_svg('<line x2="3furlongs"/>'), "x2 of 'line'"),
        (make_svg(f'<path d="M0 0{"h1" * 2001}"/>'), "2,001 pieces"),
        (make_svg(LINE * 1001), "1,000 curves"),
        (make_svg(f"<style>a{' g' * 12} {{fill: red}}</style>{'<g>' * 60}{'</g>' * 60}"), "steps"),
        (make_svg(f"<style>{'@layer {' * 20_000}</style>"), "nest"),  # PyMC allows 10,000 calls
        (make_svg(LINE)[:-3], "not valid XML"),
        (make_svg(""), "no visible"),
        (b'<!DOCTYPE svg [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + make_svg("&b;"), "entities"),
        (b'<!DOCTYPE svg [<!ENTITY a SYSTEM "other.txt">]>' + make_svg("&a;"), "entities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_svg_is_rejected(data, message):
    with pytest.raises(InputError, match=message):
        read_curves(data)


@pytest.mark.parametrize(
    ("d", "control"), [("M0 0Q1 2 3 0S5 2 6 0", 3), ("M0 0C1 2 2 2 3 0S5 2 6 0", 4 - 2j)]
)
def test_s_mirrors_only_a_cubics_handle(d, control):
    assert Subpath.from_path_data(d).steps[1].controls[0] == control
    (shape,) = read_curves(make_svg(f'<path d="{d}"/>')).shapes
    assert Subpath.from_path_data(shape.d).steps[1].controls[0] == control.conjugate()


def render_matplotlib_svg():
    """Return Matplotlib's drawing of two lines, with a grid, markers, labels and a legend."""
    figure, file, t = Figure(), io.BytesIO(), np.linspace(0, 5, 400)
    axes = figure.subplots()
    axes.plot(t, np.exp(-t), label="Exponential", gid="Exponential")
    axes.plot(t, 1 / (1 + t), "k.-", label="Power", gid="Hyperbola")
    axes.set(title="Forgetting", xlabel=r"Delay $\tau$")
    axes.grid()
    axes.legend()
    figure.savefig(file, format="svg")
    return file.getvalue()


def test_matplotlib_svg_yields_lines_and_frame_but_no_glyphs():
    names, _, _, roles, _ = read_drawing(render_matplotlib_svg(), 30)
    curves = [name for name, role in zip(names, roles, strict=True) if role == ShapeRole.CURVE]
    assert curves == ["Exponential", "Hyperbola"]
    assert roles[0] == ShapeRole.BACKGROUND
    assert read_curves(render_matplotlib_svg()).names == names


def test_long_noisy_trace_is_accepted_only_with_smoothing():
    x = np.linspace(0, 6, 3000)
    noisy = np.transpose([x, 1000 * np.sin(x)]) + np.random.default_rng(0).normal(
        size=(3000, 2)
    ) * [0.01, 10]
    data = "\n".join(f"{a},{b}" for a, b in noisy).encode()
    with pytest.raises(InputError, match="smoothing"):
        read_curves(data)
    (shape,) = read_curves(data, smooth=0.005).shapes
    assert len(shape.points) <= 10
    x, y = shape.trace_points().T
    assert np.abs(y - 1000 * np.sin(x)).max() < 60
