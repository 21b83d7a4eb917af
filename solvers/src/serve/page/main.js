// Builds the page from the service's own description, and shows what the address names: #solver or #solver/job.

import { Refusal, get, hasEnded, insist, keepToken, post, withToken } from "./api.js";
import { showCodeOf } from "./code.js";
import { complain, find, make, markCurrent, part, say } from "./dom.js";
import { Form } from "./form.js";
import { watch } from "./run.js";

/** @import { Job, Request } from "./api.js" */

/** @type {Map<string, Form>} */
const forms = new Map();
/** The job that each solver's form last ran or was filled from. @type {Map<string, string>} */
const current = new Map();
/** Milliseconds within which the same request is a double click, even if its job has ended. */
const DOUBLE_CLICK = 800;
/** The last request that was sent. Its job has no id until the service answers. */
let sent = { text: "", time: 0, id: "", isOver: true };
let relisting = 0;

async function start() {
  const [{ components }, { devices }] = await Promise.all([get("openapi.json"), get("hardware")]);
  for (const { $ref } of components.schemas.Request.oneOf) {
    const solver = $ref.split("/").pop();
    forms.set(solver, new Form(solver, components.schemas[solver], devices, submit));
    part("solvers").append(make("a", { href: `#${solver}` }, solver));
  }
  [part("sign-in").hidden, part("main").hidden] = [true, false];
  addEventListener("hashchange", show);
  show();
  await listJobs();
}

function show() {
  const [named, asked] = location.hash.slice(1).split("/");
  const [solver, form] = [...forms].find(([name]) => name === named) ?? [...forms][0];
  const id = asked || current.get(solver);
  say("trouble", "");
  document.title = `${solver} · hetsolve`;
  if (!form.element.isConnected) part("case").replaceChildren(form.element);
  markCurrent("solvers", `#${solver}`);
  markCurrent("jobs", `#${solver}/${id}`);
  showCodeOf(solver);
  let isRevealed = !asked;
  const watched = watch(id, (job) => {
    if (!isRevealed) revealRun();
    isRevealed = true;
    if (current.get(solver) !== job.id) form.fill(job.request);
    current.set(solver, job.id);
    if (job.id === sent.id && hasEnded(job)) sent.isOver = true;
    listJobs().catch(complain);
  });
  watched.catch((error) => {
    if (error instanceof Refusal && error.status === 404) current.delete(solver);
    if (error instanceof Refusal && id === sent.id) sent.isOver = true;
    if (error instanceof Refusal) [part("empty").hidden, part("job").hidden] = [false, true];
    complain(error);
  });
}

/** In a narrow window the run is below the form, and it is always above the list of runs. */
function revealRun() {
  const { top } = part("run").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) part("run").scrollIntoView();
}

/**
 * Starts a job, unless the same one is under way.
 * @param {Request} request
 */
async function submit(request) {
  const [text, time] = [JSON.stringify(request), performance.now()];
  const isRepeated = text === sent.text && (!sent.isOver || time - sent.time < DOUBLE_CLICK);
  if (isRepeated && !sent.id) return;
  if (!isRepeated) sent = { text, time, id: "", isOver: false };
  const own = sent;
  try {
    own.id ||= (await post("simulation", request)).id;
    current.set(request.solver, own.id);
    location.hash = `${request.solver}/${own.id}`;
  } catch (error) {
    own.text = "";
    if (error instanceof Refusal) forms.get(request.solver)?.refuse(error.problems);
    else complain(error);
  }
}

/** Keeps itself up to date while any job is under way. */
async function listJobs() {
  /** @type {Job[]} */
  const jobs = await insist("simulation");
  clearTimeout(relisting);
  if (jobs.some((job) => job.id === sent.id && hasEnded(job))) sent.isOver = true;
  if (!jobs.every(hasEnded)) relisting = setTimeout(() => listJobs().catch(complain), 2000);
  const focused = part("jobs").querySelector(":focus")?.getAttribute("href");
  const links = jobs.reverse().map(({ id, state, rate, request: { solver, ...keys } }) => {
    const given = Object.entries(keys).map(([name, value]) => `${name} ${value}`);
    return make(
      "a",
      { href: `#${solver}/${id}` },
      make("span", { class: "badge", "data-state": state }, state),
      make("span", {}, make("b", {}, solver), ` ${given.join(", ")}`),
      make("span", { class: "help" }, rate),
    );
  });
  part("jobs").replaceChildren(...links.map((link) => make("li", {}, link)));
  part("history").hidden = jobs.length === 0;
  links.find((link) => link.hash === focused)?.focus({ preventScroll: true });
  const solver = [...forms].find(([, form]) => form.element.isConnected)?.[0] ?? "";
  markCurrent("jobs", `#${solver}/${current.get(solver)}`);
}

/** @param {string} ifRefused */
async function enter(ifRefused) {
  try {
    await start();
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) return complain(error);
    part("sign-in").hidden = false;
    say("token-error", ifRefused);
    part("token").focus();
  }
}

part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(find("token", HTMLInputElement).value.trim());
  enter("That is not this service's token.");
});
// The link to the run that is shown changes no address.
part("jobs").addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")?.hash === location.hash) revealRun();
});
withToken(find("document", HTMLAnchorElement));
enter("");
