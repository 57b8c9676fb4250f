// The guided tour. Each step in screen.html asks for one action, and advances when it is done.

import { $, $$, delegateEvent } from "../dom.js";

const RESHAPE_OPS = ["handle", "nudge", "place", "stroke", "clicks"];
/** @type {Record<string, string>} */
const SELECTOR_BY_ACTION = {
  probe: "#probe",
  reshape: "#plane .handle",
  n: "#box--n",
  term: "#bars button",
};

/** @param {Session} session */
export function bindTour(session) {
  const steps = $$("#tour li");
  let [stepIndex, expectedAction] = [-1, ""];

  /** @param {number} index */
  function showStep(index) {
    [stepIndex, expectedAction] = [index, steps[index]?.dataset.deed ?? ""];
    for (const [itemIndex, item] of steps.entries()) item.hidden = itemIndex !== stepIndex;
    $("#tour").hidden = !steps[stepIndex];
    $("#workspace").dataset.asked = expectedAction;
    for (const button of $$("[data-tour=show], [data-tour=next]")) button.hidden = !expectedAction;
  }

  delegateEvent("click", "[data-tour=start]", () => {
    showStep(0);
    $("#tour button").focus();
  });
  delegateEvent("click", "[data-tour=show]", () => $(SELECTOR_BY_ACTION[expectedAction])?.focus());
  delegateEvent("click", "[data-tour=close]", () => showStep(-1));
  delegateEvent("click", "[data-tour=next]", () => showStep(stepIndex + 1));
  session.on("sceneCommitted", ({ edit, error }) => {
    /** @type {Record<string, unknown>} */
    const completedActions = {
      probe: edit?.op === "probe",
      reshape: RESHAPE_OPS.includes(edit?.op ?? ""),
      n: edit?.name === "n" || edit?.name === "most_n",
    };
    if (!error && completedActions[expectedAction]) showStep(stepIndex + 1);
  });
  delegateEvent(
    "click",
    "#bars button",
    () => expectedAction === "term" && showStep(stepIndex + 1),
  );
}
