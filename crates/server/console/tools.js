import { ask } from "./api.js";
import { badge, duration, fill, h, muted, problem, split } from "./dom.js";
import { result } from "./result.js";

/**
 * @typedef {object} Schema
 * @property {string} [type]
 * @property {string} [description]
 * @property {unknown} [default]
 * @property {string[]} [enum]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 * @property {string[]} [required]
 * @typedef {{name: string, description: string, inputSchema: Schema, annotations: {readOnlyHint: boolean}}} Tool
 * @typedef {{node: HTMLElement, read: () => unknown}} Field
 */

const LONG_TEXTS = ["sql", "body", "text"];
let fields = 0;

/** @param {string} [name] */
export async function toolsPage(name) {
  /** @type {Tool[]} */
  const tools = await ask("tools");
  if (tools.length === 0)
    return [muted("No role of yours grants a tool. Add roles to your entry under [console.operators].")];
  const open = tools.find((tool) => tool.name === name) ?? tools[0];
  const entries = tools.map((tool) => ({ href: `#tools/${tool.name}`, isOpen: tool === open, children: [tool.name] }));
  return [split("Tools", entries, trial(open))];
}

/** @param {Tool} tool */
function trial(tool) {
  const reads = tool.annotations.readOnlyHint;
  const inputs = group(tool.inputSchema);
  const took = h("small", {}, "or Ctrl+Enter");
  const output = h("div", { className: "output", ariaLive: "polite" });
  const form = h(
    "form",
    {},
    inputs.node,
    h("div", { className: "bar" }, h("button", { className: "primary" }, "Run"), took),
  );
  let isRunning = false;

  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isRunning) return;
    isRunning = true;
    const began = performance.now();
    fill(took, "Running…");
    fill(output, await ask(`tools/${tool.name}`, inputs.read()).then(result, problem));
    fill(took, duration(performance.now() - began));
    isRunning = false;
  };
  const title = h(
    "h2",
    { tabIndex: -1 },
    tool.name,
    " ",
    reads ? badge("ok", "reads") : badge("warning", "sends for real"),
  );
  return h("article", { className: "card padded" }, title, muted(tool.description), form, output);
}

/**
 * @param {Schema} schema
 * @returns {Field}
 */
function group({ properties = {}, required = [] }) {
  const all = Object.entries(properties).map(([name, schema]) => ({
    name,
    ...(schema.items?.properties ? groups(name, schema.items) : field(name, schema, required.includes(name))),
  }));
  return {
    node: h("div", { className: "fields" }, ...all.map((it) => it.node)),
    read: () => Object.fromEntries(all.map((it) => [it.name, it.read()])),
  };
}

/**
 * A list of objects, such as attachments.
 * @param {string} name
 * @param {Schema} schema
 * @returns {Field}
 */
function groups(name, schema) {
  /** @type {Set<Field>} */
  const entries = new Set();
  const add = h("button", { type: "button" }, `Add to ${name}`);
  add.onclick = () => {
    const entry = group(schema);
    const remove = h("button", { type: "button" }, "Remove");
    const box = h("fieldset", {}, h("legend", {}, name), entry.node, remove);
    remove.onclick = () => {
      entries.delete(entry);
      box.remove();
      add.focus();
    };
    entries.add(entry);
    add.before(box);
    box.querySelector("input")?.focus();
  };
  return { node: h("div", { className: "wide" }, add), read: () => [...entries].map((it) => it.read()) };
}

/**
 * Numbers go as the text that was typed, which the server reads exactly.
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @returns {Field}
 */
function field(name, schema, required) {
  const id = `field-${++fields}`;
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const [isList, isLong] = [schema.type === "array", LONG_TEXTS.includes(name)];
  const common = { id, name, required, spellcheck: false, placeholder: `${schema.default ?? ""}` };
  let control;
  if (choices) control = h("select", common, ...["", ...choices].map((it) => h("option", {}, it)));
  else if (isList || isLong) control = h("textarea", { ...common, rows: isLong ? 5 : 2 });
  else control = h("input", common);
  control.setAttribute("aria-describedby", `${id}-help`);

  const help = h("small", { id: `${id}-help` }, schema.description, isList && " One a line.");
  const label = h("label", { htmlFor: id }, name, !required && h("small", {}, " optional"));
  const read = () => {
    if (control.value === "") return undefined;
    return isList ? control.value.split("\n").filter((line) => line.trim()) : control.value;
  };
  return { node: h("div", { className: isLong ? "wide" : "" }, label, control, help), read };
}
