import "./setup-dom.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { $, $$ } from "../../assets/js/dom.js";
import { patchElements } from "../../assets/js/morph.js";

const renderInputs = (ids) => ({
  boxes: [...ids].map((id) => `<input id="${id}" value="1">`).join(""),
});

test("reordered elements are reused, and the focused one keeps its focus and text", () => {
  patchElements(renderInputs("abc"));
  const [a, b] = $$("#boxes input");
  b.focus();
  a.value = b.value = "typed";
  for (const ids of ["bca", "dab", "ab"]) {
    patchElements(renderInputs(ids));
    assert.deepEqual(
      $$("#boxes input").map(({ id }) => id),
      [...ids],
    );
    assert.ok($("#a") === a && document.activeElement === b);
  }
  assert.deepEqual([a.value, b.value], ["1", "typed"]);
});

test("a container created in the same patch is filled, and data-keep preserves it", () => {
  const renderContainer = (label) => `${label}<p id="inner" data-keep></p>`;
  patchElements({ inner: "kept", boxes: renderContainer("old ") });
  patchElements({ boxes: renderContainer("new ") });
  assert.equal($("#boxes").textContent, "new kept");
});
