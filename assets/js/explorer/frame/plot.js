// Pixel and data coordinate conversion, and the viewport that the plane and the maps share.

import { $, findClosest } from "../../dom.js";

const WHEEL_DEBOUNCE_MS = 160;

/** @type {(a: Point, b: Point) => number} */
export const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {Point} range */
const getRangeLength = ([low, high]) => high - low;

/** @type {(event: MouseEvent) => Point} */
export const getEventPixel = (event) => [event.clientX, event.clientY];

/** @type {(element: Element) => Point} */
export function getElementCentre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

/**
 * Return `view` scaled by `factor` about `anchor`, with `anchor` moved to where `pointer` was.
 * @type {(view: View, anchor: Point, factor: number, pointer?: Point) => View}
 */
export function zoomView(view, anchor, factor, pointer = anchor) {
  const [x, y] = [view.x, view.y].map(
    (range, axis) =>
      /** @type {Point} */ (range.map((edge) => anchor[axis] + (edge - pointer[axis]) * factor)),
  );
  return [x, y].every((range) => getRangeLength(range) > 1e-11 * Math.abs(range[0]))
    ? { x, y }
    : view;
}

/** A snapshot of the plot that contains `target`, or else of the plane. Uses client pixels. */
export class Plot {
  /** @param {EventTarget | null} target */
  constructor(target = null) {
    const element = findClosest(target, ".plot") ?? $("#plane .plot");
    const [x, y] = [element.dataset.x, element.dataset.y].map(
      (text = "") => /** @type {Point} */ (text.split(" ").map(Number)),
    );
    this.view = { x, y };
    this.rect = element.getBoundingClientRect();
  }

  /** @type {(pixel: Point) => Point} measured from the top left corner */
  toFractions([x, y]) {
    return [(x - this.rect.x) / this.rect.width, (y - this.rect.y) / this.rect.height];
  }

  /** @type {(pixel: Point, view?: View) => Point} */
  toData(pixel, { x, y } = this.view) {
    const [xFraction, yFraction] = this.toFractions(pixel);
    return [x[0] + xFraction * getRangeLength(x), y[1] - yFraction * getRangeLength(y)];
  }

  /** @type {(point: Point) => Point} */
  toPixel([x, y]) {
    const { rect, view } = this;
    return [
      rect.x + (rect.width * (x - view.x[0])) / getRangeLength(view.x),
      rect.y + (rect.height * (view.y[1] - y)) / getRangeLength(view.y),
    ];
  }

  /** Round x and y step sizes: the grid spacing if snapping is on, or else the arrow key step. */
  get stepSizes() {
    return [this.view.x, this.view.y].map((range) => {
      const power =
        10 ** Math.floor(Math.log10(getRangeLength(range) / ($("#snap").checked ? 8 : 100)));
      return $("#snap").checked && getRangeLength(range) > 40 * power ? 5 * power : power;
    });
  }

  /** @type {(point: Point) => Point} */
  snapToGrid([x, y]) {
    const [xStep, yStep] = this.stepSizes;
    return $("#snap").checked
      ? [Math.round(x / xStep) * xStep, Math.round(y / yStep) * yStep]
      : [x, y];
  }
}

/** Pans and zooms. A CSS transform adjusts the last frame until the new one arrives. */
export class Viewport {
  /** @type {View | null} */
  #requestedView = null;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    session.on("frameRendered", () => this.#updateTransform());
  }

  get currentView() {
    return this.#requestedView ?? new Plot().view;
  }

  /** @type {(view: View, shouldCommit?: boolean, delayMs?: number) => Promise<void>} */
  async setView(view, shouldCommit = false, delayMs = 0) {
    this.#requestedView = view;
    this.#updateTransform();
    if (!shouldCommit) return this.session.preview({ op: "view", view });
    await this.session.commit({ op: "view", view }, { merge: "view", delay: delayMs });
    if (this.#requestedView === view) this.#requestedView = null;
    this.#updateTransform();
  }

  /** @type {(plot: Plot, factor: number, pixel: Point) => void} */
  zoomAtPixel(plot, factor, pixel) {
    const view = this.currentView;
    this.setView(zoomView(view, plot.toData(pixel, view), factor), true, WHEEL_DEBOUNCE_MS);
  }

  #updateTransform() {
    const { style } = $("#workspace");
    if (!this.#requestedView) return style.removeProperty("--stretch");
    const [fromView, toView] = [new Plot().view, this.#requestedView];
    const xTransform = [
      (100 * (fromView.x[0] - toView.x[0])) / getRangeLength(toView.x),
      getRangeLength(fromView.x) / getRangeLength(toView.x),
    ];
    const yTransform = $("#probe")
      ? [
          (100 * (toView.y[1] - fromView.y[1])) / getRangeLength(toView.y),
          getRangeLength(fromView.y) / getRangeLength(toView.y),
        ]
      : [0, 1];
    style.setProperty(
      "--stretch",
      `translate(${xTransform[0]}%, ${yTransform[0]}%) scale(${xTransform[1]}, ${yTransform[1]})`,
    );
  }
}
