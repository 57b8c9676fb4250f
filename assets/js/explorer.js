// The explorer page. Scripts handle input events; Python applies every edit and renders the HTML.

import { waitForElement } from "./dom.js";
import { bindOpenDialog } from "./explorer/dialogs/opening.js";
import { bindRecentScenes } from "./explorer/dialogs/recent.js";
import { bindExportDialog, bindShareDialog } from "./explorer/dialogs/sharing.js";
import { bindCommands } from "./explorer/edits/commands.js";
import { bindGestures } from "./explorer/edits/gestures.js";
import { bindInputs } from "./explorer/edits/inputs.js";
import { DrawingTools } from "./explorer/edits/tools.js";
import { bindNotices } from "./explorer/frame/notices.js";
import { Viewport } from "./explorer/frame/plot.js";
import { bindParts } from "./explorer/panes/parts.js";
import { bindTooltip } from "./explorer/panes/tooltip.js";
import { Session } from "./explorer/session.js";
import { bindTour } from "./explorer/tour.js";
import { renderRawHtml } from "./morph.js";

export async function mount() {
  await waitForElement("[data-html]");
  renderRawHtml();
  const session = new Session();
  const [tools, viewport] = [new DrawingTools(session), new Viewport(session)];
  bindGestures(session, tools, viewport);
  bindCommands(session, tools, viewport);
  bindInputs(session);
  bindNotices(session);
  bindParts(session);
  bindTooltip(session);
  bindOpenDialog(session);
  bindRecentScenes(session);
  bindShareDialog(session);
  bindExportDialog(session);
  bindTour(session);
  session.start();
}
