import "./setup-dom.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { UndoHistory } from "../../assets/js/explorer/history.js";

const edit = { op: "handle" };

function createHistory(fragments, job = { edit }) {
  const history = new UndoHistory();
  history.record("start", {});
  for (const fragment of fragments) history.record(fragment, job);
  return history;
}

test("undo and redo retrace the steps, and stop at the ends", () => {
  const history = createHistory(["a", "b"]);
  const visited = ["undo", "undo", "undo", "redo", "redo", "redo"].map((direction) => {
    history.navigate(direction);
    return history.present.fragment;
  });
  assert.deepEqual(visited, ["a", "start", "start", "a", "b", "b"]);
});

test("only an edit that changes the scene clears the redo stack", () => {
  const history = createHistory(["a", "b"]);
  history.navigate("undo");
  history.record("a", { edit });
  assert.equal(history.peekStep("redo").fragment, "b");
  history.record("c", { edit });
  assert.deepEqual(history.future, []);
});

test("edits merge only within the merge window", (t) => {
  const now = t.mock.method(performance, "now", () => 0);
  const history = createHistory(["a", "b"], { edit, merge: "keys" });
  assert.equal(history.peekStep("undo").fragment, "start");
  now.mock.mockImplementation(() => 2000);
  history.record("c", { edit, merge: "keys" });
  assert.equal(history.peekStep("undo").fragment, "b");
});

test("lastEditedStep ignores view changes and opened scenes", () => {
  const history = createHistory(["zoomed"], { edit: { op: "view" } });
  assert.equal(history.lastEditedStep, undefined);
  history.record("mine", { edit });
  history.record("theirs", { edit: { op: "open" } });
  assert.equal(history.lastEditedStep.fragment, "mine");
});

test("findFamilyTrail returns both sides of each switch since the scene was opened", () => {
  const history = new UndoHistory();
  history.record("a", {}, "binomial");
  history.record("b", { edit }, "poisson");
  history.record("c", { edit }, "poisson");
  history.record("d", { edit }, "gaussian");
  assert.deepEqual(history.findFamilyTrail("binomial"), [..."abcd"]);
  assert.deepEqual(history.findFamilyTrail("poisson"), [..."cd"]);
  assert.deepEqual(history.findFamilyTrail("trinomial"), []);
  history.record("theirs", { edit: { op: "open" } }, "gaussian");
  history.record("e", { edit }, "gaussian");
  assert.deepEqual(history.findFamilyTrail("poisson"), []);
});

test("a reload restores the pending jobs and the newest steps that fit", () => {
  createHistory([..."abcd"].map((letter) => letter.repeat(200_000))).save([{ edit }]);
  const loaded = new UndoHistory();
  assert.deepEqual(loaded.load(), [{ edit }]);
  assert.deepEqual(
    [...loaded.past, loaded.present].map((step) => step.fragment[0]),
    [..."bcd"],
  );
});
