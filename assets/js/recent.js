// The recently edited scenes, in one localStorage list that all tabs share.

import { readStorage, writeStorage } from "./browser-io.js";

const MAX_SCENE_COUNT = 24;
const MAX_STORED_CHARACTERS = 1_500_000; // browsers allow an origin about five million

/** @returns {RecentScene[]} newest first */
export const loadRecentScenes = () => readStorage("recent", "localStorage") ?? [];

/**
 * Insert `entry` at the front of the list.
 * @param {RecentScene} entry
 * @param {string} [editedFrom] the fragment of the entry to replace
 */
export function saveRecentScene(entry, editedFrom) {
  const otherScenes = loadRecentScenes().filter(
    ({ fragment }) => fragment !== entry.fragment && fragment !== editedFrom,
  );
  writeStorage(
    "recent",
    truncateToSize([entry, ...otherScenes].slice(0, MAX_SCENE_COUNT), MAX_STORED_CHARACTERS),
    "localStorage",
  );
}

/** @param {string} fragment */
export function removeRecentScene(fragment) {
  const otherScenes = loadRecentScenes().filter((entry) => entry.fragment !== fragment);
  writeStorage("recent", otherScenes, "localStorage");
}

/**
 * Return the longest prefix of `entries` whose JSON totals at most `maxCharacters`.
 * @type {<Entry>(entries: Entry[], maxCharacters: number) => Entry[]}
 */
export function truncateToSize(entries, maxCharacters) {
  let characterCount = 0;
  return entries.filter((entry) => {
    characterCount += JSON.stringify(entry).length;
    return characterCount <= maxCharacters;
  });
}
