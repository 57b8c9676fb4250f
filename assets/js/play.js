// The experiment task. Each answer is stored immediately, so it survives a reload or a closed tab.

import { downloadFile, readStorage, writeStorage } from "./browser-io.js";
import {
  $,
  $$,
  createElement,
  delegateEvent,
  findClosest,
  setAttributes,
  setDashChildren,
  setText,
  showError,
  waitForElement,
} from "./dom.js";
import { patchElements } from "./morph.js";
import { callEndpoint } from "./remote.js";
import { createRun, loadPendingRuns, removeRun, saveRun } from "./runs.js";

/**
 * @typedef {import("./runs.js").Run} Run
 * @typedef {{scene: string, flipped: boolean, truth: number, dots: string}} Trial
 * @typedef {object} Study as in dashboard/pages/experiment/play.py
 * @property {number} units
 * @property {number} practice
 * @property {boolean} feedback
 * @property {Record<string, {outlines: string[], filled: boolean[], upper: number}>} scenes
 * @property {Trial[]} trials
 */

/** @type {Record<string, string>} */
const SIDE_BY_KEY = { ArrowUp: "upper", ArrowDown: "lower" };
const COLOUR_BY_SIDE = { upper: "purple", lower: "green" };
const MIN_RESPONSE_TIME_MS = 120; // a faster response is key bounce or a double tap

/**
 * Return a stopped copy of `run`. It may be another participant's, so it must not auto-resume.
 * @param {Run} run
 */
const toStoppedRun = (run) => run && { ...run, stopped: true };

/** @type {(fragment: string, run: Run) => void} */
function switchToRun(fragment, run) {
  writeStorage(`run ${fragment}`, run);
  location.reload();
}

export async function mount() {
  await waitForElement("#field-subject");
  const fragment = location.hash;
  if (fragment.length < 2) return location.replace("experiment");
  addEventListener("hashchange", () => location.reload());
  const run =
    readStorage(`run ${fragment}`) ?? toStoppedRun(loadPendingRuns(fragment)[0]) ?? createRun();
  const study = await callEndpoint("trials", { fragment, seed: run.seed });
  if (study.error) return showError($(".problem"), study.error.message);
  new Task(fragment, run, study).render();
}

class Task {
  #trialStartTime = 0;
  #csv = "";
  #isSaved = true; // whether the answers are downloaded or in localStorage

