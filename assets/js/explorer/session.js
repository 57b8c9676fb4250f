// The scene, and the queue through which it changes. Edits go to Python one at a time, in order.

import { $ } from "../dom.js";
import { patchElements } from "../morph.js";
import { callEndpoint, sleep } from "../remote.js";
import { FailureTracker } from "./failures.js";
import { UndoHistory } from "./history.js";
import { findSceneTable } from "./tables.js";

const MIN_PREVIEW_INTERVAL_MS = 30; // a higher frame rate would only add pointer lag
const FADE_DELAY_MS = 400; // stale content fades once a request takes this long
const ACTIVE_MODEL_CHANGING_OPS = ["add", "duplicate", "open"];
const URL_STATE_DEFAULTS = { tab: "maps", full: "" }; // the fields of `shown` stored in the URL

export class Session extends EventTarget {
  /** @type {SceneFile | null} */
  scene = null;
  /** @type {SceneFile | null} the scene without a table's private data */
  sharedScene = null;
  fragment = ""; // holds private data, so it stays in this browser
  link = ""; // the fragment of `sharedScene`
  /** @type {ViewState} */
  shown = { ...URL_STATE_DEFAULTS, model: 0 };
  history = new UndoHistory();
  failures = new FailureTracker();
  /** @type {Edit | null} the edit that the active gesture is previewing */
  previewEdit = null;
  hasVerdict = false; // whether the last frame included a verdict
  #isEmbedded = location.pathname.endsWith("/embed"); // embedded pages store nothing
  /** @type {Job[]} the first job is in flight */
  #queue = [];
  /** @type {{job: Job, timer: number} | null} queued on timeout, or before the next job */
  #delayedJob = null;
  /** @type {Job | null} */
  #previewJob = null;
  /** @type {{key?: string, scene: SceneFile | null} | null} the scene before the open transaction */
  #transaction = null;
  /** @type {Promise<void> | null} */
  #queuePromise = null;
  #previewStats = { size: 96, latency: 0, computing: 0 };
  #colourLimits = {}; // held fixed during a gesture
  /** @type {ViewState | null} the view state of the rendered maps; null if they are a preview */
  #mapsViewState = null;
  #isShowingPreview = false; // whether the last rendered frame was a preview

  /**
   * @template {keyof SessionEvents} Type
   * @param {Type} type
   * @param {(detail: SessionEvents[Type]) => unknown} handler
   */
  on(type, handler) {
    this.addEventListener(type, (event) => handler(/** @type {CustomEvent} */ (event).detail));
  }

  /** @type {<Type extends keyof SessionEvents>(type: Type, detail?: SessionEvents[Type]) => void} */
  emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  start() {
    addEventListener("hashchange", async ({ newURL }) => {
      const { hash } = new URL(newURL);
      this.#readUrl();
      if (hash) await this.commit({ op: "open", text: this.history.resolveLink(hash) });
      this.#writeUrl();
    });
    addEventListener("beforeunload", (event) => {
      if (this.#pendingJobs.length && !$("#connection").hidden) event.preventDefault();
    });
    addEventListener("pageshow", ({ persisted }) => {
      if (persisted && !this.#isEmbedded) location.reload(); // the stored history may be newer
    });
    this.#readUrl();
    // Replay the pending jobs, then open the URL's scene or else the last edited scene.
    const pendingJobs = this.#isEmbedded ? [] : this.history.load();
    const { present, lastEditedStep } = this.history;
    const urlFragment = this.history.resolveLink(location.hash);
    const initialFragment = urlFragment || (pendingJobs.length ? "" : lastEditedStep?.fragment);
    if (present)
      for (const job of [{ travel: "stay" }, ...pendingJobs]) this.#scheduleJob({ ...job });
    if (initialFragment && initialFragment !== present?.fragment)
      this.commit({ op: "open", text: initialFragment });
    else if (!present) this.commit(null);
  }

  /** The query string and fragment of the page's URL. */
  get urlSuffix() {
    const changedKeys = /** @type {const} */ (["tab", "full"]).filter(
      (key) => this.shown[key] !== URL_STATE_DEFAULTS[key],
    );
    const query = String(new URLSearchParams(changedKeys.map((key) => [key, this.shown[key]])));
    return (query && `?${query}`) + this.link;
  }

  get #pendingJobs() {
    return this.#queue.concat(this.#delayedJob?.job ?? []).filter((job) => job.edit || job.travel);
  }

  /** Whether `scene` includes every requested edit. */
  get isSettled() {
    return Boolean(this.scene) && !this.#pendingJobs.length;
  }

  /** Whether a pending job may change the active model. */
  get isChangingModel() {
    return this.#pendingJobs.some(
      (job) => job.travel || ACTIVE_MODEL_CHANGING_OPS.includes(job.edit?.op ?? ""),
    );
  }

