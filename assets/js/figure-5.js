// The Fig. 5 page: a click opens a row, and the buttons download the whole figure.

import { downloadFile, fromBase64, getBaseUrl } from "./browser-io.js";
import { $, delegateEvent, showError } from "./dom.js";
import { callEndpoint } from "./remote.js";

export function mount() {
  delegateEvent("click", ".task .scroller", (row) =>
    row.parentElement?.querySelector("a")?.click(),
  );
  delegateEvent("click", "[data-format]", async (button) => {
    const { format } = button.dataset;
    button.disabled = true;
    const { content, error } = await callEndpoint("figure-5", { format, base: getBaseUrl() });
    button.disabled = false;
    showError($(".problem"), error?.message);
    if (content) downloadFile(`figure-5.${format}`, fromBase64(content));
  });
}
