import "./setup-dom.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { readStorage } from "../../assets/js/browser-io.js";
import { findSceneTable, saveTable } from "../../assets/js/explorer/tables.js";

test("the oldest tables are evicted from storage, but not for an oversized table", () => {
  const sizes = { a: 1_500_000, b: 1_500_000, c: 1_500_000, d: 4_100_000 };
  for (const [key, size] of Object.entries(sizes)) saveTable({ key, content: "x".repeat(size) });
  const keys = Object.keys(sizes);
  assert.deepEqual(
    keys.filter((key) => readStorage(`table ${key}`)),
    ["b", "c"],
  );
  assert.ok(keys.every((key) => findSceneTable({ data: { key } })));
});