  /** Resolve once every typed, drawn or queued edit has been applied or rejected. */
  async settled() {
    this.emit("beforeSettle");
    while (this.#queue.length || this.#delayedJob) {
      this.flushDelayedJob();
      await this.#queuePromise;
    }
  }

  /** @param {Partial<ViewState>} changes merged into `shown` */
  updateViewState(changes) {
    this.shown = { ...this.shown, ...changes };
    return this.commit(null);
  }

  /**
   * Render the result of `edit` without committing it. Only the latest preview is sent.
   * @param {Edit | null} edit
   */
  preview(edit) {
    this.flushDelayedJob();
    [this.previewEdit, this.#previewJob] = [edit, { edit, live: true }];
    this.#queuePromise ??= this.#processQueue();
    this.emit("queueChanged");
  }

  /** @type {(edit: Edit | null, options?: Job) => Promise<ErrorReply | undefined>} */
  commit(edit, options = {}) {
    return this.#scheduleJob({ edit, ...options });
  }

  undo = () => this.#scheduleJob({ travel: "undo" });
  redo = () => this.#scheduleJob({ travel: "redo" });

  /** Requeue the edits that failed with a server error. */
  retryFailedJobs() {
    const jobs = this.failures.jobs.splice(0);
    if (!this.scene) this.#scheduleJob({ travel: "stay" }); // a reload failed to open their scene
    for (const job of jobs) this.#scheduleJob({ ...job, quiet: false });
  }

  discardFailedJobs() {
    this.failures.jobs = [];
    this.#notifyQueueChanged();
  }

  /** Send the delayed edit now. */
  flushDelayedJob() {
    const job = this.#takeDelayedJob();
    if (job) this.#enqueueJob(job);
  }

  #takeDelayedJob() {
    const { job, timer } = this.#delayedJob ?? {};
    clearTimeout(timer);
    this.#delayedJob = null;
    return job;
  }

  /** @type {(job: any) => Promise<ErrorReply | undefined>} */
  #scheduleJob({ delay, ...job }) {
    return new Promise((resolve) => {
      job.resolve = resolve;
      if (delay && job.merge === this.#delayedJob?.job.merge) this.#takeDelayedJob()?.resolve?.();
      this.flushDelayedJob();
      if (job.travel || job.edit?.op === "open") {
        this.failures.jobs = [];
        this.emit("beforeSceneReplace");
      }
      if (delay) this.#delayedJob = { job, timer: setTimeout(() => this.flushDelayedJob(), delay) };
      else this.#enqueueJob(job);
      this.#notifyQueueChanged();
    });
  }

