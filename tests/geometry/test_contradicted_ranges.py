"""Robustness widens what the data contradict, and a table's column can name the condition."""

import pandas as pd
import pytest

from geometry import compare, evaluate, load_scene, robustness

LEVELS = [0, 0.5, 1, 2, 4, 8, 16, 32]
RATES = [0.03, 0.82, 1.49, 2.31, 3.42, 4.05, 4.61, 4.72]
WIDE = {"range": [0, 10]}


def build_scene(plateau=WIDE, half=WIDE, name="conc"):
    def build_model(label, law, *fields):
        parameters = [{"name": key} | field for key, field in zip("VK", fields, strict=True)]
        constants = {} if name == "conc" else {"conc": 1}
        source = {"law": law, "parameters": parameters, "constants": constants}
        return {"name": label, "source": source} | (
            {} if "prior" in fields[0] else {"prior": "flat"}
        )

    models = [
        build_model("MM", "V*conc/(K + conc)", plateau, half),
        build_model("Exp", "V*(1 - exp(-conc/K))", WIDE, WIDE),
    ]
    fields = {"conditions": {"name": name, "values": LEVELS}, "n": 1, "noise": {"sigma": 0.1}}
    return load_scene({"version": 4, "models": models} | fields)


def test_a_range_with_a_pile_up_is_widened_first():
    changes = robustness(build_scene(half={"range": [0, 1]}), RATES)
    sentence = changes.attrs["sentence"]
    assert sentence.startswith("MM’s posterior piles up at the upper end of K’s range, 1.")
    assert "The winner changes" in sentence
    expected = compare(build_scene(), RATES).log_bayes_factor()
    assert changes["log_bayes_factor"][1] == pytest.approx(expected, abs=1e-4)


def test_a_prior_in_conflict_is_widened_first():
    changes = robustness(build_scene(plateau={"prior": "normal(20, 1)"}), RATES)
    assert changes.attrs["sentence"].startswith("The data conflict with MM’s prior")
    expected = compare(build_scene(plateau={"prior": "normal(20, 10)"}), RATES).log_bayes_factor()
    assert changes["log_bayes_factor"][1] == pytest.approx(expected, abs=1e-4)


def test_a_constant_named_as_the_condition_column_becomes_the_condition():
    table, roles = pd.DataFrame({"conc": LEVELS, "y": RATES}), {"condition": "conc", "value": "y"}
    frame = evaluate(build_scene(name="delay"), table, **roles).frame
    expected = compare(build_scene(), RATES).log_bayes_factor()
    assert frame["log_bayes_factor"][0] == pytest.approx(expected)
