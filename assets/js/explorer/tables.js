// The data tables loaded in this tab. They are stored client-side and sent with each request.

import { readStorage, removeFromSessionStorage, writeStorage } from "../browser-io.js";

const MAX_STORED_CHARACTERS = 4_000_000; // leaves storage quota for the undo history
const tablesByKey = new Map();

/**
 * Cache `table` in memory, and in sessionStorage if it fits, evicting the oldest tables.
 * @param {{key: string, [field: string]: unknown}} table
 */
export function saveTable(table) {
  tablesByKey.set(table.key, table);
  const size = JSON.stringify(table).length;
  if (size > MAX_STORED_CHARACTERS) return;
  /** @type {{key: string, size: number}[]} */
  const previousEntries = readStorage("tables") ?? [];
  const entries = previousEntries.filter(({ key }) => key !== table.key);
  const evictOldest = () => removeFromSessionStorage(`table ${entries.shift()?.key}`);
  while (entries.reduce((sum, entry) => sum + entry.size, size) > MAX_STORED_CHARACTERS)
    evictOldest();
  while (!writeStorage(`table ${table.key}`, table) && entries.length) evictOldest();
  writeStorage("tables", [...entries, { key: table.key, size }]);
}

/**
 * Return the source table of the scene's data, or null if this tab did not load it.
 * @param {SceneFile | null} scene
 */
export function findSceneTable(scene) {
  const key = scene?.data?.key;
  if (key && !tablesByKey.has(key)) tablesByKey.set(key, readStorage(`table ${key}`));
  return tablesByKey.get(key) ?? null;
}
