// A solver's schema in; a form out, which gives requests and shows their errors.

import { make, size } from "./dom.js";
import { readCounts, readNumber, splitPair } from "./numbers.js";

/** @import { Device, Key, Problem, Request, Schema } from "./api.js" */

/** A default that the help gives in words short enough to stand in its field. There is no file here to give one. */
const STATED_DEFAULT = / \(default: (?:the \w+'s, or )?([^)]{1,20}?)(?:, or [^)]*'s[^)]*)?\)$/;

export class Form {
  /** @type {Map<string, Field>} */
  #fields = new Map();
  #error = make("p", { class: "error", role: "alert" });
  #solver;

  /**
   * @param {string} solver
   * @param {Schema} schema
   * @param {Device[]} devices
   * @param {(request: Request) => void} submit
   */
  constructor(solver, schema, devices, submit) {
    this.#solver = solver;
    /** @param {string} name */
    const row = (name) => {
      const field = new Field(name, schema.properties[name]);
      if (name === "device") field.offer(devices);
      this.#fields.set(name, field);
      return field.element;
    };
    const reset = make("button", { type: "button" }, "Defaults");
    reset.addEventListener("click", () => this.fill({ solver }));
    this.element = make(
      "form",
      {},
      make("h2", {}, schema.description),
      ...schema["x-parameters"].map(row),
      make("fieldset", {}, make("legend", {}, "Where and how to compute"), ...schema["x-options"].map(row)),
      make("div", { class: "actions" }, this.#error, make("button", { class: "primary" }, "Run"), reset),
    );
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#clearErrors();
      submit(this.#request());
    });
  }

  /** @returns {Request} What differs from the defaults. */
  #request() {
    const given = [...this.#fields].map(([name, field]) => [name, field.value()]);
    return { solver: this.#solver, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
  }

  /** @param {Request} request */
  fill(request) {
    this.#clearErrors();
    for (const [name, field] of this.#fields) field.fill(request[name]);
  }

  /**
   * Shows each problem at its field, or else by the button. A field's own complaint about its text comes first.
   * @param {Problem[]} problems
   */
  refuse(problems) {
    for (const { error, field: name } of problems) {
      const field = this.#fields.get(name ?? "");
      if (!field) this.#error.textContent = error;
      else if (!field.isMarked()) field.mark(error);
    }
    const first = this.element.querySelector("[aria-invalid=true]");
    if (first instanceof HTMLElement) first.focus({ preventScroll: true });
    first?.closest(".field")?.scrollIntoView({ block: "nearest" });
  }

  #clearErrors() {
    this.#error.textContent = "";
    for (const field of this.#fields.values()) field.mark("");
  }
}

class Field {
  #key;
  #error;
  /** The second of a pair. @type {HTMLInputElement | undefined} */
  #second;

  /**
   * @param {string} name
   * @param {Key} key
   */
  constructor(name, key) {
    const id = `key-${name}`;
    const [, stated] = key.description.match(STATED_DEFAULT) ?? [];
    const text = key.description.replace(STATED_DEFAULT, "");
    const help = make("p", { id: `${id}-help`, class: "help" }, text);
    const attributes = { id, name, "aria-describedby": `${id}-error ${id}-help` };
    this.#key = key;
    this.#error = make("p", { id: `${id}-error`, class: "error", role: "alert" });
    if (key.enum) {
      const unset = key.default === undefined ? [make("option", { value: "" }, stated ?? "default")] : [];
      this.control = make("select", attributes, ...unset, ...key.enum.map((choice) => make("option", {}, choice)));
      this.control.addEventListener("input", () => {
        const chosen = key["x-enum-descriptions"]?.[key.enum?.indexOf(this.control.value) ?? -1];
        help.textContent = chosen ? `${text}. ${chosen}` : text;
      });
    } else if (key.type === "boolean") {
      this.control = make("input", { ...attributes, type: "checkbox" });
    } else {
      const placeholder = String(key.default ?? stated ?? (text.includes("(default") ? "default" : ""));
      const typed = { ...attributes, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
      const pair = key["x-item-names"]?.map((item, k) =>
        make("input", { ...typed, id: k ? `${id}-${item}` : id, placeholder: placeholder.split(",")[k], "aria-label": `${name}, ${item}` }),
      );
      [this.control, this.#second] = pair ?? [make("input", typed)];
    }
    const labelled = this.#controls().map((control, k) => make("label", {}, key["x-item-names"]?.[k] ?? "", control));
    const controls = this.#second ? make("div", { class: "pair" }, ...labelled) : this.control;
    this.element = make("div", { class: "field" }, make("label", { for: id }, name), controls, this.#error, help);
    for (const control of this.#controls()) control.addEventListener("input", () => this.mark(""));
    this.fill(undefined);
  }

  #controls() {
    return this.#second ? [this.control, this.#second] : [this.control];
  }

  /**
   * Undefined for the default. Text that cannot be read marks the field, and goes in a list, which no key takes: the
   * service then starts nothing, and judges the other fields.
   */
  value() {
    try {
      return this.#read();
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.mark(error.message);
      return [this.control.value];
    }
  }

  #read() {
    const { control } = this;
    if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked || undefined;
    const pasted = this.#second?.value.trim() === "" && splitPair(control.value);
    if (pasted) this.fill(pasted);
    const texts = this.#controls().map(({ value }) => value.trim());
    if (texts.every((text) => text === "") || texts[0] === this.#key.default) return undefined;
    if (this.#second) return texts.map((text, k) => readNumber(text || String(this.#key.default).split(",")[k], false));
    if (this.#key.type === "array") return readCounts(texts[0]);
    return this.#key.type === "string" ? texts[0] : readNumber(texts[0], this.#key.type === "integer");
  }

  /** @param {unknown} value */
  fill(value) {
    const { control } = this;
    if (control instanceof HTMLSelectElement) control.value = String(value ?? this.#key.default ?? "");
    else if (control.type === "checkbox") control.checked = value === true;
    else if (this.#second) [control.value, this.#second.value = ""] = String(value ?? "").split(",");
    else control.value = String(value ?? "");
    control.dispatchEvent(new Event("input"));
  }

  isMarked() {
    return this.#error.textContent !== "";
  }

  /** @param {string} message Empty if all is well. */
  mark(message) {
    this.#error.textContent = message;
    for (const control of this.#controls()) control.ariaInvalid = message ? "true" : null;
  }

  /**
   * Adds a box for each device, which mirrors the text.
   * @param {Device[]} devices
   */
  offer(devices) {
    const boxes = devices.map(({ spec }) => make("input", { type: "checkbox", value: spec }));
    const items = devices.map(({ spec, name, opencl }, k) => {
      const facts = opencl ? `${name}, ${opencl.compute_units} compute units, ${size(opencl.memory)}` : "All cores, with SIMD";
      return make("li", {}, make("label", {}, boxes[k], spec, make("span", { class: "help" }, facts)));
    });
    const list = make("ul", { class: "devices", "aria-label": "This machine's devices" }, ...items);
    list.addEventListener("change", () => this.fill(boxes.filter((box) => box.checked).map((box) => box.value)));
    this.control.addEventListener("input", () => {
      const named = this.control.value.split(",").map((spec) => spec.trim());
      for (const box of boxes) box.checked = named.includes(box.value);
    });
    this.element.append(list);
  }
}
