// The drawing tools. A drag draws a whole shape; clicks, or arrows and the space bar, add points.

import { $, $$, delegateEvent, setAttributes, setPressedByValue, setText } from "../../dom.js";
import { computeDistance, getElementCentre, getEventPixel, Plot } from "../frame/plot.js";

const CLOSE_DISTANCE_PX = 12; // a click this near the first point closes the curve
/** @type {Record<string, number>} these tools finish after a fixed number of clicks */
const CLICK_COUNT_BY_TOOL = { point: 1, circle: 2, rectangle: 2, arc: 3 };

/**
 * Draw `markers` and `line` over the plane, as feedback until the server replies.
 * @type {(markers: Point[], line?: Point[]) => void}
 */
function drawOverlay(markers, line = []) {
  if (!$("#pencil")) return;
  const { x, y } = new Plot().rect;
  const d =
    markers.map((marker) => `M${marker}m-4 0a4 4 0 1 0 0-.01`).join("") +
    (line.length ? `M${line.join(" ")}` : "");
  setAttributes($("#pencil path"), { d, transform: `translate(${-x} ${-y})` });
}

export class DrawingTools {
  tool = "move";
  /** @type {Point | null} the pixel position of the keyboard cursor */
  cursor = null;
  /** @type {Point[]} */
  #points = [];
  #targetModel = 0; // the active model at the first click
  #isShowingFailedDrawing = false;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.selectTool("move");
    session.on("beforeSettle", () => this.isUnfinished && this.finish());
    session.on("beforeSceneReplace", () => {
      this.#resetTool();
      drawOverlay([]);
    });
    session.on("frameRendered", () => {
      const canDraw = $("#overlay .drawable");
      for (const button of $$("#tools .drawing")) button.disabled = !canDraw;
      if (this.isUnfinished && session.shown.model !== this.#targetModel) this.finish();
      else if (this.isDrawing && !canDraw) this.#resetTool();
    });
    session.on("queueChanged", () => {
      if (this.#isShowingFailedDrawing && !this.isDrawing) this.#renderFailedDrawing();
    });
    delegateEvent("pointermove", "#plane .plot", (_, event) => {
      if (this.isUnfinished && !event.buttons) this.#renderPoints(getEventPixel(event));
    });
  }

  get isDrawing() {
    return this.tool !== "move";
  }

  /** Whether points have been clicked that are not yet a shape. */
  get isUnfinished() {
    return this.#points.length > 0;
  }

  /** @param {string} tool */
  selectTool(tool) {
    if (this.isUnfinished) this.finish();
    else if (this.cursor) drawOverlay([]);
    [this.tool, this.cursor] = [tool, null];
    setPressedByValue($$("[data-tool]"), "tool", tool);
    $("#stage").classList.toggle("drawing", this.isDrawing);
    $("#drawing").hidden = !this.isDrawing;
    setText($("#drawing span"), $(`[data-tool=${tool}]`).dataset.hint ?? "");
  }

  finish(isClosed = false) {
    const hasEnoughPoints = this.#points.length >= (CLICK_COUNT_BY_TOOL[this.tool] ?? 2);
    this.#commitDrawing(hasEnoughPoints ? this.#buildClicksEdit(this.#points, isClosed) : null);
  }

  cancel() {
    this.#commitDrawing(null);
  }

  /** Remove the last clicked point. */
  removeLastPoint() {
    this.#points.pop();
    this.#previewPoints();
  }

  /** @type {(direction: Point, isLargeStep: boolean) => void} */
  moveCursor([dx, dy], isLargeStep) {
    const [[x, y], step] = [
      this.cursor ?? getElementCentre($("#plane .plot")),
      isLargeStep ? 40 : 10,
    ];
    this.cursor = [x + dx * step, y - dy * step];
    /** @type {HTMLElement} */ (document.activeElement).blur(); // so Space cannot press it
    this.#renderPoints(this.cursor);
  }

  /** @param {Point} pixel */
  addPoint(pixel) {
    const plot = new Plot();
    if (!this.isUnfinished) this.#targetModel = this.session.shown.model;
    if (
      this.#points.length > 2 &&
      computeDistance(pixel, plot.toPixel(this.#points[0])) < CLOSE_DISTANCE_PX
    )
      return this.finish(true);
    this.#points.push(plot.snapToGrid(plot.toData(pixel)));
    if (this.#points.length === CLICK_COUNT_BY_TOOL[this.tool]) this.finish();
    else this.#previewPoints();
  }

  /** @type {(start: Point) => Gesture} */
  createGesture(start) {
    const path = [start];
    const canDrawByDrag = !this.isUnfinished && this.tool !== "arc";
    const isStroke = () =>
      canDrawByDrag && path.some((pixel) => computeDistance(pixel, start) > CLOSE_DISTANCE_PX);
    if (canDrawByDrag) this.#targetModel = this.session.shown.model;
    return {
      tap: (isDoubleTap) =>
        isDoubleTap && this.isUnfinished ? this.finish() : this.addPoint(start),
      move: (pixel, event) => {
        path.push(...(event.getCoalescedEvents?.() ?? []).slice(0, -1).map(getEventPixel), pixel);
        if (!isStroke()) return;
        drawOverlay([], this.tool === "spline" ? path : []);
        this.session.preview(this.#buildDragEdit(path));
      },
      end: () =>
        isStroke()
          ? this.#commitDrawing(this.#buildDragEdit(path))
          : this.addPoint(path[path.length - 1]),
      cancel: () => this.#previewPoints(),
    };
  }

  #resetTool() {
    this.#points = [];
    $("[data-command=finish]").hidden = true;
    this.selectTool("move");
  }

  /** @param {Edit | null} edit */
  async #commitDrawing(edit) {
    this.#resetTool();
    await this.session.commit(edit);
    if (!this.isUnfinished) this.#renderFailedDrawing();
  }

  /** Draw the points of the last drawing that failed on the server, or else clear the overlay. */
  #renderFailedDrawing() {
    const edit = this.session.failures.jobs.filter((job) => job.edit?.points).pop()?.edit;
    const points = /** @type {Point[]} */ (edit?.points ?? []);
    const plot = edit && $("#pencil") && new Plot();
    const pixels = plot ? points.map((point) => plot.toPixel(point)) : [];
    this.#isShowingFailedDrawing = Boolean(edit);
    if (edit?.op === "stroke") drawOverlay([], pixels);
    else drawOverlay(pixels);
  }

  /** @type {(points: Point[], isClosed?: boolean) => Edit} */
  #buildClicksEdit(points, isClosed = false) {
    const tool = this.tool === "circle" ? "arc" : this.tool;
    return { op: "clicks", model: this.#targetModel, tool, points: [...points], closed: isClosed };
  }

  #previewPoints() {
    const isShape = !(this.tool in CLICK_COUNT_BY_TOOL) && this.#points.length > 1;
    $("[data-command=finish]").hidden = !isShape;
    this.#renderPoints(this.cursor);
    this.session.preview(isShape ? this.#buildClicksEdit(this.#points) : null);
  }

  /** @param {Point | null} pointer joined by a line to the last clicked point */
  #renderPoints(pointer) {
    const plot = new Plot();
    const pixels = [
      ...this.#points.map((point) => plot.toPixel(point)),
      ...(pointer ? [pointer] : []),
    ];
    drawOverlay(pixels, pointer ? pixels.slice(-2) : []);
  }

  /** @type {(path: Point[]) => Edit} */
  #buildDragEdit(path) {
    const [plot, lastIndex] = [new Plot(), path.length - 1];
    if (this.tool !== "spline")
      return this.#buildClicksEdit(
        [path[0], path[lastIndex]].map((pixel) => plot.snapToGrid(plot.toData(pixel))),
      );
    const sampledPixels = path.filter(
      (_, i) => i % Math.ceil(path.length / 1500) === 0 || i === lastIndex,
    );
    const plotSize = Math.max(plot.rect.width, plot.rect.height, 50);
    return {
      op: "stroke",
      model: this.#targetModel,
      points: sampledPixels.map((pixel) => plot.toData(pixel)),
      pixels: plotSize,
    };
  }
}
