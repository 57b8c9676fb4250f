import assert from "node:assert/strict";
import { test } from "node:test";
import { zoomView } from "../../assets/js/explorer/frame/plot.js";

const VIEW = { x: [-2, 6], y: [1, 3] };

test("a zoom keeps its anchor fixed, and its inverse undoes it", () => {
  const zoomedView = zoomView(VIEW, [0, 2], 0.5);
  assert.deepEqual(zoomedView, { x: [-1, 3], y: [1.5, 2.5] });
  assert.deepEqual(zoomView(zoomedView, [0, 2], 2), VIEW);
});

test("a pan moves the view against the pointer", () => {
  assert.deepEqual(zoomView(VIEW, [0, 2], 1, [1, 2.5]), { x: [-3, 5], y: [0.5, 2.5] });
});

test("zooming stops before the range loses floating-point precision", () => {
  let view = VIEW;
  for (let i = 0; i < 100; i++) view = zoomView(view, [1, 2], 0.5);
  const span = view.y[1] - view.y[0];
  assert.ok(span > 1e-11 && span < 1e-10);
});
