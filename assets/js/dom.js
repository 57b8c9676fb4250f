// DOM helpers. User-supplied text is inserted only through textContent.

/** @type {(selector: string, root?: ParentNode) => PageElement} the element must exist */
export const $ = (selector, root = document) =>
  /** @type {PageElement} */ (root.querySelector(selector));

/** @type {(selector: string, root?: ParentNode) => PageElement[]} */
export const $$ = (selector, root = document) =>
  /** @type {PageElement[]} */ ([...root.querySelectorAll(selector)]);

/** @type {(target: EventTarget | null, selector: string) => PageElement | null} */
export const findClosest = (target, selector) =>
  target instanceof Element ? target.closest(selector) : null;

/** @type {<Node extends Element>(node: Node, attributes: Record<string, unknown>) => Node} */
export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    const text = String(value);
    if (node.getAttribute(name) !== text) node.setAttribute(name, text); // avoid a needless repaint
  }
  return node;
}

/** @type {(tag: string, attributes?: Record<string, unknown>, ...children: (Node | string)[]) => PageElement} */
export function createElement(tag, attributes = {}, ...children) {
  const node = /** @type {PageElement} */ (document.createElement(tag));
  node.append(...children);
  return setAttributes(node, attributes);
}

/**
 * Call `handler` for events on any current or future element that matches `selector`.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(target: PageElement, event: DocumentEventMap[Type]) => unknown} handler
 */
export function delegateEvent(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const target = findClosest(event.target, selector);
    if (target) handler(target, event);
  });
}

/** @type {(node: Node, text: string) => void} */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {Element} button */
export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";

/** @type {(button: Element, isActive: unknown) => void} */
export const setPressed = (button, isActive) =>
  setAttributes(button, { "aria-pressed": Boolean(isActive) });

/**
 * Set `aria-pressed` on each button to whether its data attribute `key` equals `value`.
 * @type {(buttons: HTMLElement[], key: string, value: unknown) => void}
 */
export function setPressedByValue(buttons, key, value) {
  for (const button of buttons) setPressed(button, button.dataset[key] === String(value));
}

export const TEXT_INPUT_SELECTOR =
  "textarea, input:not([type=checkbox], [type=range], [type=file])";

/** @param {Event} event */
export const isTyping = (event) => Boolean(findClosest(event.target, TEXT_INPUT_SELECTOR));

/** @param {string} text */
export const formatSentence = (text) =>
  (/^([\w.]+:|\S )/.test(text) && !text.startsWith("a ")
    ? text // do not capitalise an identifier, such as x or σ
    : text[0].toUpperCase() + text.slice(1)) + (/[.?]$/.test(text) ? "" : ".");

/**
 * Show `reason` as a sentence in `node`, or hide `node` if there is no reason.
 * @type {(node: HTMLElement, reason?: string | null) => void}
 */
export function showError(node, reason) {
  node.hidden = !reason;
  setText(node, reason ? formatSentence(reason) : "");
}

/** @param {string} selector matches an element that Dash has not rendered yet */
export async function waitForElement(selector) {
  while (!$(selector)) await new Promise(requestAnimationFrame);
}

/** @param {Record<string, unknown>} children Dash components, by container id */
export function setDashChildren(children = {}) {
  for (const [id, content] of Object.entries(children)) {
    window.dash_clientside.set_props(id, { children: content });
  }
}
