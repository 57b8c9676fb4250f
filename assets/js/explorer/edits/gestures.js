// Mouse, pen and touch gestures on the plane, the maps and the fits.

import { $, $$, delegateEvent, findClosest } from "../../dom.js";
import { computeDistance, getElementCentre, getEventPixel, Plot, zoomView } from "../frame/plot.js";

const PLOT_SELECTOR = ":is(#plane, #maps) .plot";
const TAP_TOLERANCE_PX = 3; // maximum pointer movement in a tap
const DOUBLE_TAP_INTERVAL_MS = 400;

/** @typedef {import("../frame/plot.js").Viewport} Viewport */

/** @type {(session: Session, tools: import("./tools.js").DrawingTools, viewport: Viewport) => void} */
export function bindGestures(session, tools, viewport) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @type {Gesture | null} */
  let gesture = null;
  /** @type {Point} */
  let start = [0, 0];
  let hasMoved = false;
  let lastTap = { time: -Infinity, start };

  function cancelGesture() {
    if (hasMoved) gesture?.cancel();
    [gesture, hasMoved] = [null, false];
  }

  delegateEvent("pointerdown", `${PLOT_SELECTOR}, #fits .handle`, (target, event) => {
    if (event.button > 1 || pointers.size > 1 || findClosest(event.target, "button")) return;
    event.preventDefault();
    /** @type {HTMLElement} */ (document.activeElement).blur();
    $("#workspace").setPointerCapture(event.pointerId);
    cancelGesture();
    start = getEventPixel(event);
    pointers.set(event.pointerId, start);
    hasMoved = pointers.size > 1;
    const isDrawing = tools.isDrawing && !event.button && findClosest(target, "#plane");
    if (hasMoved) gesture = createPinchGesture(viewport, new Plot(target), pointers);
    else
      gesture = isDrawing
        ? tools.createGesture(start)
        : createDragGesture(session, viewport, target, event);
  });
  addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, getEventPixel(event));
    hasMoved ||=
      computeDistance(getEventPixel(event), start) >
      TAP_TOLERANCE_PX * (event.pointerType === "touch" ? 2 : 1);
    if (hasMoved) gesture?.move(getEventPixel(event), event);
  });
  addEventListener("pointerup", ({ pointerId, timeStamp }) => {
    if (!pointers.delete(pointerId)) return;
    const isDoubleTap =
      timeStamp - lastTap.time < DOUBLE_TAP_INTERVAL_MS &&
      computeDistance(start, lastTap.start) < 8;
    lastTap = { time: isDoubleTap || hasMoved ? -Infinity : timeStamp, start };
    if (hasMoved) gesture?.end();
    else gesture?.tap?.(isDoubleTap);
    [gesture, hasMoved] = [null, false];
  });
  addEventListener(
    "pointercancel",
    ({ pointerId }) => pointers.delete(pointerId) && cancelGesture(),
  );
  addEventListener("keydown", ({ key }) => key === "Escape" && cancelGesture());
  session.on("beforeSceneReplace", cancelGesture); // it began on the old scene

  /** @param {WheelEvent} event */
  function handleWheel(event) {
    const isScrolling = $(".embedded") && !event.ctrlKey; // let the host page scroll
    if (!findClosest(event.target, PLOT_SELECTOR) || isScrolling) return;
    event.preventDefault();
    if (gesture) return; // a gesture converts pixels with the view that it began in
    const amount = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 0.01 : 0.0015);
    const factor = Math.exp(Math.min(Math.max(amount, -0.5), 0.5));
    viewport.zoomAtPixel(new Plot(event.target), factor, getEventPixel(event));
  }
  $("#workspace").addEventListener("wheel", handleWheel, { passive: false });

  session.on("frameRendered", ({ probe }) => {
    const isPreviewingProbe =
      session.previewEdit?.op === "probe" && session.previewEdit.condition === undefined;
    if (probe && !isPreviewingProbe) positionProbe([probe[0], 1 - probe[1]]);
    positionHandle(session.previewEdit);
  });
  session.on("queueChanged", () => positionHandle(session.previewEdit));
}

