// Study runs that are not yet downloaded. Each has its own key, so tabs cannot overwrite them.

import { readStorage, writeStorage } from "./browser-io.js";

/**
 * @typedef {object} Run
 * @property {number | null} id
 * @property {number} seed
 * @property {string | null} subject
 * @property {[choice: number, ms: number][]} answers
 * @property {boolean} stopped
 */

const generateRandomUint32 = () => crypto.getRandomValues(new Uint32Array(1))[0];
/** @type {(fragment: string, run: Pick<Run, "id">) => string} */
const getRunKey = (fragment, { id }) => (id ? `run ${fragment} ${id}` : `run ${fragment}`);
/** @param {string} fragment */
const getIndexKey = (fragment) => `runs ${fragment}`;
/** @param {string} key */
const readLocalStorage = (key) => readStorage(key, "localStorage");

/** @type {() => Run} */
export const createRun = () => ({
  id: generateRandomUint32(),
  seed: generateRandomUint32(),
  subject: null,
  answers: [],
  stopped: false,
});

/** @type {(fragment: string) => Run[]} newest first */
export function loadPendingRuns(fragment) {
  // The final null finds a legacy run, which has no id.
  const ids = [...(readLocalStorage(getIndexKey(fragment)) ?? []), null];
  return ids.map((id) => readLocalStorage(getRunKey(fragment, { id }))).filter(Boolean);
}

/**
 * Store `run`, and return whether that succeeded. A run that diverges in two tabs gets a new id.
 * @type {(fragment: string, run: Run) => boolean}
 */
export function saveRun(fragment, run) {
  if (!hasAllStoredAnswers(fragment, run)) run.id = generateRandomUint32();
  const storedIds = loadPendingRuns(fragment).map(({ id }) => id);
  const ids = [...new Set([run.id, ...storedIds])].filter(Boolean);
  return (
    writeStorage(getRunKey(fragment, run), run, "localStorage") &&
    writeStorage(getIndexKey(fragment), ids, "localStorage")
  );
}

/** @type {(fragment: string, run: Run) => void} */
export function removeRun(fragment, run) {
  if (hasAllStoredAnswers(fragment, run))
    writeStorage(getRunKey(fragment, run), null, "localStorage");
}

/**
 * Return whether `run` contains every answer that is stored under its key.
 * @type {(fragment: string, run: Run) => boolean}
 */
function hasAllStoredAnswers(fragment, run) {
  /** @type {Run["answers"]} */
  const answers = readLocalStorage(getRunKey(fragment, run))?.answers ?? [];
  return answers.every((answer, index) => String(answer) === String(run.answers[index]));
}
