"""Dash components shared by the pages. The scripts in assets/js find them by data attribute."""

from collections.abc import Iterable
from typing import Any

from dash import dcc, html
from markupsafe import Markup

from dashboard.server.remote import Child, Children

Attributes = dict[str, Any]  # `Any`, since the keyword arguments of components differ in type

NAVIGATION = {
    "": "Explore",
    "figure-5": "Fig. 5",
    "gallery": "Gallery",
    "guide": "Guide",
    "experiment": "Experiment",
}


def build_data_attributes(**values: object) -> Attributes:
    """Return a ``data-NAME`` attribute for each keyword argument that is not None."""
    return {f"data-{name}": str(value) for name, value in values.items() if value is not None}


def build_aria_attributes(**values: object) -> Attributes:
    """Return an ``aria-NAME`` attribute for each keyword argument."""
    return {f"aria-{name}": str(value) for name, value in values.items()}


def build_page(
    path: str,
    *children: Child,
    actions: Iterable[Child] = (),
    script: str = "",
    css_class: str = "document",
) -> html.Div:
    """Return a page with the site header and the connection banner.

    Parameters
    ----------
    path : str
        The key in `NAVIGATION` to mark as the current page.
    *children : Child
        The content of the ``<main>`` element.
    actions : iterable of Child
        Buttons for the header.
    script : str
        The name of the page's module in assets/js, or "" for none.
    css_class : str
        CSS classes to add to ``page``.

    Returns
    -------
    html.Div
    """
    links = [
        html.A(
            label,
            href=f"./{link_path}",
            **(build_aria_attributes(current="page") if link_path == path else {}),
        )
        for link_path, label in NAVIGATION.items()
    ]
    brand = html.A([html.Span(className="logo"), "Occam Canvas"], href="./", className="brand")
    header = html.Header(
        [
            brand,
            html.Nav(links, **build_aria_attributes(label="Pages")),
            html.Div(list(actions), className="actions"),
        ]
    )
    banner = html.Div(id="connection", role="alert", hidden=True)
    loader = [dcc.Store(id="script", data=script), dcc.Store(id="script-started")] if script else []
    return html.Div(
        [header, banner, html.Main(list(children)), *loader], className=f"page {css_class}"
    )


def build_button(
    label: Children,
    icon: str = "",
    css_class: str = "",
    title: str | None = None,
    **attributes: Any,
) -> html.Button:
    """Return a button with an optional icon.

    Parameters
    ----------
    label : Children
        The visible text. If empty, `title` becomes the accessible name.
    icon : str
        The CSS class of the icon, or "" for none.
    css_class : str
        The button's CSS classes.
    title : str, optional
        The tooltip.
    **attributes
        Passed to `html.Button`.

    Returns
    -------
    html.Button
    """
    content = []
    if icon:
        content.append(html.Span(className=f"icon {icon}"))
    if label:
        content.append(html.Span(label))
    aria_label = build_aria_attributes(label=title) if not label else {}
    return html.Button(
        content, type="button", className=css_class, title=title, **aria_label, **attributes
    )


def _wrap_in_label(
    label: Children, control: Child, css_class: str, **attributes: Any
) -> html.Label:
    return html.Label(
        [html.Span(label, className="label"), control], className=f"field {css_class}", **attributes
    )


def build_input_field(
    name: str, label: Children, css_class: str = "number", placeholder: str | None = None
) -> html.Label:
    """Return a labelled text input.

    Parameters
    ----------
    name : str
        The dotted path of the value, which sets ``data-field`` and the input's id.
    label : Children
        The visible label.
    css_class : str
        CSS classes to add to ``field``.
    placeholder : str, optional
        The text shown while the input is empty.

    Returns
    -------
    html.Label
    """
    text_input = dcc.Input(
        id=f"field-{name.replace('.', '-')}",
        placeholder=placeholder,
        autoComplete="off",
        spellCheck=False,
    )
    return _wrap_in_label(label, text_input, css_class, **build_data_attributes(field=name))


def build_select(
    label: Children, children: Iterable[html.Option] = (), **attributes: Any
) -> html.Label:
    return _wrap_in_label(label, html.Select(list(children)), "choice", **attributes)


def build_toggle(label: Children, **attributes: Any) -> html.Button:
    return build_button(
        label, css_class="toggle", **build_aria_attributes(pressed="false"), **attributes
    )


def build_choice_button(group: str, value: str, title: str, detail: str = "") -> html.Button:
    """Return one button of a mutually exclusive group, initially unselected.

    Parameters
    ----------
    group, value : str
        The group's name and this button's value, stored as data attributes.
    title, detail : str
        The bold first line and the description below it.

    Returns
    -------
    html.Button
    """
    content = [html.Strong(title), html.Span(detail)]
    attributes = build_aria_attributes(pressed="false") | build_data_attributes(
        choice=group, value=value
    )
    return html.Button(content, type="button", className="answer", **attributes)


def build_row(*children: Child, **attributes: Any) -> html.Div:
    return html.Div(list(children), className="row", **attributes)


def build_section(title: Children, *children: Child, **attributes: Any) -> html.Section:
    return html.Section([html.H3(title), *children], **attributes)


def build_hint(text: Children, **attributes: Any) -> html.P:
    return html.P(text, className="hint", **attributes)


def build_table(headings: Iterable[Children], rows: Iterable[Iterable[Children]]) -> html.Table:
    """Return a table with column `headings`. The first cell of each row is its row header."""
    body = [html.Tr([html.Th(name, scope="row"), *map(html.Td, cells)]) for name, *cells in rows]
    return html.Table(
        [
            html.Thead(html.Tr([html.Th(heading, scope="col") for heading in headings])),
            html.Tbody(body),
        ]
    )


def build_html_container(markup: Markup, **attributes: Any) -> html.Div:
    """Return a container that the page's script fills with the trusted HTML in `markup`."""
    return html.Div(**build_data_attributes(html=markup), **attributes)
