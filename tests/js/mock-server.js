import { Session } from "../../assets/js/explorer/session.js";

const isNumber = (text) => Number.isFinite(Number(text));

const renderInput = ([name, text]) =>
  `<div class="line"><input id="${name}" name="${name}" value="${text}">` +
  '<p class="problem" data-keep hidden></p></div>';

/**
 * Return a session, and the list of edits that it sends to a mock server.
 * The mock scene maps input names to numeric text. A field named `log` accumulates every applied
 * text, so that the scene depends on the whole edit sequence.
 */
export async function createMockSession(t, initialScene = { n: "1" }) {
  const sentEdits = [];
  t.mock.method(globalThis, "fetch", async (_, { body }) => {
    const { scene, edit, live, shown } = JSON.parse(body);
    let texts = scene ?? initialScene;
    let error;
    if (edit) sentEdits.push(edit);
    if (edit?.op === "open") texts = Object.fromEntries(new URLSearchParams(edit.text.slice(1)));
    if (edit?.op === "type" && isNumber(edit.text))
      texts = { ...texts, [edit.name]: String(Number(edit.text)) };
    else if (edit?.op === "type") error = { reason: "not a number" };
    if (edit?.op === "type" && !error && "log" in texts) texts.log += `(${edit.text})`;
    const fragment = `#${new URLSearchParams(texts)}`;
    const committedFields = live ? {} : { scene: texts, fragment, link: fragment };
    const html = { boxes: `<section>${Object.entries(texts).map(renderInput).join("")}</section>` };
    return Response.json({ html, shown, error, ...committedFields });
  });
  const session = new Session();
  await session.commit(null);
  return { session, sentEdits };
}

export const createTypeEdit = (text, name = "n") => ({ op: "type", name, text });
