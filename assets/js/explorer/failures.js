// What the page needs after a server error: the edits to retry, and the last frame to repaint.

/** @type {(a: Job, b: Job) => boolean} whether both edits set the same thing */
const hasSameTarget = (a, b) =>
  ["op", "model", "name", "index"].every((field) => a.edit?.[field] === b.edit?.[field]);

export class FailureTracker {
  /** @type {Job[]} edits that the server failed to apply, oldest first */
  jobs = [];
  /** @type {Partial<Frame>} the current scene's rendered frame; initially empty */
  lastFrame = {};

  /**
   * Record the reply to a committed job. An edit supersedes failed ones with the same target.
   * @type {(job: Job, frame: Frame) => void}
   */
  recordReply(job, { scene, error, html, shown, probe }) {
    this.jobs = this.jobs.filter((failedJob) => !hasSameTarget(failedJob, job));
    if (!scene) {
      if (job.edit && !error?.field) this.jobs.push(job); // a field marks invalid input
      return;
    }
    // The reply to a probe edit omits the maps that the page already shows.
    const { verdict: _, ...retainedHtml } = (job.edit?.op === "probe" && this.lastFrame.html) || {};
    this.lastFrame = { html: { ...retainedHtml, ...html }, shown, probe };
  }
}