  /**
   * @param {string} fragment
   * @param {Run} run
   * @param {Study} study
   */
  constructor(fragment, run, study) {
    this.fragment = fragment;
    this.run = run;
    this.study = study;
    const defaultSubject = `p-${run.seed.toString(36)}`;
    setAttributes($("#field-subject"), { placeholder: defaultSubject });
    const feedbackText = study.feedback
      ? "You will be told each time how you did."
      : "Only in practice will you be told how you did.";
    setText(
      $("#length"),
      `There are ${study.practice} practice trials, then ${study.trials.length - study.practice} that count. ${feedbackText}`,
    );
    delegateEvent("click", "#start", () =>
      this.#updateRun({
        subject: $("#field-subject").value.trim().slice(0, 200) || defaultSubject,
      }),
    );
    delegateEvent("click", "#stop", () => this.#updateRun({ stopped: true }));
    delegateEvent("click", "#resume", () => this.#updateRun({ stopped: false }));
    delegateEvent("click", "[data-side]", ({ dataset: { side = "" } }) => this.#recordAnswer(side));
    delegateEvent("click", "#download", () => {
      downloadFile(`trials-${run.subject?.replace(/[^\p{L}\p{N}-]+/gu, "-")}.csv`, this.#csv);
      removeRun(fragment, run);
      this.#isSaved = true;
    });
    delegateEvent("click", "#again", () => {
      const question = "These trials have not been downloaded, and will be lost. Go on?";
      if (this.#isSaved || confirm(question)) switchToRun(fragment, createRun());
    });
    delegateEvent("click", "#discard", () => {
      if (!confirm("Discard these trials?")) return;
      removeRun(fragment, run);
      switchToRun(fragment, createRun());
    });
    addEventListener("storage", () => this.#renderPendingRuns());
    this.#renderPendingRuns();
    addEventListener("keydown", (event) => {
      const isOnButton = findClosest(event.target, "a, button"); // Enter already activates these
      if (event.key === "Enter" && this.#screen === "instructions" && !isOnButton)
        $("#start").click();
      if (!(event.key in SIDE_BY_KEY) || this.#screen !== "task") return;
      event.preventDefault();
      if (!event.repeat) this.#recordAnswer(SIDE_BY_KEY[event.key]);
    });
  }

  get #isComplete() {
    return this.run.answers.length === this.study.trials.length;
  }

  get #screen() {
    if (this.run.subject === null) return "instructions";
    return this.run.stopped || this.#isComplete ? "results" : "task";
  }

  /** @param {Partial<Run>} changes */
  #updateRun(changes) {
    Object.assign(this.run, changes);
    if (changes.answers && changes.answers.length > this.study.practice)
      this.#isSaved = saveRun(this.fragment, this.run);
    const isStored = writeStorage(`run ${this.fragment}`, this.run) && this.#isSaved;
    showError(
      $(".problem"),
      isStored ? null : "this browser keeps nothing for this page, so do not reload it",
    );
    this.render();
  }

  #renderPendingRuns() {
    const buttons = loadPendingRuns(this.fragment).map((run) => {
      const trialCount = run.answers.length - this.study.practice;
      const label = `${run.subject}: ${trialCount} ${trialCount === 1 ? "trial" : "trials"}`;
      const button = createElement("button", { type: "button" }, label);
      button.onclick = () => switchToRun(this.fragment, toStoppedRun(run));
      return button;
    });
    $("#waiting").replaceChildren("Not yet downloaded:", ...buttons);
    $("#waiting").hidden = !buttons.length;
  }

  render() {
    for (const card of $$("[data-screen]")) card.hidden = card.dataset.screen !== this.#screen;
    if (this.#screen === "task") this.#showTrial();
    if (this.#screen === "results") this.#showResults();
  }

  /**
   * Return the model on each side of the screen. Colour follows the side, as does response bias.
   * @type {(trial: Trial) => Record<string, number>}
   */
  #getModelsBySide({ scene, flipped }) {
    const upper = flipped ? 3 - this.study.scenes[scene].upper : this.study.scenes[scene].upper;
    return { upper, lower: 3 - upper };
  }

  #showTrial() {
    const { trials, scenes, practice, units } = this.study;
    const index = this.run.answers.length;
    const trial = trials[index];
    const shapes = Object.entries(this.#getModelsBySide(trial)).map(([side, model]) => {
      const { outlines, filled } = scenes[trial.scene];
      const d = outlines[model - 1];
      const kind = filled[model - 1] ? "filled" : d.endsWith("h0") ? "dot" : "";
      return `<path d="${d}" class="${side} ${kind}"/>`;
    });
    const transform = trial.flipped ? `matrix(1 0 0 -1 0 ${units})` : "scale(1)";
    const markup = `<g transform="${transform}"><path d="${trial.dots}" class="dots"/>${shapes.join("")}</g>`;
    patchElements({ stimulus: `<svg viewBox="0 0 ${units} ${units}">${markup}</svg>` });
    const scoredTrialCount = trials.length - practice;
    setText(
      $("#position"),
      index < practice
        ? `Practice ${index + 1} of ${practice}`
        : `Trial ${index - practice + 1} of ${scoredTrialCount}`,
    );
    Object.assign($("#progress"), { max: trials.length, value: index });
    $("#stop").hidden = index <= practice;
    this.#trialStartTime = performance.now();
  }

  /** @param {string} side */
  #recordAnswer(side) {
    const responseTimeMs = Math.round(performance.now() - this.#trialStartTime);
    if (responseTimeMs < MIN_RESPONSE_TIME_MS) return;
    const { answers } = this.run;
    const trial = this.study.trials[answers.length];
    const sides = this.#getModelsBySide(trial);
    const correctColour = COLOUR_BY_SIDE[sides.upper === trial.truth ? "upper" : "lower"];
    const hasFeedback = this.study.feedback || answers.length < this.study.practice;
    setText(
      $("#outcome"),
      hasFeedback
        ? `${sides[side] === trial.truth ? "✓ Right" : "✗ Wrong"}: the last one was ${correctColour}.`
        : "",
    );
    this.#updateRun({ answers: [...answers, [sides[side], responseTimeMs]] });
  }

  async #showResults() {
    const { seed, subject, answers } = this.run;
    $("#resume").hidden = this.#isComplete;
    $("#download").disabled = true;
    const reply = await callEndpoint("score", {
      fragment: this.fragment,
      seed,
      subject,
      answers: answers.slice(this.study.practice),
    });
    showError($(".problem"), reply.error?.message);
    if (reply.error) return;
    this.#csv = reply.csv;
    setDashChildren(reply.children);
    $("#download").disabled = false;
  }
}
