"""Maintain a model's `Provenance`, and discard supplied values with the model that they describe.

An edit that changes only the numbers in a formula, or reshapes a drawing, revises the model. Any
other new formula or drawing replaces it.
"""

import re
from collections.abc import Iterable

from geometry.base.errors import InputError
from geometry.base.limits import MAX_CONDITIONS
from geometry.comparison.model import Model, Provenance
from geometry.editing.model_names import make_unique_name
from geometry.formulas.grammar import parse_formula
from geometry.formulas.nodes import Node, list_subexpressions, make_call, make_leaf, reduce_nodes
from geometry.formulas.source import Constant, ModelSource, Parameter
from geometry.formulas.source_parser import strip_left_side
from geometry.scene.scene import Scene

_WILDCARD = make_leaf("#number")
_IMPLICIT_VARIABLES = ("t", "u", "x", "y")


def update_provenance(model: Model, **changes: object) -> Model:
    """Return ``model`` with ``changes`` applied to the fields of its `Provenance`."""
    return model.replace(provenance=model.provenance.replace(**changes))


def mark_as_set(model: Model, setting: Parameter | Constant) -> Model:
    """Record that the user set ``setting``, even if a supplied one has the same values."""
    settings = [supplied for supplied in model.provenance.settings if supplied != setting]
    return update_provenance(model, settings=settings)


def with_default_name(model: Model, name: str) -> Model:
    """Return ``model`` with a ``name`` that the user did not type."""
    return update_provenance(model.replace(name=name), name=name)


def with_default_source(model: Model, source: ModelSource) -> Model:
    """Return ``model`` with a starter ``source`` in place of its shape or formulas."""
    supplied = Provenance.from_source(source)
    return update_provenance(
        model.replace(shape=None, source=source),
        formulas=supplied.formulas,
        settings=supplied.settings,
    )


def rewrite_source(model: Model, source: ModelSource) -> Model:
    """Return ``model`` with a ``source`` that states the same law in other units or names."""
    assert model.source
    old_texts, new_texts = [*model.source.texts.values()], [*source.texts.values()]
    rewritten = dict(zip(old_texts, new_texts, strict=False))
    formulas = [rewritten.get(text, text) for text in model.provenance.formulas]
    return update_provenance(model.replace(source=source), formulas=formulas)


def discard_description(model: Model, index: int, other_names: Iterable[str]) -> Model:
    """Return a replaced model without its supplied name, and detached from its example."""
    if model.has_supplied_name and not re.fullmatch(r"Model \d+", model.name):
        model = with_default_name(model, make_unique_name([*other_names], f"Model {index + 1}"))
    return update_provenance(model, example="")


def record_replacement(scene: Scene, index: int) -> Scene:
    """Return the scene after the model at ``index`` was replaced by another formula or drawing."""
    model = discard_description(scene.models[index], index, scene.names)
    if not model.source:
        model = update_provenance(model, formulas=(), settings=())
    return scene.with_model(index, model)


class FormulaComparison:
    """Compare the formulas of ``model`` with those of ``new_source``, ignoring their numbers."""

    def __init__(self, model: Model, new_source: ModelSource, given_names: tuple[str, ...]) -> None:
        assert model.source
        self._model, self._old_source, self._new_source = model, model.source, new_source
        self._given_names = given_names
        parameter_names = [parameter.name for parameter in model.source.parameters]
        self._variables = {*parameter_names, *given_names, *_IMPLICIT_VARIABLES}
        self._new_patterns = self._to_patterns(new_source.texts.values())

    @property
    def is_revision(self) -> bool:
        return self._to_patterns(self._old_source.texts.values()) == self._new_patterns

    @property
    def _retained_formulas(self) -> list[str]:
        """The supplied formulas that the new ones equal or, unless they are one name, contain."""
        parts = [part for part in list_subexpressions(*self._new_patterns) if part.arguments]
        formulas = self._model.provenance.formulas
        return [
            text
            for text, pattern in zip(formulas, self._to_patterns(formulas), strict=True)
            if pattern in (*self._new_patterns, *parts)
        ]

    @property
    def expired_names(self) -> set[str]:
        """The names that supplied formulas used, and that no retained formula uses."""

        def collect_names(texts: Iterable[str]) -> set[str]:
            return {name for text in texts for name in self._parse_text(text).names}

        supplied = collect_names(self._model.provenance.formulas)
        return supplied - collect_names(self._retained_formulas)

    @property
    def supplied_formulas(self) -> list[str]:
        """The retained formulas, and the new ones for which expired names get default ranges."""
        expired_names = self.expired_names
        new_texts = [
            text
            for text in self._new_source.texts.values()
            if self._parse_text(text).names & expired_names
        ]
        return [*dict.fromkeys([*self._retained_formulas, *new_texts])][:MAX_CONDITIONS]

    def _parse_text(self, text: str) -> Node:
        known = (*self._old_source.names, *self._given_names)
        try:
            return parse_formula(strip_left_side(text, ""), (*self._given_names, "t"), known).node
        except InputError:  # with a stored shape, the text need not parse
            return make_leaf(f"#{text}")

    def _to_patterns(self, texts: Iterable[str]) -> list[Node]:
        """Replace each part with no variable by a wildcard, unless it is the whole formula."""

        def to_pattern(part: Node, *arguments: Node) -> Node:
            if not part.names & self._variables:
                return _WILDCARD
            if part.operation in ("+", "*"):
                arguments = tuple(sorted(arguments, key=lambda argument: argument.serial))
            return make_call(part.operation, *arguments) if arguments else part

        return [
            reduce_nodes([node], to_pattern)[0] if node.names & self._variables else node
            for node in map(self._parse_text, texts)
        ]
