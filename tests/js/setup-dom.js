// Importing this module installs a blank DOM and the browser globals before each test.

import { beforeEach } from "node:test";
import { Window } from "happy-dom";

const BROWSER_GLOBALS = ["document", "location", "history", "Element", "HTMLCanvasElement"];

beforeEach(() => {
  const window = new Window({ url: "http://127.0.0.1/" });
  window.document.body.innerHTML =
    '<p id="connection" hidden></p><div id="workspace"><div id="boxes"></div><p id="verdict"></p></div>';
  globalThis.window = window;
  for (const name of BROWSER_GLOBALS) globalThis[name] = window[name];
  globalThis.getComputedStyle = (element) => window.getComputedStyle(element);
});
