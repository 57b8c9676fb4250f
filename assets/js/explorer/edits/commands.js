// Buttons and shortcuts. `data-op` requests an edit, `data-show` changes the view state, and
// `data-command` is handled here. A menu or checkbox puts its value in the field `data-key`.

import { $, $$, delegateEvent, findClosest, isTyping, setPressed } from "../../dom.js";
import { downloadScene } from "../dialogs/sharing.js";
import { offerConfirmation } from "../frame/notices.js";
import { getElementCentre, Plot } from "../frame/plot.js";
import { findSceneTable } from "../tables.js";
import { findModelIndex, hasNativeUndo } from "./inputs.js";

/** @type {Record<string, Point>} */
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

/** @typedef {import("./tools.js").DrawingTools} DrawingTools */
/** @typedef {Record<string, (() => unknown) | undefined>} Actions */

/** @type {(control: PageElement, json?: string) => any} */
function readControlFields(control, json) {
  const { key } = control.dataset;
  const value = control.type === "checkbox" ? control.checked : control.value;
  return { ...JSON.parse(json || "{}"), ...(key && { [key]: value }) };
}

/** @type {(session: Session, tools: DrawingTools, viewport: import("../frame/plot.js").Viewport) => void} */
export function bindCommands(session, tools, viewport) {
  /** @param {PageElement} control */
  async function activateControl(control) {
    const { op, args, show } = control.dataset;
    if (control.role === "tab")
      for (const tab of $$("[role=tab]")) tab.ariaSelected = String(tab === control);
    if (!op) return session.updateViewState(readControlFields(control, show));
    const edit = { op, ...readControlFields(control, args) };
    if (findClosest(control, "#tools")) tools.selectTool("move");
    if (findClosest(control, "#tools [data-of-model]")) edit.model = session.shown.model;
    if (op === "family" || op === "reread") await session.settled();
    if (op === "family") edit.trail = session.history.findFamilyTrail(edit.name);
    if (op === "reread") edit.table = findSceneTable(session.scene);
    if (op === "open") session.shown = { ...session.shown, model: 0, boxed: false };
    const error = await session.commit(edit, { quiet: true });
    if (error?.field === "offer") offerConfirmation(session, edit, error);
    else if (error) session.emit("errorChanged", error);
    else if (op === "formula") $("#definition .code textarea")?.focus();
  }
  delegateEvent("click", "button:is([data-op], [data-show])", (button, { detail: clickCount }) => {
    if (clickCount < 2 || !button.dataset.op) activateControl(button); // a double click edits once
  });
  delegateEvent("change", ":is(select, input):is([data-op], [data-show])", activateControl);

  /** @type {Actions} */
  const commands = {
    undo: () => (tools.isUnfinished ? tools.removeLastPoint() : session.undo()),
    redo: session.redo,
    finish: () => tools.finish(),
    save: () => downloadScene(session),
  };
  delegateEvent("click", "[data-command]", ({ dataset }) => commands[dataset.command ?? ""]?.());
  delegateEvent(
    "pointerdown",
    "body",
    (_, { target }) =>
      findClosest(target, ".display") || $(".display[open]")?.removeAttribute("open"),
  );
  delegateEvent("click", "[data-tool]", ({ dataset }) => tools.selectTool(dataset.tool ?? "move"));
  session.on("queueChanged", () => {
    $("#tools [data-command=undo]").disabled = !session.history.past.length && session.isSettled;
    $("#tools [data-command=redo]").disabled = !session.history.future.length;
  });

  /** @type {PageElement | null} the focused element when the form became inert */
  let previousFocus = null;
  // The form is inert while it shows a model other than the active one.
  function markActiveModel() {
    const [{ model }, form] = [session.shown, $("#definition")];
    for (const row of $$("#models li")) {
      row.classList.toggle("active", findModelIndex(row) === model);
      setPressed($(".dot", row), findModelIndex(row) === model);
    }
    const isFormStale = session.isChangingModel || findModelIndex(form.firstElementChild) !== model;
    if (isFormStale === form.inert) return;
    if (isFormStale) previousFocus = $(":focus", form);
    form.inert = isFormStale;
    if (!isFormStale && !$(":focus")) previousFocus?.focus();
  }
  session.on("queueChanged", markActiveModel);
  session.on("frameRendered", markActiveModel);

  /** @param {number} factor */
  const createZoomAction = (factor) => () =>
    viewport.zoomAtPixel(new Plot(), factor, getElementCentre($("#plane .plot")));
  /** @type {Actions} */
  const ctrlShortcuts = { z: commands.undo, Z: commands.redo, y: commands.redo, s: commands.save };
  ctrlShortcuts.o = () => $("[data-dialog=open]").click();
  /** @type {Actions} */
  const plainShortcuts = {
    "+": createZoomAction(0.8),
    "=": createZoomAction(0.8),
    "-": createZoomAction(1.25),
    g: () => $("#snap").click(),
  };
  for (const button of $$("#tools [aria-keyshortcuts]"))
    plainShortcuts[button.ariaKeyShortcuts?.toLowerCase() ?? ""] = () => button.click();

  /** @type {(event: KeyboardEvent) => (() => unknown) | undefined} */
  function findKeyAction(event) {
    const { key, shiftKey, target } = event;
    if (event.ctrlKey || event.metaKey) {
      const letter = shiftKey ? key.toUpperCase() : key.toLowerCase();
      return hasNativeUndo(target) && !"so".includes(letter) ? undefined : ctrlShortcuts[letter];
    }
    if (key === "Escape" && $(".display[open]"))
      return () => [$(".display summary").focus(), $(".display summary").click()];
    if (isTyping(event)) return;
    const isMenu = Boolean(findClosest(target, "select, [type=range]"));
    if (tools.isDrawing && !isMenu) {
      if (key in ARROW_DIRECTIONS) return () => tools.moveCursor(ARROW_DIRECTIONS[key], shiftKey);
      if (key === " " && tools.cursor)
        return () => tools.addPoint(/** @type {Point} */ (tools.cursor));
      if (key === "Enter" && tools.isUnfinished) return commands.finish;
      if (key === "Backspace") return () => tools.removeLastPoint();
      if (key === "Escape") return () => tools.cancel();
    }
    if (key === "Escape" && session.shown.full) return () => session.updateViewState({ full: "" });
    const row = $$("#models li")[Number(key) - 1];
    if (row) return () => session.updateViewState({ model: findModelIndex(row), boxed: false });
    // Disable type-ahead in a closed menu, where a letter could be meant as a tool shortcut.
    const noop = isMenu && /^\S$/.test(key) ? () => {} : undefined;
    return findFocusedElementAction(session, event) ?? plainShortcuts[key.toLowerCase()] ?? noop;
  }

  addEventListener("keydown", (event) => {
    const areShortcutsEnabled =
      session.scene && !event.altKey && !event.defaultPrevented && !$("dialog[open]");
    const action = areShortcutsEnabled ? findKeyAction(event) : undefined;
    if (action === undefined) return;
    event.preventDefault();
    action();
  });
}

