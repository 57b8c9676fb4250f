import "./setup-dom.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { createMockSession, createTypeEdit } from "./mock-server.js";

test("each edit applies to the result of the previous edit", async (t) => {
  const { session } = await createMockSession(t);
  for (const edit of [createTypeEdit("2"), createTypeEdit("7", "m"), createTypeEdit("3")])
    session.commit(edit);
  assert.ok(!session.isSettled);
  await session.settled();
  assert.deepEqual(session.scene, { n: "3", m: "7" });
  assert.ok(session.isSettled);
  assert.equal(location.hash, session.fragment);
});

test("a commit supersedes pending previews, which add no undo step", async (t) => {
  const { session, sentEdits } = await createMockSession(t);
  for (const text of "2345") session.preview(createTypeEdit(text));
  await session.commit(createTypeEdit("6"));
  assert.ok(!sentEdits.some(({ text }) => "34".includes(text)));
  await session.undo();
  assert.equal(session.scene.n, "1");
});

test("a delayed edit is replaced by its successor, but is sent before any other edit", async (t) => {
  const { session, sentEdits } = await createMockSession(t);
  for (const text of "23") session.commit(createTypeEdit(text), { merge: "n", delay: 60_000 });
  await session.commit(createTypeEdit("4", "m"));
  assert.deepEqual(sentEdits, [createTypeEdit("3"), createTypeEdit("4", "m")]);
});

test("a rejected edit changes nothing and does not block the queue", async (t) => {
  const { session } = await createMockSession(t);
  const errors = await Promise.all([
    session.commit(createTypeEdit("x")),
    session.commit(createTypeEdit("2")),
  ]);
  assert.deepEqual(errors, [{ reason: "not a number" }, undefined]);
  assert.equal(session.history.past.length, 1);
});

test("undo waits for the edits before it", async (t) => {
  const { session } = await createMockSession(t);
  for (const text of "23") session.commit(createTypeEdit(text));
  await session.undo();
  assert.equal(session.scene.n, "2");
});

test("a reply does not overwrite a newer view state", async (t) => {
  const { session } = await createMockSession(t);
  session.commit(createTypeEdit("2"));
  await session.updateViewState({ tab: "terms" });
  assert.equal(session.shown.tab, "terms");
  assert.equal(location.search, "?tab=terms");
});

test("an edit that fails with a server error is kept until it is retried or superseded", async (t) => {
  const { session } = await createMockSession(t);
  const errorReply = { error: { field: "", reason: "the server could not do that" } };
  const failingFetch = t.mock.method(globalThis, "fetch", async () => Response.json(errorReply));
  for (const edit of [createTypeEdit("2"), createTypeEdit("3", "m"), createTypeEdit("4", "k")])
    await session.commit(edit);
  failingFetch.mock.restore();
  await session.commit(createTypeEdit("5", "k"));
  assert.deepEqual(session.scene, { n: "1", k: "5" });
  session.retryFailedJobs();
  await session.settled();
  assert.deepEqual([session.scene, session.failures.jobs], [{ n: "2", m: "3", k: "5" }, []]);
});
