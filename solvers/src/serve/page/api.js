// The service, as /openapi.json describes it.

import { complain, make, part, say } from "./dom.js";

/**
 * @typedef {{solver: string} & Record<string, unknown>} Request
 * @typedef {object} Job
 * @property {string} id
 * @property {Request} request
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {number} ahead
 * @property {number} progress
 * @property {string} note
 * @property {number} seconds
 * @property {string} rate
 * @property {number} frames
 * @property {string[]} warnings
 * @property {string[]} report
 * @property {{name: string, bytes: number}[]} files
 * @property {string} [error]
 * @property {string | null} [field]
 */

/**
 * @typedef {[number, number]} Pair
 * @typedef {{nx: number, ny: number, values: (number | null)[]}} Samples
 * @typedef {{authors: string, points: Pair[]}} Published
 * @typedef {{title: string, labels: string[], points: Pair[], published: Published | null, note: string | null}} Curve
 * @typedef {{title: string, labels: string[], x: Pair, y: Pair, limits: Pair, colours: number[][]}} Legend
 * @typedef {{contours: (Samples & {levels: number[]}) | null, lines: Pair[][], curves: Curve[]}} Overlays
 * @typedef {Samples & Legend & Overlays} Field
 */

/**
 * @typedef {{enum?: string[], "x-enum-descriptions"?: string[], "x-item-names"?: string[]}} Parts
 * @typedef {{type: string, description: string, default?: unknown} & Parts} Key
 * @typedef {{error: string, field: string | null}} Problem
 * @typedef {{description: string, properties: Record<string, Key>, "x-parameters": string[], "x-options": string[]}} Schema
 * @typedef {{spec: string, name: string, opencl?: {gpu: boolean, compute_units: number, memory: number}}} Device
 * @typedef {{name: string, file: string, rust: string, lines: Pair, opencl: string, explanation: string}} Kernel
 */

/** Milliseconds between two looks at a job that is under way, and between two tries at a service that is silent. */
const POLL = 150;
const RETRY = 1000;
/** A connection that is cut need not say so. */
const PATIENCE = 20_000;

export const SILENT = "The service does not answer. Is hetsolve serve still running?";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {Problem & {others?: Problem[]}} problem
   */
  constructor(status, problem) {
    super(problem.error);
    this.status = status;
    this.problems = [problem, ...(problem.others ?? [])];
  }
}

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem("token", token);

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${encodeHeader(token)}` }) };
  const response = await fetch(path, { ...options, headers }).catch(lost);
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(lost));
  return response;
}

/**
 * What a header cannot hold is in no token, and is to be refused like any wrong one.
 * @param {string} text
 */
const encodeHeader = (text) => text.replace(/[^!-~]/g, " ");

/**
 * @param {Error} error
 * @returns {never}
 */
function lost(error) {
  throw error.name === "AbortError" ? error : new Error(SILENT);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await call(path, { signal })).json().catch(lost);

/**
 * @param {string} path
 * @param {Request} [request]
 * @returns {Promise<Job>}
 */
export async function post(path, request) {
  const headers = { "Content-Type": "application/json" };
  return (await call(path, { method: "POST", headers, body: JSON.stringify(request) })).json();
}

/** @param {Job} job */
export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Like `get`, but it outlasts a lost connection, and says meanwhile that the service is silent.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function insist(path, signal) {
  for (;;) {
    try {
      const answer = await get(path, AbortSignal.any([AbortSignal.timeout(PATIENCE), ...(signal ? [signal] : [])]));
      if (part("trouble").textContent === SILENT) say("trouble", "");
      return answer;
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof Refusal) throw error;
      say("trouble", SILENT);
      await sleep(RETRY);
    }
  }
}

/**
 * A job's states up to its last. An event stream would hold one of the six connections that a browser allows to a
 * host, so that six tabs would leave none for Cancel.
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Job>}
 */
export async function* follow(id, signal) {
  for (;;) {
    const job = await insist(`simulation/${encodeURIComponent(id)}`, signal);
    yield job;
    if (hasEnded(job)) return;
    await sleep(POLL);
  }
}

/**
 * Makes a link to the service work where there is a token, which a browser would not send by itself.
 * @param {HTMLAnchorElement} link
 */
export function withToken(link) {
  const save = async () => {
    const href = URL.createObjectURL(await (await call(link.href, {})).blob());
    make("a", { href, download: link.pathname.split("/").pop() ?? "" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  link.addEventListener("click", (event) => {
    if (!sessionStorage.getItem("token")) return;
    event.preventDefault();
    save().catch(complain);
  });
  return link;
}