/** @param {Edit | null} edit its handle follows the pointer, overriding the last reply */
function positionHandle(edit) {
  const handle = edit?.op === "handle" && $(`#handle-${edit.model}-${edit.index}`);
  if (!handle) return;
  const plot = new Plot();
  const [xFraction, yFraction] = plot
    .toFractions(plot.toPixel(/** @type {Point} */ (edit.to)))
    .map((fraction) => Math.min(Math.max(fraction, 0), 1));
  Object.assign(handle.style, { left: `${100 * xFraction}%`, top: `${100 * yFraction}%` });
}

/** @param {Point} fractions position in the plot, measured from the top left corner */
function positionProbe([xFraction, yFraction]) {
  $("#workspace").style.setProperty("--probe-x", `${100 * xFraction}%`);
  $("#workspace").style.setProperty("--probe-y", `${100 * yFraction}%`);
}

/**
 * Return a gesture that previews the edit for each pointer position, and commits the last.
 * @type {(session: Session, buildEdit: (pixel: Point, event: PointerEvent) => Edit, onTap?: Gesture["tap"]) => Gesture}
 */
function createEditGesture(session, buildEdit, onTap) {
  /** @type {Edit | null} */
  let edit = null;
  return {
    move: (pixel, event) => {
      edit = buildEdit(pixel, event);
      session.preview(edit);
    },
    end: () => session.commit(edit),
    cancel: () => session.commit(null),
    tap: onTap,
  };
}

/** @type {(viewport: Viewport, computeView: (initialView: View, pixel: Point) => View, onTap?: Gesture["tap"]) => Gesture} */
function createViewGesture(viewport, computeView, onTap) {
  const initialView = viewport.currentView;
  return {
    move: (pixel) => viewport.setView(computeView(initialView, pixel)),
    end: () => viewport.setView(viewport.currentView, true),
    cancel: () => viewport.setView(initialView, true),
    tap: onTap,
  };
}

