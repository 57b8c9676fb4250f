// Save edited scenes to the recent list, and render that list in the Open dialog.

import { $, createElement, delegateEvent } from "../../dom.js";
import { loadRecentScenes, removeRecentScene, saveRecentScene } from "../../recent.js";

const DATE_FORMAT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {Session} session */
export function bindRecentScenes(session) {
  session.on("sceneEdited", ({ frame: { fragment, link, title, thumbnail }, editedFrom }) => {
    const entry = { fragment, title, thumbnail, time: Date.now() };
    saveRecentScene(link === fragment ? entry : { ...entry, link }, editedFrom);
    if ($("#open-dialog").open) renderSceneList();
  });
  delegateEvent("click", "[data-dialog=open]", renderSceneList);

  function renderSceneList() {
    const scenes = loadRecentScenes();
    $("#recent").hidden = !scenes.length;
    $("#recent ul").replaceChildren(...scenes.map(createSceneCard));
  }

  /** @param {RecentScene} scene */
  function createSceneCard({ fragment, title, thumbnail, time }) {
    const openButton = createElement(
      "button",
      { type: "button", class: "scene", title, "data-close": "" },
      createElement("img", { src: thumbnail, alt: "" }),
      createElement("strong", {}, title),
      createElement("small", {}, DATE_FORMAT.format(time)),
    );
    openButton.onclick = () => session.commit({ op: "open", text: fragment });
    const removeButton = createElement(
      "button",
      { type: "button", class: "quiet remove", "aria-label": `Remove ${title}` },
      createElement("span", { class: "icon close" }),
    );
    removeButton.onclick = () => {
      removeRecentScene(fragment);
      renderSceneList();
    };
    return createElement("li", {}, openButton, removeButton);
  }
}
