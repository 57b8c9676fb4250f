// Call the Dash callbacks of dashboard/server/remote.py, retrying through server outages.

import { $, setText } from "./dom.js";

const SLOW_MESSAGE = "The server is slow to answer. Your work is safe in this tab.";
const UNREACHABLE_MESSAGE =
  "The server cannot be reached. Your work is safe in this tab, which keeps trying.";
const SIGN_IN_MESSAGE =
  "The server wants you to sign in again. Do so in another tab; your work is safe in this one.";
const MAX_ATTEMPTS = 5; // counted while the server is up; beyond that, the request is at fault

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
/** @param {string} reason */
const createErrorReply = (reason) => ({ error: { field: "", reason, message: reason } });

/**
 * Post `payload` and resolve with the reply. Retrying is safe because the server is stateless.
 * @type {(endpoint: string, payload: object) => Promise<any>}
 */
export async function callEndpoint(endpoint, payload) {
  const body = JSON.stringify(payload);
  const slowTimer = setTimeout(
    () => $("#connection").hidden && showConnectionStatus(SLOW_MESSAGE),
    4000,
  );
  try {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { status, reply } = await fetchJson(`api/${endpoint}`, body);
      if (reply) return reply;
      if (status === 413) return createErrorReply("that is larger than this server accepts");
      // A 500 from a reachable server is not a proxy error, so a retry would fail too.
      if (status === 500 && !(await diagnoseConnection()))
        return createErrorReply("the server could not do that; your work is unchanged");
      for (
        let message = await diagnoseConnection();
        message;
        message = await diagnoseConnection()
      ) {
        attempt = 0;
        showConnectionStatus(message);
        await sleep(1000);
      }
      await sleep(200 * attempt);
    }
    return createErrorReply("the server could not answer that; your work is unchanged");
  } finally {
    clearTimeout(slowTimer);
    showConnectionStatus("");
  }
}

/**
 * Return a function that calls `endpoint`, with one request in flight and only the latest queued.
 * @param {string} endpoint
 * @param {(reply: any, isSuperseded: boolean) => unknown} onReply
 * @returns {(argument: object) => Promise<void>}
 */
export function createCoalescingCaller(endpoint, onReply) {
  let isInFlight = false;
  /** @type {object | null} */
  let pendingPayload = null;
  return async (payload) => {
    pendingPayload = payload;
    if (isInFlight) return;
    isInFlight = true;
    while (pendingPayload) {
      const sentPayload = pendingPayload;
      pendingPayload = null;
      onReply(await callEndpoint(endpoint, sentPayload), Boolean(pendingPayload));
    }
    isInFlight = false;
  };
}

/**
 * @param {string} path
 * @param {string} [body]
 */
async function fetchJson(path, body) {
  const timeoutMs = body ? 40_000 + body.length / 20 : 4000; // allows for a slow upload
  const headers = { "Content-Type": "application/json" };
  const controller = new AbortController(); // older Safari has no AbortSignal.timeout
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body,
      headers,
      redirect: "manual",
      signal: controller.signal,
    });
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    return {
      status: response.type === "opaqueredirect" ? 302 : response.status,
      reply: response.ok && isJson ? await response.json() : null,
    };
  } catch {
    return { status: 0, reply: null };
  } finally {
    clearTimeout(timer);
  }
}

/** Return an error message, or "" if the API responds. A proxy may let only `healthz` through. */
async function diagnoseConnection() {
  const { status, reply } = await fetchJson("api/ping");
  if (reply) return "";
  return [200, 302, 401, 403, 407].includes(status) ? SIGN_IN_MESSAGE : UNREACHABLE_MESSAGE;
}

/** @param {string} message */
function showConnectionStatus(message) {
  if ($("#connection").hidden !== !message) $("#connection").hidden = !message;
  setText($("#connection"), message);
}