/** @type {(viewport: Viewport, plot: Plot, pointers: Map<number, Point>) => Gesture} */
function createPinchGesture(viewport, plot, pointers) {
  /** @type {() => [Point, number]} */
  function measurePinch() {
    const [a, b] = pointers.values();
    return [[(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], Math.max(computeDistance(a, b), 10)];
  }
  const [initialCentre, initialGap] = measurePinch();
  return createViewGesture(viewport, (view) => {
    const [centre, gap] = measurePinch();
    return zoomView(
      view,
      plot.toData(initialCentre, view),
      initialGap / gap,
      plot.toData(centre, view),
    );
  });
}

/**
 * Return the element under the pointer. Touch has a larger hit radius than a mouse.
 * @type {(target: PageElement, event: PointerEvent) => PageElement | undefined}
 */
function findHitElement(target, event) {
  if (target.matches(".handle")) return target;
  /** @param {PageElement} candidate the probe loses ties, since any click can move it */
  const measureDistance = (candidate) =>
    computeDistance(getElementCentre(candidate), getEventPixel(event)) +
    Number(candidate.matches(".cross"));
  const [nearest] = $$(".handle, .grip, .cross", target).sort(
    (a, b) => measureDistance(a) - measureDistance(b),
  );
  if (nearest && measureDistance(nearest) <= (event.pointerType === "touch" ? 24 : 11))
    return nearest;
  const elementsAtPointer = document.elementsFromPoint(...getEventPixel(event));
  const bodies = $$(".body", target).filter((body) => elementsAtPointer.includes(body));
  return bodies.find((body) => body.matches(".active")) ?? bodies[0];
}

/** @type {(session: Session, viewport: Viewport, target: PageElement, event: PointerEvent) => Gesture} */
function createDragGesture(session, viewport, target, event) {
  const [plot, start] = [new Plot(target), getEventPixel(event)];
  const hitElement = event.button ? undefined : findHitElement(target, event);
  const { model, index, condition } = JSON.parse(hitElement?.dataset.nudge ?? "{}");
  hitElement?.focus({ preventScroll: true });
  // Preserve the offset between the pointer and the dragged element, so that it does not jump.
  const [x, y] = hitElement ? getElementCentre(hitElement) : start;
  /** @type {(pixel: Point) => Point} */
  const toDraggedPoint = (pixel) =>
    plot.snapToGrid(plot.toData([x + pixel[0] - start[0], y + pixel[1] - start[1]]));
  /** @type {(onTap: Gesture["tap"]) => Gesture} */
  const createPanGesture = (onTap) =>
    createViewGesture(
      viewport,
      (view, pixel) => zoomView(view, plot.toData(start, view), 1, plot.toData(pixel, view)),
      onTap,
    );

  if (condition !== undefined)
    return createEditGesture(session, (pixel) => ({
      op: "probe",
      condition,
      at: toDraggedPoint(pixel),
    }));
  if (hitElement?.matches(".handle")) {
    const handle = { model, index, held: plot.toData([x, y]) };
    return createEditGesture(
      session,
      (pixel) => ({ op: "handle", ...handle, to: toDraggedPoint(pixel) }),
      (isDoubleTap) => isDoubleTap && session.commit({ op: "delete", ...handle }),
    );
  }
  if (hitElement?.matches(".grip")) return createGripGesture(session, hitElement, start);
  if (hitElement?.matches(".body")) {
    const from = plot.toData(start);
    session.shown = { ...session.shown, model, boxed: true };
    /** @type {Gesture["tap"]} */
    const onTap = (isDoubleTap) =>
      session.commit(
        isDoubleTap && hitElement.matches(".drawn") ? { op: "insert", model, at: from } : null,
      );
    /** @param {Point} pixel */
    const buildEdit = (pixel) => {
      const to = plot.toData(pixel);
      return { op: "place", model, by: plot.snapToGrid([to[0] - from[0], to[1] - from[1]]) };
    };
    return hitElement.matches(".drawn")
      ? createEditGesture(session, buildEdit, onTap)
      : createPanGesture(onTap);
  }
  function moveProbeToPointer() {
    if (session.shown.boxed) session.shown = { ...session.shown, boxed: false };
    session.commit({ op: "probe", at: toDraggedPoint(start) });
  }
  if (!hitElement && (event.button || $("#probe"))) return createPanGesture(moveProbeToPointer);
  /** @param {Point} pixel */
  const buildEdit = (pixel) => {
    positionProbe(plot.toFractions(plot.toPixel(toDraggedPoint(pixel))));
    return { op: "probe", at: toDraggedPoint(pixel) };
  };
  return createEditGesture(session, buildEdit, hitElement ? undefined : moveProbeToPointer);
}

/** @type {(session: Session, grip: PageElement, start: Point) => Gesture} */
function createGripGesture(session, grip, start) {
  const [centre, { model }] = [getElementCentre($("#overlay .box")), session.shown];
  /** @param {Point} pixel */
  const computeAngle = ([x, y]) => (Math.atan2(centre[1] - y, x - centre[0]) * 180) / Math.PI;
  return createEditGesture(session, (pixel, { shiftKey }) => {
    const step = shiftKey || $("#snap").checked ? 15 : 1;
    const degrees = Math.round((computeAngle(pixel) - computeAngle(start)) / step) * step;
    const factor = Number(
      Math.max(computeDistance(pixel, centre) / computeDistance(start, centre), 0.02).toPrecision(
        3,
      ),
    );
    return { op: "place", model, ...(grip.matches(".turn") ? { degrees } : { factor }) };
  });
}
