import "./setup-dom.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { bindInputs } from "../../assets/js/explorer/edits/inputs.js";
import { sleep } from "../../assets/js/remote.js";
import { createMockSession, createTypeEdit } from "./mock-server.js";

const getInput = (name) => document.getElementById(name);
const getValueAndError = (name) => [
  getInput(name).value,
  getInput(name).nextElementSibling.textContent,
];

async function setUpInputs(t, extraInputs = {}) {
  const { session, sentEdits } = await createMockSession(t, {
    n: "1",
    "low.a": "0",
    "high.a": "1",
    ...extraInputs,
  });
  bindInputs(session);
  session.emit("beforeSceneReplace");
  async function typeText(name, text) {
    getInput(name).focus();
    getInput(name).value = text;
    getInput(name).dispatchEvent(new window.Event("input", { bubbles: true }));
    await session.settled();
    await sleep(0);
  }
  return { session, sentEdits, typeText };
}

test("accepted text stays as typed until its input loses focus", async (t) => {
  const { typeText } = await setUpInputs(t);
  await typeText("n", "2.0");
  assert.equal(getInput("n").value, "2.0");
  await typeText("low.a", "3");
  assert.equal(getInput("n").value, "2");
});

test("rejected text and its error persist until Escape is pressed", async (t) => {
  const { typeText } = await setUpInputs(t);
  await typeText("n", "x");
  await typeText("low.a", "3");
  assert.deepEqual(getValueAndError("n"), ["x", "Not a number."]);
  getInput("n").dispatchEvent(
    new window.KeyboardEvent("keydown", { key: "Escape", bubbles: true }),
  );
  assert.deepEqual(getValueAndError("n"), ["1", ""]);
});

test("rejected text is discarded only when its own field changes", async (t) => {
  const { session, typeText } = await setUpInputs(t);
  await typeText("n", "x");
  await session.commit(createTypeEdit("5", "low.a"));
  assert.deepEqual(getValueAndError("n"), ["x", "Not a number."]);
  await session.commit(createTypeEdit("5"));
  assert.deepEqual(getValueAndError("n"), ["5", ""]);
});

test("rejected text is sent with each keystroke in a related input, and resent on blur", async (t) => {
  const { session, sentEdits, typeText } = await setUpInputs(t);
  await typeText("low.a", "a");
  await typeText("n", "b");
  await typeText("high.a", "9");
  await typeText("high.a", "95");
  for (const edit of sentEdits.slice(-2)) assert.deepEqual(edit.refused, { "low.a": "a" });
  getInput("high.a").blur();
  await session.settled();
  assert.deepEqual([sentEdits.at(-1).name, sentEdits.at(-1).text], ["low.a", "a"]);
});

test("a rejected keystroke restores the scene and adds no undo step", async (t) => {
  const { session, typeText } = await setUpInputs(t);
  for (const text of ["2", "25", "25x"]) await typeText("n", text);
  assert.deepEqual([session.scene.n, session.history.past], ["1", []]);
  await typeText("n", "257");
  await session.undo();
  assert.equal(session.scene.n, "1");
});

test("a keystroke does not roll back an edit that was made since the last one", async (t) => {
  const { session, typeText } = await setUpInputs(t);
  await typeText("n", "2");
  await session.commit(createTypeEdit("5", "low.a"));
  await typeText("n", "25");
  assert.deepEqual([session.scene.n, session.scene["low.a"]], ["25", "5"]);
});

test("typing with a pause after every key ends in the same scene as pasting", async (t) => {
  const { session, typeText } = await setUpInputs(t, { log: "" });
  let seed = 7;
  function chooseRandom(items) {
    seed = (seed * 48271) % 2147483647; // the MINSTD generator
    return items[seed % items.length];
  }
  async function typeAndBlur(name, texts) {
    for (const text of texts) await typeText(name, text);
    getInput(name).dispatchEvent(
      new window.KeyboardEvent("keydown", { key: "Escape", bubbles: true }),
    );
    getInput(name).blur();
    await session.settled();
    return session.scene;
  }
  for (let trial = 0; trial < 25; trial++) {
    const [name, initialScene] = [chooseRandom(["n", "low.a", "high.a"]), session.scene];
    const keys = Array.from({ length: chooseRandom([2, 3, 4, 5]) }, () =>
      chooseRandom([..."01259.e-"]),
    );
    const prefixes = keys.map((_, index) => keys.slice(0, index + 1).join(""));
    const typedScene = await typeAndBlur(name, prefixes);
    if (typedScene.log !== initialScene.log) await session.undo();
    assert.deepEqual(session.scene, initialScene);
    assert.deepEqual(await typeAndBlur(name, prefixes.slice(-1)), typedScene);
  }
});
