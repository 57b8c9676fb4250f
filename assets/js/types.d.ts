// Types that the scripts share with Python and with each other.

type Point = [number, number];
type View = { x: Point; y: Point };

/** A selector's result, with the input and dialog members that the scripts use. */
type PageElement = HTMLElement &
  Pick<HTMLInputElement, "name" | "type" | "value" | "defaultValue" | "checked" | "disabled"> &
  Pick<HTMLInputElement, "select"> &
  Pick<HTMLDialogElement, "open" | "showModal" | "close">;

/** A serialised scene. It is opaque to the scripts, except for these fields. */
interface SceneFile {
  title?: string;
  n: number | number[];
  noise?: { family?: string };
  probe?: number[];
  data?: { key?: string };
  [field: string]: unknown;
}

/** dashboard/pages/explorer/edits defines the operations and their fields. */
interface Edit {
  op: string;
  [field: string]: unknown;
}

interface ErrorReply {
  field: string;
  reason: string;
  message: string;
}

/** As in dashboard/pages/explorer/view_state.py. */
interface ViewState {
  tab: string;
  model: number;
  full: string;
  boxed?: boolean;
  ellipses?: boolean;
  more?: boolean;
  direction?: string;
  against?: string;
}

/** As in dashboard/pages/explorer/frame/reply.py, plus the edit that produced it. */
interface Frame {
  html?: Record<string, string>;
  error?: ErrorReply;
  edit?: Edit | null;
  shown?: ViewState;
  probe?: Point;
  notice?: string;
  limits?: Record<string, number>;
  size?: number;
  computing?: number;
  scene?: SceneFile;
  shared_scene?: SceneFile;
  fragment: string;
  link: string;
  title: string;
  thumbnail: string;
}

/** A queued edit or history navigation. Pending jobs are stored in sessionStorage. */
interface Job {
  edit?: Edit | null;
  travel?: "undo" | "redo" | "stay";
  /** Whether this is a preview, which is rendered but not committed. */
  live?: boolean;
  /** Jobs with the same `merge`, no more than `within` ms apart, form one undo step. */
  merge?: string;
  within?: number;
  /**
   * Each job with this `merge` applies to the scene as it was before the first of them, so only
   * the last one counts, and its rejection restores that scene.
   */
  isTransaction?: boolean;
  /** Debounce time in ms. A later job with the same `merge` replaces this one. */
  delay?: number;
  /** Whether the caller displays any error itself. */
  quiet?: boolean;
  resolve?: (error?: ErrorReply) => void;
}

interface SessionEvents {
  /** A reply has been rendered. */
  frameRendered: Frame;
  /** A reply has been rendered and its scene committed. */
  sceneCommitted: Frame;
  /** The user has edited the scene, as opposed to opening or viewing it. */
  sceneEdited: { frame: Frame; editedFrom?: string };
  /** The pending jobs or the preview have changed. */
  queueChanged: undefined;
  /** Listeners must commit any unfinished input now. */
  beforeSettle: undefined;
  /** An open, undo or redo is about to replace the scene. */
  beforeSceneReplace: undefined;
  /** The error to display, or undefined to clear it. */
  errorChanged: ErrorReply | undefined;
}

interface Gesture {
  move(pixel: Point, event: PointerEvent): void;
  end(): void;
  cancel(): void;
  tap?(isDoubleTap: boolean): void;
}

interface RecentScene {
  fragment: string;
  /** Used in URLs instead of a `fragment` that contains private data. */
  link?: string;
  title: string;
  thumbnail: string;
  time: number;
}

type Session = import("./explorer/session.js").Session;

interface Window {
  dash_clientside: { set_props(id: string, props: object): void };
}
