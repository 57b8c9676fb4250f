// Undo history. It is stored per tab with the pending jobs, and survives reloads and navigation.

import { readStorage, writeStorage } from "../browser-io.js";
import { truncateToSize } from "../recent.js";

const MAX_UNDO_STEPS = 200;
const MAX_STORED_CHARACTERS = 500_000; // for each of `past` and `future`
const MERGE_WINDOW_MS = 1500; // maximum gap between key presses in one undo step
const VIEW_ONLY_OPS = ["view", "fit", "probe"]; // these do not mark a scene as edited
/** Operations that discard the record of which prior probabilities were typed. */
export const PRIOR_RESETTING_OPS = ["add", "duplicate", "remove", "open"];

/**
 * Steps derived from one another by edits share the id `work`, which is null for an unedited scene.
 * `link` replaces `fragment` in the URL if the fragment contains private data.
 * `typedChances` lists the models whose prior probability the user has typed, the latest last.
 * @typedef {{fragment: string, link?: string, family: string, work: number | null, typedChances?: number[]}} Step
 */

export class UndoHistory {
  /** @type {Step[]} */
  past = [];
  /** @type {Step | null} */
  present = null;
  /** @type {Step[]} */
  future = [];
  /** @type {{key?: string, time: number}} */
  #lastMerge = { time: 0 };

  /** @returns {Job[]} the jobs that were pending at the last `save` */
  load() {
    const { waiting: pendingJobs = [], ...steps } = readStorage("history") ?? {};
    Object.assign(this, steps);
    return pendingJobs;
  }

  /** @param {Job[]} pendingJobs */
  save(pendingJobs) {
    const steps = {
      past: truncateToSize([...this.past].reverse(), MAX_STORED_CHARACTERS).reverse(),
      present: this.present,
      future: truncateToSize([...this.future].reverse(), MAX_STORED_CHARACTERS).reverse(),
    };
    if (!writeStorage("history", { ...steps, waiting: pendingJobs }))
      writeStorage("history", steps);
  }

  /** @param {string} link mapped to the private fragment if it is the present step's link */
  resolveLink(link) {
    return this.present?.link === link ? this.present.fragment : link;
  }

  /** The latest step whose scene the user edited, rather than only viewed. */
  get lastEditedStep() {
    return [...this.past, this.present].filter((step) => step?.work).pop();
  }

  /**
   * Return the fragments before and after each family switch since this scene last used `family`,
   * or [] if it never did.
   * @param {string} family
   */
  findFamilyTrail(family) {
    const steps = this.past.concat(this.present ?? []);
    const trail = [];
    for (let i = steps.length - 1; i > 0; i--) {
      const [before, after] = [steps[i - 1], steps[i]];
      const wasOpened = !after.work || (before.work && before.work !== after.work);
      if (wasOpened) break;
      if (before.family === after.family) continue;
      trail.unshift(before.fragment, after.fragment);
      if (before.family === family) return trail;
    }
    return [];
  }

  /** @param {Job["travel"]} direction yields the present step if its stack is empty */
  peekStep(direction) {
    return this.#getStacks(direction)?.from.at(-1) ?? this.present;
  }

  /** @param {Job["travel"]} direction */
  navigate(direction) {
    const stacks = this.#getStacks(direction);
    const step = stacks?.from.pop();
    this.#lastMerge = { time: 0 };
    if (!step || !this.present) return;
    stacks?.to.push(this.present);
    this.present = step;
  }

  /**
   * Record the result of an edit, as a new step or merged into the present one.
   * @param {string} fragment
   * @param {Job} job
   */
  record(fragment, { edit, merge, within = MERGE_WINDOW_MS, isTransaction }, family = "") {
    if (fragment === this.present?.fragment) return;
    const time = performance.now();
    const shouldMerge =
      merge && merge === this.#lastMerge.key && time - this.#lastMerge.time <= within;
    if (shouldMerge && isTransaction && fragment === this.past.at(-1)?.fragment) {
      this.present = this.past.pop() ?? null; // a rollback leaves no step
      this.#lastMerge = { time: 0 };
      return;
    }
    const workId = this.#resolveWorkId(edit, fragment);
    const typedPriorModels = PRIOR_RESETTING_OPS.includes(edit?.op ?? "")
      ? undefined
      : /** @type {number[] | undefined} */ (edit?.typed_chances ?? this.present?.typedChances);
    if (this.present && !shouldMerge)
      this.past = [...this.past, this.present].slice(-MAX_UNDO_STEPS);
    this.present = { fragment, family, work: workId, typedChances: typedPriorModels };
    this.future = [];
    this.#lastMerge = { key: merge, time };
  }

  /** @param {Job["travel"]} direction */
  #getStacks(direction) {
    if (direction === "undo") return { from: this.past, to: this.future };
    return direction === "redo" ? { from: this.future, to: this.past } : null;
  }

  /** @type {(edit: Job["edit"], fragment: string) => number | null} */
  #resolveWorkId(edit, fragment) {
    if (!edit || edit.op === "open")
      return this.past.find((step) => step.work && step.fragment === fragment)?.work ?? null;
    return this.present?.work ?? (VIEW_ONLY_OPS.includes(edit.op) ? null : Date.now());
  }
}
