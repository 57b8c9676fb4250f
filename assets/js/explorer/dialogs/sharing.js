// The Share and Export dialogs, and every button that downloads a figure or numbers.

import { bindCopyButtons, downloadFile, fromBase64, getBaseUrl } from "../../browser-io.js";
import { $, delegateEvent, findClosest, setAttributes } from "../../dom.js";
import { callEndpoint } from "../../remote.js";
import { findSceneTable } from "../tables.js";

/** @param {SceneFile | null} scene */
const getFilenameStem = (scene) =>
  (scene?.title ?? "")
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 60)
    .toLowerCase() || "scene";

/** @param {Session} session */
export async function downloadScene(session) {
  await session.settled();
  downloadFile(`${getFilenameStem(session.scene)}.json`, JSON.stringify(session.sharedScene));
}

/** @param {Session} session */
export function bindShareDialog(session) {
  const buildShareUrl = (page = "") => getBaseUrl() + page + session.urlSuffix;

  // The link is blank while an edit is pending, so a stale one cannot be copied manually.
  session.on("queueChanged", () => {
    const text = session.isSettled ? buildShareUrl() : "";
    if (text === $("#link-text").value) return;
    const embedUrl = buildShareUrl("embed").replaceAll("&", "&amp;");
    const embedHtml = `<iframe src="${embedUrl}" width="100%" height="720" style="border: 0" title="Occam Canvas"></iframe>`;
    [$("#link-text").value, $("#embed-text").value, $("#qr").hidden] = [
      text,
      text && embedHtml,
      true,
    ];
    setAttributes($("#full-page"), { href: buildShareUrl() });
    document.title = [session.scene?.title, "Occam Canvas"].filter(Boolean).join(" · ");
  });
  $("#local").hidden = !["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

  delegateEvent("click", "[data-dialog=share], [data-dialog=export]", ({ dataset }) => {
    $(`#${dataset.dialog}-dialog`).showModal();
    session.emit("errorChanged");
    session.settled();
  });
  delegateEvent("click", "[data-close]", (button) => findClosest(button, "dialog")?.close());
  bindCopyButtons(() => session.settled());

  delegateEvent("click", "#show-qr", async function showQrCode() {
    await session.settled();
    const requestedUrl = buildShareUrl();
    const { image, error } = await callEndpoint("qr", { link: requestedUrl });
    if (!session.isSettled || requestedUrl !== buildShareUrl()) return void showQrCode();
    session.emit("errorChanged", error);
    if (image)
      Object.assign($("#qr"), { src: image, hidden: false }).scrollIntoView({ block: "center" });
  });
}

/** @param {Session} session */
export function bindExportDialog(session) {
  /** @param {string | undefined} exportName */
  async function requestExport(exportName) {
    await session.settled();
    const [{ scene, shown }, width] = [session, $("#figure-width").value];
    const reply = await callEndpoint("export", {
      scene,
      shown,
      table: findSceneTable(scene),
      what: exportName,
      width,
      base: getBaseUrl(),
    });
    return { ...reply, name: `${getFilenameStem(scene)}-${exportName}` };
  }

  /** @param {Record<string, string>} texts */
  function showTexts(texts) {
    for (const name of ["python", "methods"]) {
      $(`#${name}-text`).value = texts[name] ?? "";
      $(`[data-copy=${name}-text]`).disabled = !texts[name];
    }
  }

  let latestRequestId = 0;
  delegateEvent("click", "[data-dialog=export]", async () => {
    const requestId = ++latestRequestId;
    showTexts({}); // prevent copying an earlier scene's texts while loading
    const texts = await requestExport("texts");
    if (requestId !== latestRequestId) return;
    showTexts(texts);
    if (texts.error) session.emit("errorChanged", texts.error);
  });

  delegateEvent("click", "[data-export]:not([aria-busy=true])", async (button) => {
    button.ariaBusy = "true";
    const { name, content, error } = await requestExport(button.dataset.export);
    button.ariaBusy = "false";
    session.emit("errorChanged", error);
    if (content) downloadFile(name, fromBase64(content));
  });
}
