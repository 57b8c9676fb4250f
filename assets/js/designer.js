// The study design page. The URL fragment stores the form: #trials=80&seed=&feedback=1&scene=v1.…

import { bindCopyButtons, getBaseUrl } from "./browser-io.js";
import {
  $,
  $$,
  createElement,
  delegateEvent,
  isPressed,
  setDashChildren,
  setPressed,
  setPressedByValue,
  showError,
  waitForElement,
} from "./dom.js";
import { loadRecentScenes } from "./recent.js";
import { createCoalescingCaller } from "./remote.js";

// No `scene` selects the paper's tasks.
const FORM_DEFAULTS = { trials: "80", seed: "", feedback: "1" };
const NO_SCENE_MESSAGE = "there is no scene of yours in this browser yet; make one under Explore";

/** @returns {Record<string, string>} */
const readForm = () => ({
  ...FORM_DEFAULTS,
  ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});

/** Return a map from each recent scene's link to its title. */
const getRecentSceneTitles = () =>
  new Map(
    loadRecentScenes().map(({ fragment, link = fragment, title }) => [
      link.replace("#", ""),
      title,
    ]),
  );

export async function mount() {
  await waitForElement("#field-trials");
  const requestDesign = createCoalescingCaller(
    "design",
    (reply, isSuperseded) => isSuperseded || showStudy(reply),
  );
  const requestScores = createCoalescingCaller(
    "observer",
    ({ children, weights }, isSuperseded) => {
      setDashChildren(children ?? { "observer-scores": [] });
      if (weights && !isSuperseded) showWeights(weights);
    },
  );
  const updateObserver = () => {
    const observer = parseWeightOverrides(readForm());
    showWeights(observer);
    requestScores({ scene: readForm().scene, observer });
  };
  const updateStudy = () => {
    const { trials, seed, feedback, scene } = readForm();
    showChoices(readForm());
    showStudyLink(); // clear the stale link until the reply arrives
    requestDesign({
      scene,
      trials: trials || FORM_DEFAULTS.trials,
      seed,
      feedback: feedback === "1",
    });
    updateObserver();
  };
  /** @param {Record<string, string | null>} changes new field values; null removes the field */
  const updateForm = (changes, onUpdated = updateStudy) => {
    const query = new URLSearchParams(readForm());
    for (const [name, value] of Object.entries(changes))
      if (value === null) query.delete(name);
      else query.set(name, value);
    history.replaceState(history.state, "", `#${query}`);
    onUpdated();
  };
  const loadForm = () => {
    for (const name of ["trials", "seed"])
      window.dash_clientside.set_props(`field-${name}`, { value: readForm()[name] });
    updateStudy();
  };
  delegateEvent("click", "[data-value=paper]", () => updateForm({ scene: null }));
  delegateEvent("click", "[data-value=own]", () => {
    const [newestLink = ""] = getRecentSceneTitles().keys();
    updateForm({ scene: readForm().scene || newestLink });
  });
  delegateEvent("change", "#own-scene select", ({ value }) => updateForm({ scene: value }));
  delegateEvent("click", "#feedback", (button) =>
    updateForm({ feedback: isPressed(button) ? "0" : "1" }),
  );
  delegateEvent("input", "[data-field] input", ({ id, value }) =>
    updateForm({ [id.replace("field-", "")]: value }),
  );
  for (const container of $$("[data-weight]")) {
    const { weight = "" } = container.dataset;
    const slider = createElement("input", { type: "range", min: -1, max: 3, step: 0.05 });
    slider.addEventListener("input", () => updateForm({ [weight]: slider.value }, updateObserver));
    slider.ariaLabel = `Weight of ${weight}`;
    container.append(slider);
  }
  addEventListener("hashchange", loadForm);
  bindCopyButtons();
  loadForm();
}

/** @param {Record<string, string>} form */
function showChoices({ scene, feedback }) {
  setPressed($("#feedback"), feedback === "1");
  setPressedByValue($$("[data-choice]"), "value", scene === undefined ? "paper" : "own");
  const titles = getRecentSceneTitles();
  if (scene && !titles.has(scene)) titles.set(scene, "The scene in this address");
  const menu = $("#own-scene select");
  menu.replaceChildren(
    ...[...titles].map(([value, title]) => createElement("option", { value }, title)),
  );
  menu.value = scene;
  $("#own-scene").hidden = !scene;
}

/**
 * Return the observer weights set in the URL. The other terms use the scene's weights.
 * @param {Record<string, string>} form
 */
function parseWeightOverrides(form) {
  const terms = $$("[data-weight]").map(({ dataset }) => dataset.weight ?? "");
  const weights = terms.map((term) => [term, Number(form[term])]);
  return Object.fromEntries(weights.filter(([, weight]) => Number.isFinite(weight)));
}

/** @param {Record<string, number>} weights */
function showWeights(weights) {
  for (const [term, weight] of Object.entries(weights)) {
    $(`[data-weight=${term}] input`).value = String(weight);
    $(`[data-weight=${term}] output`).value = String(weight).replace("-", "−");
  }
}

/** @param {{error?: ErrorReply, fragment?: string, children?: Record<string, unknown>}} reply */
function showStudy({ error, fragment, children }) {
  showError($(".problem"), readForm().scene === "" ? NO_SCENE_MESSAGE : error?.message);
  setDashChildren(children ?? { "design-check": [], pairs: [] });
  showStudyLink(fragment);
  $("#take-part").hidden = !fragment;
}

function showStudyLink(fragment = "") {
  const link = fragment ? `${getBaseUrl()}play${fragment}` : "";
  $("#study-link").value = link;
  $("[data-copy]").disabled = !link;
  if (link) $("#take-part").setAttribute("href", link);
  else $("#take-part").removeAttribute("href");
}
