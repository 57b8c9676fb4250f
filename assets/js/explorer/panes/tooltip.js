// The tooltip, which defines a technical term or shows the values under the pointer.

import { $, findClosest, setText } from "../../dom.js";
import { patchElements } from "../../morph.js";
import { createCoalescingCaller } from "../../remote.js";
import { getEventPixel, Plot } from "../frame/plot.js";

const HOVER_DELAY_MS = 120; // how long the pointer must rest before values are requested

/** @param {Session} session */
export function bindTooltip(session) {
  const tooltip = $("#tip");
  /** @type {Point | null} the pixel whose values were requested */
  let hoverPixel = null;
  let timer = 0;

  /** @type {(x: number, top: number, bottom: number) => void} */
  function showTooltipAt(x, top, bottom) {
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    tooltip.style.left = `${Math.max(Math.min(x, innerWidth - width - 6), 6)}px`;
    tooltip.style.top = `${bottom + height + 12 > innerHeight ? top - height - 6 : bottom + 6}px`;
  }

  function hideTooltip() {
    clearTimeout(timer);
    [tooltip.hidden, hoverPixel] = [true, null];
  }

  /** @param {PageElement | null} term */
  function showTermDefinition(term) {
    if (!term) return hideTooltip();
    setText(tooltip, term.dataset.tip ?? "");
    const { left, top, bottom } = term.getBoundingClientRect();
    showTooltipAt(left, top, bottom);
  }
  const findFocusedTerm = () => $("[data-tip]:focus-visible");
  addEventListener("pointerover", (event) => {
    if (!event.buttons) showTermDefinition(findClosest(event.target, "[data-tip]"));
  });
  addEventListener("focusin", () => findFocusedTerm() && showTermDefinition(findFocusedTerm()));
  addEventListener("click", (event) => {
    const term = findClosest(event.target, "[data-tip]:not(button, summary)");
    if (findClosest(term, ".field")) event.preventDefault(); // do not focus the field's input
    showTermDefinition(term ?? $(".term", findClosest(event.target, ".check") ?? tooltip));
  });

  const requestHoverValues = createCoalescingCaller("hover", ({ html }, isSuperseded) => {
    if (!hoverPixel || isSuperseded || !html) return;
    patchElements(html);
    showTooltipAt(hoverPixel[0] + 14, hoverPixel[1] - 8, hoverPixel[1] + 10);
  });
  addEventListener("pointermove", (event) => {
    if (!findClosest(event.target, ":is(#stage:not(.drawing) #plane, #maps) .plot")) return;
    hideTooltip();
    if (event.buttons || event.pointerType === "touch" || !session.isSettled) return;
    const point = new Plot(event.target).toData(getEventPixel(event));
    timer = setTimeout(() => {
      hoverPixel = getEventPixel(event);
      requestHoverValues({ scene: session.scene, at: point, shown: session.shown });
    }, HOVER_DELAY_MS);
  });

  session.on("queueChanged", () => hoverPixel && hideTooltip()); // the values are stale
  addEventListener("pointerdown", hideTooltip); // a pending tooltip would cover the drag
  addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
  addEventListener(
    "scroll",
    () => showTermDefinition(tooltip.hidden ? null : findFocusedTerm()),
    true,
  );
  addEventListener("focusout", hideTooltip);
}