  /** @param {Job} job */
  #enqueueJob(job) {
    this.previewEdit = this.#previewJob = null;
    this.#queue.push(job);
    this.#queuePromise ??= this.#processQueue();
  }

  #notifyQueueChanged() {
    if (!this.#isEmbedded) this.history.save([...this.failures.jobs, ...this.#pendingJobs]);
    this.emit("queueChanged");
  }

  async #processQueue() {
    try {
      while (this.#queue.length || this.#previewJob) {
        const job = this.#queue[0] ?? this.#previewJob;
        if (job.live) this.#previewJob = null;
        const throttle = job.live && job.edit?.op !== "probe" && sleep(MIN_PREVIEW_INTERVAL_MS);
        await Promise.all([this.#runJob(job), throttle]);
      }
    } finally {
      this.#queuePromise = null;
    }
  }

  /** @param {Job} job */
  async #runJob(job) {
    const targetFragment = job.travel && this.history.peekStep(job.travel)?.fragment;
    const edit = targetFragment ? { op: "open", text: targetFragment } : job.edit;
    const openTransaction =
      job.isTransaction && job.merge === this.#transaction?.key && this.#transaction;
    const baseScene = openTransaction ? openTransaction.scene : this.scene;
    const reply = await this.#requestFrame(baseScene, edit, job);
    const frame = { ...reply, edit: reply.scene || job.live ? edit : null };
    if (!job.live) this.#queue.shift();
    if (job.isTransaction) this.#transaction = { key: job.merge, scene: baseScene };
    else if (frame.scene && frame.fragment !== this.fragment) this.#transaction = null;
    if (frame.scene) this.#commitScene(frame.scene, frame, job);
    const renderFrame = () => {
      patchElements(frame.html);
      if (frame.shown) this.emit("frameRendered", frame);
    };
    if (job.live)
      setTimeout(renderFrame); // send the next request first, so that rendering overlaps with it
    else renderFrame();
    if (frame.scene) this.emit("sceneCommitted", frame);
    // Keep an invalid link in the URL.
    if (frame.scene && !(frame.error && edit?.op === "open")) this.#writeUrl();
    if (frame.error ? !job.quiet : edit) this.emit("errorChanged", frame.error);
    if (!job.live) this.#notifyQueueChanged();
    job.resolve?.(frame.error);
  }

  /** @type {(scene: SceneFile | null, edit: Job["edit"], job: Job) => Promise<Frame>} */
  async #requestFrame(scene, edit, job) {
    const [{ shown }, { live = false }, startTime] = [this, job, performance.now()];
    const heldRange = $("#fits .plot")?.dataset.y?.split(" ").map(Number);
    const quality = live
      ? { ...this.#previewStats, held: this.#colourLimits, held_range: heldRange }
      : {};
    const clientState = {
      has_maps: this.#mapsViewState === shown,
      has_table: Boolean(findSceneTable(scene) ?? edit?.table),
    };
    const workspace = $("#workspace");
    workspace.ariaBusy = "true";
    // A CSS delay instead of this timer would restyle the page twice in every frame of a drag.
    const timer = setTimeout(() => workspace.classList.add("late"), FADE_DELAY_MS);
    /** @type {Frame} */
    let frame = await callEndpoint("frame", {
      scene,
      edit,
      live,
      shown,
      ...clientState,
      ...quality,
    });
    if (!live) this.failures.recordReply(job, frame);
    // Without a frame from the server, the last one replaces any preview that is on the page.
    if (!live && !frame.scene) frame = { ...this.failures.lastFrame, ...frame };
    if (frame.shown) this.#isShowingPreview = live;
    const isStale = !frame.shown && this.#isShowingPreview; // the page still shows a preview
    clearTimeout(timer);
    workspace.ariaBusy = String(isStale);
    if (isStale || !this.#previewJob || performance.now() - startTime < FADE_DELAY_MS)
      workspace.classList.toggle("late", isStale); // otherwise previews still lag the pointer
    const { size, computing = 0, limits } = frame;
    if (size && live)
      this.#previewStats = { size, computing, latency: (performance.now() - startTime) / 1000 };
    if (limits && !live) this.#colourLimits = limits;
    if (!frame.shown) return frame;
    // A reload or undo may load other data, for which `has_table` was wrong; request a new frame.
    if (frame.scene?.data && clientState.has_table !== Boolean(findSceneTable(frame.scene)))
      this.commit(null);
    if (this.shown === shown) this.shown = frame.shown;
    if (size || this.#mapsViewState) this.#mapsViewState = live && size ? null : frame.shown;
    this.hasVerdict = "verdict" in (frame.html ?? {});
    return frame;
  }

  /** @type {(scene: SceneFile, frame: Frame, job: Job) => void} */
  #commitScene(scene, frame, job) {
    const [{ history }, { fragment, link, error, edit }] = [this, frame];
    const previousStep = history.present;
    const isApplied = !error || job.isTransaction; // a rejected transaction rolls back
    if (job.travel && !error) history.navigate(job.travel);
    if (job.travel && !error && history.present) history.present.fragment = fragment;
    else history.record(fragment, isApplied ? job : {}, scene.noise?.family ?? "gaussian");
    if (history.present) history.present.link = link === fragment ? undefined : link;
    [this.scene, this.sharedScene] = [scene, frame.shared_scene ?? scene];
    [this.fragment, this.link] = [fragment, link];
    // Only an edit writes to the recent scenes, so that no older scene can replace a newer.
    const { present } = history;
    if (!present?.work || present === previousStep || edit?.op === "open" || this.#isEmbedded)
      return;
    this.emit("sceneEdited", {
      frame,
      editedFrom: previousStep?.work === present.work ? previousStep.fragment : "",
    });
  }

  #readUrl() {
    const query = new URLSearchParams(location.search);
    const [tab, full] = [
      query.get("tab") ?? URL_STATE_DEFAULTS.tab,
      query.get("full") ?? URL_STATE_DEFAULTS.full,
    ];
    this.shown = {
      ...this.shown,
      tab: tab.slice(0, 60),
      full: full.replace(/[^\w-]/g, "").slice(0, 60),
    };
  }

  #writeUrl() {
    try {
      if (location.search + location.hash !== this.urlSuffix)
        history.replaceState(null, "", location.pathname + this.urlSuffix);
    } catch {
      setTimeout(() => this.#writeUrl(), 2000); // Safari rate-limits replaceState
    }
  }
}
