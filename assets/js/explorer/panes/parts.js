// Parts of the page that are requested separately from the frame. A part is `aria-busy`, and
// fades, unless it was computed for the current scene and view state.

import { $, $$, createElement, delegateEvent, formatSentence } from "../../dom.js";
import { patchElements } from "../../morph.js";
import { callEndpoint, sleep } from "../../remote.js";
import { findSceneTable } from "../tables.js";

const PREVIEW_DELAY_MS = 250; // during a gesture, so that the server computes the maps first
// No part depends on these.
const COSMETIC_FIELDS = ["title", "note", "panels", "boundaries", "colour_limits"];

/** @param {Session} session */
export function bindParts(session) {
  /** @type {WeakMap<Element, string>} the cache key of each part's content */
  const renderedKeys = new WeakMap();
  const loadingParts = new Set();

  /** @param {PageElement} part its `data-ignores` lists further fields to omit from the key */
  function computeCacheKey({ dataset }) {
    const { scene, shown, previewEdit, hasVerdict } = session;
    const ignoredFields = [
      ...COSMETIC_FIELDS,
      "tab",
      "full",
      "boxed",
      "ellipses",
      ...(dataset.ignores ?? "").split(" "),
    ];
    if (dataset.part === "verdict" && hasVerdict) ignoredFields.push("probe");
    const fields = Object.entries({ ...scene, ...shown }).filter(
      ([name]) => !ignoredFields.includes(name),
    );
    const edit = previewEdit && !ignoredFields.includes(previewEdit.op) ? previewEdit : null;
    return JSON.stringify([fields, edit, dataset.part === "verdict" && hasVerdict]);
  }

  function refreshParts() {
    for (const part of $$("[data-part]")) {
      const isVerdict = part.dataset.part === "verdict";
      const isCurrent = renderedKeys.get(part) === computeCacheKey(part);
      part.ariaBusy = String(!isCurrent || !session.isSettled);
      const isLoaded = isCurrent && !$(".failure", part);
      if (isVerdict) $("#workspace").classList.toggle("unjudged", !isLoaded && !session.hasVerdict);
      const canLoad = session.isSettled && (!session.previewEdit || "live" in part.dataset);
      if (!isCurrent && canLoad && !loadingParts.has(part)) loadPart(part);
    }
  }

  /** @param {PageElement} part */
  async function loadPart(part) {
    const [{ scene, shown, previewEdit: edit, hasVerdict }, cacheKey] = [
      session,
      computeCacheKey(part),
    ];
    const name = part.dataset.part === "verdict" && hasVerdict ? "warnings" : part.dataset.part;
    const isEmpty = name === "warnings" && !scene?.data;
    const table = "table" in part.dataset ? findSceneTable(scene) : null;
    loadingParts.add(part);
    if (edit && $("#maps")) await sleep(PREVIEW_DELAY_MS);
    /** @type {Frame} */
    const reply = await (isEmpty
      ? { html: { dots: "", judged: "" } }
      : callEndpoint("part", { part: name, scene, shown, edit, table }));
    loadingParts.delete(part);
    if (cacheKey === computeCacheKey(part) || (edit && session.previewEdit)) {
      renderedKeys.set(part, cacheKey);
      $(".failure", part)?.remove();
      if (reply.error) part.replaceChildren(createErrorMessage(reply.error));
      else patchElements(reply.html);
      part.ariaBusy = "false";
      getComputedStyle(part).opacity; // force a style flush to restart the fade delay
      updateFullWindowChart();
    }
    refreshParts();
  }

  function updateFullWindowChart() {
    const { full } = session.shown;
    $("#workspace").dataset.full = full;
    for (const chart of $$(".picture")) chart.classList.toggle("full", chart.id === full);
  }

  session.on("queueChanged", refreshParts);
  session.on("frameRendered", () => {
    refreshParts();
    updateFullWindowChart();
  });
  delegateEvent("click", "[data-part]:has([data-retry])", (part, { target }) => {
    if (target === $("[data-retry]", part) && renderedKeys.delete(part)) refreshParts();
  });
}

/** @param {ErrorReply} error */
function createErrorMessage({ reason }) {
  const retryButton = createElement(
    "button",
    { type: "button", class: "link", "data-retry": "" },
    "Try again",
  );
  return createElement(
    "p",
    { class: "caveat failure" },
    formatSentence(reason),
    /server/.test(reason) ? retryButton : "",
  );
}
