// Shows one job as it goes: its state, its field, and at the end its figures and files.

import { follow, hasEnded, insist, post, withToken } from "./api.js";
import { complain, find, make, part, say, size } from "./dom.js";
import { drawCurve, drawField } from "./plots.js";

/** @import { Field, Job } from "./api.js" */

const canvas = find("field", HTMLCanvasElement);
let watching = new AbortController();
/** @type {Field | undefined} */
let field;

/**
 * Shows a job, or none, in place of the last.
 * @param {string | undefined} id
 * @param {(job: Job) => void} onState Called when it starts to wait, starts to run and ends.
 */
export async function watch(id, onState) {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  showField(undefined);
  [part("empty").hidden, part("job").hidden] = [id !== undefined, true];
  if (id === undefined) return;
  part("cancel").onclick = () => post(`simulation/${id}/cancel`).catch(complain);

  // Fields may come faster than they are drawn, so only the latest is fetched, one at a time.
  let [state, shown, latest, drawing] = ["", 0, 0, Promise.resolve()];
  const catchUp = async () => {
    if (shown === latest) return;
    shown = latest;
    const fetched = await insist(`simulation/${id}/field`, signal);
    if (!signal.aborted) showField(fetched);
  };
  for await (const job of follow(id, signal)) {
    if (signal.aborted) return;
    latest = job.frames;
    drawing = drawing.then(catchUp).catch(complain);
    if (hasEnded(job)) await drawing;
    if (signal.aborted) return;
    showStatus(job);
    if (job.state !== state) onState(job);
    state = job.state;
  }
}

/** @param {Job} job */
function showStatus(job) {
  const [bar, ended] = [find("progress", HTMLProgressElement), hasEnded(job)];
  const time = job.seconds > 0 ? `${job.seconds.toFixed(1)} s${job.state === "done" ? " in all" : ""}` : "";
  const waiting = `${job.ahead} ${job.ahead === 1 ? "run" : "runs"} ahead of this one`;
  part("job").hidden = false;
  part("state").dataset.state = job.state;
  say("state", job.state);
  say("note", job.state === "queued" ? waiting : [job.note, time].filter(Boolean).join(" · "));
  say("failure", job.error ?? "");
  if (ended && document.activeElement === part("cancel")) part("run").focus();
  bar.hidden = part("cancel").hidden = ended;
  if (job.progress > 0) bar.value = job.progress;
  else bar.removeAttribute("value");

  part("warnings").replaceChildren(...job.warnings.map((line) => make("li", {}, line)));
  part("report").replaceChildren(...job.report.map((line) => make("li", {}, line)));
  const links = job.files.map(({ name, bytes }) => {
    const href = `simulation/${job.id}/files/${encodeURIComponent(name)}`;
    return make("a", { href, download: name }, `${name} `, make("span", { class: "help" }, size(bytes)));
  });
  part("files").replaceChildren(...links.map((link) => make("li", {}, withToken(link))));
}

/** @param {Field | undefined} next */
function showField(next) {
  field = next;
  part("plots").hidden = !field;
  if (!field) return;
  part("job").hidden = false;
  say("title", field.title);
  const figures = field.curves.map(({ title, published, note }) => {
    const key = published ? [make("span", { class: "computed" }, "This run"), make("span", { class: "published" }, published.authors)] : [`No points to compare with: ${note}.`];
    const graph = make("canvas", { role: "img", "aria-label": title });
    return make("figure", {}, make("figcaption", {}, title), graph, make("p", { class: "key help" }, ...key));
  });
  part("curves").replaceChildren(...figures);
  draw();
}

function draw() {
  if (!field || canvas.clientWidth === 0) return;
  const probe = drawField(canvas, field);
  canvas.onpointermove = (event) => say("probe", probe(event.offsetX, event.offsetY));
  const graphs = part("curves").querySelectorAll("canvas");
  field.curves.forEach((curve, k) => drawCurve(graphs[k], curve));
}

canvas.addEventListener("pointerleave", () => say("probe", ""));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
// Drawing sets the height, which must not cause another drawing.
let drawnWidth = 0;
new ResizeObserver(() => {
  if (canvas.clientWidth !== drawnWidth) requestAnimationFrame(draw);
  drawnWidth = canvas.clientWidth;
}).observe(canvas);
