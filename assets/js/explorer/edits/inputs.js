// Text inputs, menus and sliders. Each is named after an edit in dashboard/pages/explorer/edits.

import { $, $$, delegateEvent, findClosest, showError, TEXT_INPUT_SELECTOR } from "../../dom.js";
import { sleep } from "../../remote.js";
import { offerConfirmation } from "../frame/notices.js";
import { PRIOR_RESETTING_OPS } from "../history.js";

const CONTROL_SELECTOR = ":is(#workspace, #share-fields) [name]";
const TYPING_DEBOUNCE_MS = 500;
// May be valid only together.
const INTERDEPENDENT_NAME_PATTERN = /^(x|y|law|density|prior|low|high|value|shape|data)\b/;

/**
 * User input that a control displays instead of the server's text.
 * `serverText` is the server's text at the time the draft was rejected.
 * @typedef {{text: string, status: "sent" | "accepted" | "rejected", serverText?: string, reason?: string}} Draft
 */

/** @typedef {{input: PageElement, draft: Draft}} RelatedDraft a related input's unaccepted draft */

/** @type {Map<string, Draft>} by the control's id */
const drafts = new Map();

/** @param {EventTarget | null} target */
export function findModelIndex(target) {
  const container = findClosest(target, "[data-model]");
  return container ? Number(container.dataset.model) : undefined;
}

/** @param {PageElement} control unaccepted if its draft is pending or rejected */
const isUnaccepted = ({ id }) => (drafts.get(id)?.status ?? "accepted") !== "accepted";

/** @param {EventTarget | null} target uses native undo if its draft is rejected or unsent */
export function hasNativeUndo(target) {
  const input = findClosest(target, TEXT_INPUT_SELECTOR);
  const draft = drafts.get(input?.id ?? "");
  return Boolean(input && draft && (draft.reason || "onChange" in input.dataset));
}

/** @param {PageElement} control */
function readControlText({ type, checked, value, dataset }) {
  if (type === "checkbox") return String(checked);
  return "oneLine" in dataset ? value.replaceAll("\n", " ") : value;
}

/** @type {(control: PageElement) => RelatedDraft[]} those that `control` may make valid */
function findRelatedDrafts(control) {
  return $$(
    `:is(${TEXT_INPUT_SELECTOR})[name]`,
    findClosest(control, "section") ?? control,
  ).flatMap((input) => {
    const draft = drafts.get(input.id);
    const isRelated =
      input !== control &&
      [input, control].every(({ name }) => INTERDEPENDENT_NAME_PATTERN.test(name));
    return draft && isRelated && isUnaccepted(input) ? [{ input, draft }] : [];
  });
}

/** @param {boolean} isLocked stops a layout shift when typing removes an example's note */
function lockAboutHeight(isLocked) {
  const about = $("#about");
  if (about) about.style.minHeight = isLocked ? `${about.getBoundingClientRect().height}px` : "";
}

function renderDrafts() {
  for (const control of $$(CONTROL_SELECTOR)) {
    const { serverText = control.defaultValue } = drafts.get(control.id) ?? {};
    if (serverText !== control.defaultValue) drafts.delete(control.id); // another edit changed it
    const draft = drafts.get(control.id);
    const text = draft?.text ?? control.defaultValue ?? $("[selected]", control)?.value;
    if (control.type === "checkbox")
      control.checked = draft ? text === "true" : control.hasAttribute("checked");
    else if (text !== undefined && control.value !== text) control.value = text;
    control.ariaInvalid = draft?.reason ? "true" : null;
  }
  for (const line of $$(".line:has(> .problem)")) {
    const reasons = $$("[name]", line).map(({ id }) => drafts.get(id)?.reason);
    showError($(":scope > .problem", line), reasons.find(Boolean));
  }
}

