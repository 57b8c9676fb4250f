// Messages beside the plane: errors, confirmation prompts and the side effects of an edit.

import { $, delegateEvent, formatSentence, setText, showError } from "../../dom.js";

/** @type {(text?: string, label?: string, action?: () => unknown) => void} */
function showNotice(text = "", label = "", action = () => {}) {
  $("#notice").hidden = !text;
  setText($("#notice span"), text);
  setText($("#notice .link"), label);
  $("#notice .link").onclick = action;
}

/**
 * Offer to resend `edit`, which the server rejected because it would overwrite something.
 * @type {(session: Session, edit: Edit, error: ErrorReply) => void}
 */
export function offerConfirmation(session, edit, { reason }) {
  showNotice(formatSentence(reason), "Go ahead", () => session.commit({ ...edit, agreed: true }));
  $("#notice .link").focus();
}

/** @param {Session} session */
export function bindNotices(session) {
  session.on("errorChanged", (error) => {
    const errorElement = $("dialog[open] > .problem") ?? $("#problem");
    showError($("#problem"), "");
    showError(errorElement, error?.message);
  });
  let lastFragment = "";
  session.on("sceneCommitted", (frame) => {
    if (frame.notice || frame.fragment !== lastFragment)
      showNotice(frame.notice, "Undo", session.undo);
    lastFragment = frame.fragment;
  });
  session.on("queueChanged", () => {
    const failedCount = session.failures.jobs.length;
    const subject = failedCount > 1 ? `${failedCount} edits are` : "Your edit is";
    if ($("#failed-edits").hidden !== !failedCount) $("#failed-edits").hidden = !failedCount;
    setText($("#failed-edits span"), `${subject} kept, but not yet applied.`);
  });
  delegateEvent("click", "#failed-edits .link", () => session.retryFailedJobs());
  delegateEvent("click", "#failed-edits .quiet", () => {
    session.discardFailedJobs();
    showError($("#problem"), "");
  });
  function dismissMessages() {
    showNotice();
    showError($("#problem"), "");
  }
  delegateEvent("click", "#notice .quiet, #problem", dismissMessages);
  addEventListener("keydown", ({ key }) => key === "Escape" && dismissMessages());
}
