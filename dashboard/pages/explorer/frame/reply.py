"""The explorer's main endpoint, which applies an edit and renders the resulting frame."""

from contextlib import suppress
from typing import NotRequired

from dashboard.figures.markup import render_thumbnail
from dashboard.figures.plane import build_plane_chart
from dashboard.pages.explorer.edits import AnyEdit, apply_edit, describe_side_effects
from dashboard.pages.explorer.edits.inputs import InputEdit
from dashboard.pages.explorer.edits.shapes import Edit
from dashboard.pages.explorer.edits.study import OpenScene, SetProbe
from dashboard.pages.explorer.frame import lists, maps, plane
from dashboard.pages.explorer.frame.verdict import render_verdict
from dashboard.pages.explorer.panes.context import PaneContext
from dashboard.pages.explorer.view_state import PANES, ViewState, list_tabs, render_macro
from dashboard.server.remote import HtmlReply, RecordJson, register_endpoint, to_error_reply
from geometry import PRESETS, InputError, Scene, to_link
from geometry.base.budget import limit_resources
from geometry.base.errors import BudgetExceededError
from geometry.base.formatting import format_list
from geometry.scene.presets import DEFAULT_PRESET, load_preset

_VERDICT_SECONDS = 0.4  # a slower verdict is requested separately, as a part


class FrameRequest(maps.MapsRequest):
    scene: Scene | None = None
    edit: AnyEdit | None = None
    shown: ViewState = ViewState()
    has_maps: bool = False  # whether the page already shows the maps of this scene and tab
    has_table: bool = False  # whether the page holds the table of the scene's data


class FrameReply(HtmlReply, maps.MapsReply):
    shown: RecordJson
    probe: list[float]  # as fractions of the view
    notice: NotRequired[str]
    # Unless the frame is live:
    scene: NotRequired[RecordJson]
    shared_scene: NotRequired[RecordJson]  # without private data, if the scene has any
    fragment: NotRequired[str]  # with private data, so it must not leave the browser
    link: NotRequired[str]  # the fragment for the address, and for sharing
    title: NotRequired[str]
    thumbnail: NotRequired[str]


@register_endpoint("frame", FrameRequest)
def handle_frame_request(request: FrameRequest) -> FrameReply | HtmlReply:
    """Return the edited scene's frame or, if the edit is rejected, the error and the old frame."""
    old_scene, edit = request.scene or load_preset(DEFAULT_PRESET), request.edit
    try:
        new_scene = apply_edit(edit, old_scene) if edit else old_scene
        reply = _render_frame(
            new_scene, _update_view_state(edit, old_scene, new_scene, request.shown), request
        )
        reply["notice"] = describe_side_effects(edit, old_scene, new_scene) if edit else ""
        return reply
    except InputError as error:
        unchanged: HtmlReply = (
            {"html": {}} if request.live else _render_frame(old_scene, request.shown, request)
        )
        unchanged["error"] = to_error_reply(_add_model_name(error, old_scene, request))
        return unchanged


def _update_view_state(
    edit: Edit | None, old_scene: Scene, new_scene: Scene, view_state: ViewState
) -> ViewState:
    """Activate a newly added model, and select the Fits tab when a preset is opened."""
    if edit and edit.op in ("add", "duplicate"):
        return view_state.replace(
            model=next(colour for colour in new_scene.colours if colour not in old_scene.colours)
        )
    if isinstance(edit, OpenScene) and edit.text in PRESETS and view_state.tab == "maps":
        return view_state.replace(tab="fits")  # falls back to "maps" if the scene has no Fits tab
    return view_state


def _add_model_name(error: InputError, scene: Scene, request: FrameRequest) -> InputError:
    """Replace the error's field path with the name of the invalid model, unless it was edited.

    Errors from opening a file keep their field path.
    """
    root, index, *subpath = [*error.field.split("."), ""]
    if not request.edit or request.edit.op == "open" or root == "offer":
        return error
    if root == "models" and index.isdigit() and int(index) < len(scene.models):
        if scene.colours[int(index)] != getattr(request.edit, "model", None):
            subject = "the formula " * error.reason.startswith(("has ", "is "))
            return InputError(f"in {scene.names[int(index)]}, {subject}{error.reason}")
        if subpath[1:2] in (["x"], ["y"]) and subpath[1] != getattr(request.edit, "name", None):
            return InputError(f"{subpath[1]} {error.reason}")
    return InputError(error.reason)


def _render_frame(scene: Scene, view_state: ViewState, request: FrameRequest) -> FrameReply:
    view_state, op = view_state.restrict_to_scene(scene), request.edit.op if request.edit else ""
    context = PaneContext.model_construct(scene=scene, table=None, shown=view_state)
    html = plane.render_overlay(scene, view_state, op if request.live else "")
    reply: FrameReply = {
        "html": html,
        "shown": view_state.model_dump(),
        "probe": plane.locate_probe_in_view(scene),
    }
    edit = request.edit
    is_probe_move = (
        isinstance(edit, SetProbe) and edit.condition is None and len(scene.conditions) > 1
    )
    if not (request.has_maps and is_probe_move and view_state.tab != "fits"):
        reply |= maps.add_plane_and_maps(context, request, html)
    is_observer_edit = isinstance(edit, InputEdit) and edit.name.startswith("observer.")
    if (
        (is_observer_edit or not request.live)
        and "pane" not in html
        and not view_state.list_map_names(scene)
    ):
        panes = PANES.get(view_state.top_tab, {})
        html["pane"] = render_macro(
            "frame/side", "pane", scene=scene, view_state=view_state, panes=panes
        )
    if not request.live:
        html |= lists.render_all_forms(scene, view_state, request.has_table)
        html["tabs"] = render_macro(
            "frame/side", "tabs", tabs=list_tabs(scene), view_state=view_state
        )
        fragment = to_link(scene, "", include_private=True)
        reply |= {"scene": scene.to_dict(), "fragment": fragment, "link": fragment}
        if (shared_scene := scene.redact_private_data()) is not scene:
            reply |= {"shared_scene": shared_scene.to_dict(), "link": to_link(shared_scene, "")}
        reply |= {
            "title": scene.title or format_list(scene.names),
            "thumbnail": render_thumbnail(build_plane_chart(scene)),
        }
    elif isinstance(edit, InputEdit):  # a slider in the data form or the model form
        html |= (
            lists.render_data_form(scene, request.has_table)
            if edit.model is None
            else lists.render_model_form(scene, view_state)
        )
    with suppress(InputError, BudgetExceededError), limit_resources(_VERDICT_SECONDS):
        html |= render_verdict(scene, context.verdict_results)
    return reply
