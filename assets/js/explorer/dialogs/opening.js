// The Open dialog: links, scenes, curves and data, by file picker, drop or paste.

import { toBase64 } from "../../browser-io.js";
import { $, $$, delegateEvent, isTyping, setText, showError } from "../../dom.js";
import { patchElements } from "../../morph.js";
import { callEndpoint, sleep } from "../../remote.js";
import { findSceneTable, saveTable } from "../tables.js";

const TYPING_DEBOUNCE_MS = 400; // each preview sends the whole file
const UNDO_MERGE_WINDOW_MS = 600_000; // the edits for one table form one undo step

/**
 * As in dashboard/pages/explorer/dialogs/opening.py.
 * @typedef {{content: string, answers: Record<string, string>, again?: boolean}} FileRequest
 * @typedef {object} FileReply
 * @property {Record<string, string>} [html]
 * @property {ErrorReply} [error]
 * @property {Edit & {table?: {key: string}}} [edit]
 * @property {Edit[]} [before]
 * @property {boolean} [is_scene]
 * @property {boolean} [is_question]
 * @property {boolean} [needs_settings]
 */

/** @param {Session} session */
export function bindOpenDialog(session) {
  const [dialog, picker] = [$("#open-dialog"), $("#file-picker")];
  let filename = "";
  /** @type {FileRequest | null} */
  let latestRequest = null;
  /** @type {Promise<FileReply | undefined> | undefined} resolves to undefined if superseded */
  let pendingReply;
  let targetModel = 0; // the model that a click on a curve replaces

  /** @type {(reason?: string, isQuestion?: boolean) => void} */
  function showOpenError(reason, isQuestion = false) {
    showError($("#open-problem"), reason);
    $("#open-problem").classList.toggle("question", isQuestion);
  }

  /** Open the dialog at its first step, and ignore any pending reply for an earlier file. */
  function resetDialog(newFilename = "") {
    [filename, latestRequest, pendingReply, targetModel] = [newFilename, null, undefined, 0];
    setText($("#open-title"), `Open ${filename}`.trim());
    patchElements({ "file-preview": "", "file-options": "", understood: "" });
    [$("#open-start").hidden, $("#file-settings").open, dialog.ariaBusy] = [false, false, "false"];
    showOpenError();
    if (!dialog.open) dialog.showModal();
  }

  /** @param {Blob & {name?: string}} file */
  async function openFile(file) {
    resetDialog(file.name);
    if (file.size > Number(dialog.dataset.limit)) return showOpenError(dialog.dataset.refusal);
    const content = await toBase64(file).catch(() => null);
    if (content === null) return showOpenError("that file cannot be read");
    pendingReply = requestPreview({ content, answers: {} });
  }

  /** @type {(request: FileRequest, delayMs?: number) => Promise<FileReply | undefined>} */
  async function requestPreview(request, delayMs = 0) {
    [latestRequest, dialog.ariaBusy] = [request, "true"];
    await sleep(delayMs);
    if (request !== latestRequest) return;
    await session.settled();
    /** @type {FileReply} */
    const reply = await callEndpoint("file", { ...request, scene: session.scene });
    if (request !== latestRequest) return;
    if (reply.is_scene) await applyFileEdits(reply);
    else showPreview(reply);
    dialog.ariaBusy = "false";
    return reply;
  }

  /** @param {FileReply} reply */
  function showPreview({ html, error, edit, is_question, needs_settings = false }) {
    patchElements(html ?? { understood: "" });
    if (html) $("#open-start").hidden = true;
    $("#file-settings").open ||= needs_settings;
    $("#use-file").disabled = !edit;
    showOpenError(error?.message, is_question);
    setTargetModel(targetModel);
  }

  /** @param {FileReply} reply */
  async function applyFileEdits({ edit, before = [] }) {
    if (!edit) return;
    const table = edit.table && { ...edit.table, name: filename, content: latestRequest?.content };
    if (table) saveTable(table); // the panes need it as soon as the scene has its data
    for (const nextEdit of [...before, { ...edit, table }]) {
      const error = await session.commit(nextEdit, {
        quiet: true,
        merge: table?.key,
        within: UNDO_MERGE_WINDOW_MS,
      });
      if (error) return showOpenError(error.message);
    }
    $("#pasted").value = "";
    dialog.close();
    if (table) session.updateViewState({ tab: "data" });
  }

  /** @param {PageElement} control its answer is ordered after the rest of its `data-kin` group */
  function submitAnswer(control, delayMs = 0) {
    if (!latestRequest) return;
    const answers = { ...latestRequest.answers };
    for (const input of [...$$(`[data-kin="${control.dataset.kin}"]`, dialog), control]) {
      delete answers[input.name];
      answers[input.name] = input.type === "checkbox" && !input.checked ? "" : input.value;
    }
    pendingReply = requestPreview({ ...latestRequest, answers }, delayMs);
  }

  /** @param {number} model */
  function setTargetModel(model) {
    targetModel = model;
    for (const [index, hint] of $$("[data-next]").entries()) hint.hidden = index !== targetModel;
  }

  delegateEvent("click", "[data-dialog=open]", () => resetDialog());
  delegateEvent("click", "[data-reopen]", () => {
    const { name: tableFilename, content, choices } = findSceneTable(session.scene);
    resetDialog(tableFilename);
    pendingReply = requestPreview({ content, answers: choices, again: true });
  });
  delegateEvent("click", "#open-pasted", () => openFile(new Blob([$("#pasted").value])));
  delegateEvent("click", "#choose-file", () => picker.click());
  delegateEvent("change", "#file-picker", async () => {
    const file = picker instanceof HTMLInputElement && picker.files?.[0];
    if (file) await openFile(file);
    picker.value = "";
  });
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files[0]) return;
    event.preventDefault();
    openFile(event.dataTransfer.files[0]);
  });
  addEventListener("paste", (event) => {
    const text = event.clipboardData?.getData("text/plain"); // spreadsheets also copy an image
    const file = text ? new Blob([text]) : event.clipboardData?.files[0];
    if (file && !isTyping(event)) openFile(file);
  });

  delegateEvent("input", "#open-dialog [name]", (control) =>
    submitAnswer(control, control.matches("select, [type=checkbox]") ? 0 : TYPING_DEBOUNCE_MS),
  );
  delegateEvent("focusin", "[data-kin=curve]", (menu) =>
    setTargetModel($$("[data-kin=curve]").indexOf(menu)),
  );
  delegateEvent("click", "#sketch [data-outline]", ({ dataset: { outline = "" } }) => {
    const menus = $$("[data-kin=curve]");
    const [targetMenu, conflictingMenu] = [
      menus[targetModel],
      menus.find(({ value }) => value === outline),
    ];
    if (conflictingMenu) conflictingMenu.value = targetMenu.value;
    targetMenu.value = outline;
    setTargetModel((targetModel + 1) % menus.length);
    submitAnswer(targetMenu);
  });
  delegateEvent("click", "#use-file", async (_, { detail: clickCount }) => {
    const awaitedReply = pendingReply;
    const reply = await awaitedReply; // avoid applying a stale column or row selection
    if (reply && awaitedReply === pendingReply && dialog.open && clickCount < 2)
      applyFileEdits(reply);
  });
}