/** @param {Session} session */
export function bindInputs(session) {
  /** @type {number[]} the models with a typed prior probability, which later edits preserve */
  let typedPriorModels = [];
  let focusId = 0; // all typing while an input has the focus is one transaction and one undo step
  /** @type {RelatedDraft[] | null} captured at the first keystroke, as a later one may roll back */
  let initialRelatedDrafts = null;

  /** @type {(control: PageElement, relatedDrafts?: RelatedDraft[]) => Edit} */
  function buildEdit(control, relatedDrafts = []) {
    const [{ name }, model] = [control, findModelIndex(control)];
    if (control.type === "range") {
      const value =
        "log" in control.dataset ? (10 ** Number(control.value)).toPrecision(2) : control.value;
      return { op: "type", name, model, text: String(Number(value)), is_slid: true };
    }
    if (name === "chance" && model !== undefined)
      typedPriorModels = [...typedPriorModels.filter((index) => index !== model), model];
    const rejectedTexts = Object.fromEntries(
      relatedDrafts.map(({ input, draft }) => [input.name, draft.text]),
    );
    return {
      op: "type",
      name,
      model,
      text: readControlText(control),
      refused: rejectedTexts,
      typed_chances: typedPriorModels,
    };
  }

  /** @type {(control: PageElement, delayMs?: number) => Promise<void>} */
  async function submitControl(control, delayMs = 0) {
    /** @type {Draft} */
    const draft = { text: readControlText(control), status: "sent" };
    drafts.set(control.id, draft);
    if (delayMs) initialRelatedDrafts ??= findRelatedDrafts(control);
    if (delayMs) lockAboutHeight(true);
    const relatedDrafts = (delayMs && initialRelatedDrafts) || findRelatedDrafts(control);
    const [edit, isTextInput] = [
      buildEdit(control, relatedDrafts),
      control.matches(TEXT_INPUT_SELECTOR),
    ];
    const mergeOptions = delayMs
      ? { merge: `${control.id} ${focusId}`, within: Infinity, isTransaction: true }
      : { merge: control.type === "range" ? control.id : "" };
    const error = await session.commit(edit, { ...mergeOptions, delay: delayMs, quiet: true });
    if (drafts.get(control.id) !== draft) return;
    // Restore the related drafts; `renderDrafts` drops those that the scene now contains.
    for (const { input, draft } of relatedDrafts)
      if (delayMs && draft.reason && !drafts.has(input.id)) drafts.set(input.id, draft);
    const needsConfirmation = error?.field === "offer";
    // One step of a logarithmic slider may round to the same value, and must not be reverted.
    const shouldKeepDraft =
      control === document.activeElement && (delayMs || "log" in control.dataset);
    if (error && isTextInput && !needsConfirmation)
      Object.assign(draft, {
        status: "rejected",
        reason: error.reason,
        serverText: control.defaultValue,
      });
    else if (shouldKeepDraft && !error) draft.status = "accepted";
    else drafts.delete(control.id);
    renderDrafts();
    if (needsConfirmation) offerConfirmation(session, edit, error);
    else if (error && !isTextInput) session.emit("errorChanged", error);
  }

  delegateEvent("input", CONTROL_SELECTOR, (control) => {
    if (control.type === "range") session.preview(buildEdit(control));
    if (control.type === "range" || "onChange" in control.dataset)
      drafts.set(control.id, { text: control.value, status: "sent" });
    else submitControl(control, control.matches(TEXT_INPUT_SELECTOR) ? TYPING_DEBOUNCE_MS : 0);
  });
  delegateEvent("change", CONTROL_SELECTOR, (control) => {
    if (control.type === "range" || "onChange" in control.dataset) submitControl(control);
  });
  // A slider released at its initial value fires no `change`.
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
    delegateEvent(type, "[type=range][name]", async ({ id }) => {
      await sleep(0);
      if (!session.previewEdit?.is_slid) return;
      drafts.delete(id);
      session.commit(null);
    });
  delegateEvent("focusout", CONTROL_SELECTOR, (control) => {
    session.flushDelayedJob();
    if (control === document.activeElement) return; // only the window lost the focus
    // Resubmit the related drafts, whose error messages may be stale.
    for (const { input } of initialRelatedDrafts ?? [])
      if (hasNativeUndo(input)) submitControl(input);
    focusId++;
    initialRelatedDrafts = null;
    const { status, text } = drafts.get(control.id) ?? {};
    if (status === "accepted" || ("onChange" in control.dataset && text === control.defaultValue))
      drafts.delete(control.id);
    queueMicrotask(renderDrafts);
  });
  delegateEvent("keydown", CONTROL_SELECTOR, (control, event) => {
    if (event.key === "Enter" && "oneLine" in control.dataset) {
      event.preventDefault();
      control.blur(); // fires `change`, as Enter does in an <input>
      control.focus();
    }
    if (event.key === "Enter" || event.key === "Escape") session.flushDelayedJob();
    if (event.key !== "Escape" || !isUnaccepted(control)) return;
    const isPending = !hasNativeUndo(control);
    drafts.delete(control.id);
    if (isPending) return; // the reply restores the old text if the edit is rejected
    event.preventDefault();
    renderDrafts();
  });

  session.on("frameRendered", ({ edit }) => {
    const isTypedEdit = edit?.op === "type" && !edit.is_slid;
    for (const [id, { status }] of drafts) {
      const isModelRemoved = edit?.op === "remove" && id.startsWith(`box-${edit.model}-`);
      if (isModelRemoved || (edit && !isTypedEdit && status === "accepted")) drafts.delete(id);
    }
    // Undo and reload open a history step, which stores its own list.
    if (PRIOR_RESETTING_OPS.includes(edit?.op ?? ""))
      typedPriorModels = session.history.present?.typedChances ?? [];
    renderDrafts();
  });
  session.on("sceneCommitted", ({ edit }) => edit?.op === "type" || lockAboutHeight(false));
  session.on("beforeSceneReplace", () => {
    drafts.clear();
    initialRelatedDrafts = null;
    typedPriorModels = [];
  });
}
