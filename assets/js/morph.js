// Patch the DOM to match HTML from Python, preserving the focus, caret and scroll position.

import { fromBase64 } from "./browser-io.js";
import { $$, TEXT_INPUT_SELECTOR } from "./dom.js";

const CONTROL_SELECTOR = "select, textarea, input:not([type=file])"; // value is not an attribute

/** @param {Record<string, string>} htmlById inner HTML; one entry may create another's element */
export function patchElements(htmlById = {}) {
  const entries = Object.entries(htmlById);
  const nestedEntries = entries.filter(([id, content]) => !patchElement(id, content));
  for (const [id, content] of nestedEntries) patchElement(id, content);
}

/** Expand the `data-html` placeholders that dashboard/pages/widgets.py renders. */
export function renderRawHtml() {
  for (const container of $$("[data-html]")) {
    container.innerHTML = container.dataset.html ?? "";
    delete container.dataset.html;
  }
}

/** @type {(id: string, content: string) => boolean} */
function patchElement(id, content) {
  const container = document.getElementById(id);
  if (!container) return false;
  const template = document.createElement("template");
  template.innerHTML = content;
  morphChildren(container, template.content);
  for (const canvas of container.querySelectorAll("canvas")) paintCanvas(canvas);
  return true;
}

/** @type {(node: Node) => string} */
const getNodeKey = (node) => node.nodeName + (node instanceof Element ? node.id : "");

/** @type {(parent: Node, source: Node) => void} */
function morphChildren(parent, source) {
  const [unmatchedNodes, newNodes] = [[...parent.childNodes], [...source.childNodes]];
  const mergedNodes = newNodes.map((node) => {
    const index = unmatchedNodes.findIndex((oldNode) => getNodeKey(oldNode) === getNodeKey(node));
    return index < 0 ? node : morphNode(unmatchedNodes.splice(index, 1)[0], node);
  });
  for (const node of unmatchedNodes) node.remove();
  mergedNodes.forEach((node, index) => {
    const getCurrentChild = () => parent.childNodes[index] ?? null;
    if (node.contains(document.activeElement))
      // Moving it would blur it.
      while (getCurrentChild() !== node) parent.appendChild(getCurrentChild());
    else if (getCurrentChild() !== node) parent.insertBefore(node, getCurrentChild());
  });
}

/**
 * Update `oldNode` to match `newNode`, and return it. Elements with `data-keep` are skipped.
 * @type {(oldNode: ChildNode, newNode: ChildNode) => ChildNode}
 */
function morphNode(oldNode, newNode) {
  if (!(oldNode instanceof Element && newNode instanceof Element)) {
    if (oldNode.nodeValue !== newNode.nodeValue) oldNode.nodeValue = newNode.nodeValue;
    return oldNode;
  }
  if (oldNode.hasAttribute("data-keep") && newNode.hasAttribute("data-keep")) return oldNode;
  if (
    oldNode.isEqualNode(newNode) &&
    !oldNode.matches(CONTROL_SELECTOR) &&
    !oldNode.querySelector(CONTROL_SELECTOR)
  )
    return oldNode;
  const preservedAttributes = oldNode instanceof HTMLCanvasElement ? ["width", "height"] : ["open"];
  for (const name of oldNode.getAttributeNames())
    if (!newNode.hasAttribute(name) && !preservedAttributes.includes(name))
      oldNode.removeAttribute(name);
  for (const { name, value } of newNode.attributes)
    if (oldNode.getAttribute(name) !== value) oldNode.setAttribute(name, value);
  const [control, { value, checked }] = /** @type {PageElement[]} */ ([oldNode, newNode]);
  morphChildren(oldNode, newNode);
  const isBeingEdited =
    oldNode === document.activeElement && oldNode.matches(`${TEXT_INPUT_SELECTOR}, [type=range]`);
  if (oldNode.matches(CONTROL_SELECTOR) && !isBeingEdited) {
    if (control.value !== value) control.value = value;
    if (control.type === "checkbox") control.checked = checked;
  }
  return oldNode;
}

/** @param {HTMLCanvasElement} canvas has raster data from dashboard/figures/markup.py */
function paintCanvas(canvas) {
  const { columns, palette = "", levels } = canvas.dataset;
  if (!levels) return;
  const [colours, indices] = [new Uint32Array(fromBase64(palette).buffer), fromBase64(levels)];
  const image = new ImageData(Number(columns), indices.length / Number(columns));
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < indices.length; i++) pixels[i] = colours[indices[i]];
  if (canvas.width !== image.width || canvas.height !== image.height)
    Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  delete canvas.dataset.levels;
  canvas.dispatchEvent(new CustomEvent("painted", { bubbles: true }));
}
