// Downloads, the clipboard and Web Storage.

import { $, createElement, delegateEvent } from "./dom.js";

/** @type {(filename: string, content: BlobPart) => void} */
export function downloadFile(filename, content) {
  const href = URL.createObjectURL(new Blob([content]));
  createElement("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} text */
export function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @type {(blob: Blob) => Promise<string>} */
export function toBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split("base64,")[1] ?? "");
    reader.onerror = reject;
    reader.readAsDataURL(blob);
  });
}

/**
 * Copy the text of `input`, and show the outcome on `button`. Plain HTTP has no clipboard API.
 * @type {(input: PageElement, button: PageElement) => Promise<void>}
 */
async function copyToClipboard(input, button) {
  input.select();
  const copyWithExecCommand = () => document.execCommand("copy");
  const isCopied = await (navigator.clipboard
    ?.writeText(input.value)
    .then(() => true, copyWithExecCommand) ?? copyWithExecCommand());
  button.dataset.done = isCopied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => delete button.dataset.done, 1500);
}

/** @param {() => Promise<void>} [beforeCopy] awaited before each copy */
export const bindCopyButtons = (beforeCopy) =>
  delegateEvent("click", "[data-copy]", async (button) => {
    await beforeCopy?.();
    copyToClipboard($(`#${button.dataset.copy}`), button);
  });

/** Return the URL of this server's explorer, as the browser sees it. */
export const getBaseUrl = () => new URL("./", location.href).href;

// Storage can be full, or blocked in an iframe, so each caller must handle a failure.

/** @type {(key: string, value: unknown, storage?: "sessionStorage" | "localStorage") => boolean} */
export function writeStorage(key, value, storage = "sessionStorage") {
  try {
    window[storage].setItem(`occam-canvas ${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** @param {string} key */
export const removeFromSessionStorage = (key) =>
  window.sessionStorage.removeItem(`occam-canvas ${key}`);

/** @type {(key: string, storage?: "sessionStorage" | "localStorage") => any} */
export function readStorage(key, storage = "sessionStorage") {
  try {
    return JSON.parse(window[storage].getItem(`occam-canvas ${key}`) ?? "null");
  } catch {
    return null;
  }
}