/**
 * Return the key's action on the focused tab, handle, model, probe or data point.
 * @type {(session: Session, event: KeyboardEvent) => (() => unknown) | undefined}
 */
function findFocusedElementAction(session, { key, shiftKey, target }) {
  const tab = findClosest(target, "[role=tab]");
  if (tab && ARROW_DIRECTIONS[key]?.[0]) {
    const tabs = $$("[role=tab]");
    const nextTab = tabs.at((tabs.indexOf(tab) + ARROW_DIRECTIONS[key][0]) % tabs.length);
    return () => [nextTab?.focus(), nextTab?.click()];
  }
  const nudgeTarget = findClosest(target, "[data-nudge]");
  if (!nudgeTarget) return;
  const edit = JSON.parse(nudgeTarget.dataset.nudge ?? "");
  if (edit.op === "nudge" && ["Delete", "Backspace"].includes(key))
    return () => session.commit({ ...edit, op: "delete" });
  if (!(key in ARROW_DIRECTIONS)) return;
  const stepSizes = new Plot(nudgeTarget).stepSizes;
  const offset = ARROW_DIRECTIONS[key].map(
    (sign, axis) => sign * stepSizes[axis] * (shiftKey ? 10 : 1),
  );
  return () => session.commit({ ...edit, by: offset }, { merge: nudgeTarget.dataset.nudge });
}
