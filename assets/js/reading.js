// The guide and the gallery. Dash renders them after the browser's scroll restoration, so each
// history entry stores its own scroll position.

import { waitForElement } from "./dom.js";
import { renderRawHtml } from "./morph.js";

export async function mount() {
  await waitForElement("main");
  renderRawHtml();
  if (history.state?.scrolled) scrollTo(0, history.state.scrolled);
  const saveScrollPosition = () => history.replaceState({ scrolled: scrollY }, "");
  addEventListener("scrollend", saveScrollPosition);
  addEventListener("click", saveScrollPosition); // a link may be clicked during a smooth scroll
}
