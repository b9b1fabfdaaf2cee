// Every string that reaches the page goes through `append`, and so stays text.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {NoInfer<HTMLElementTagNameMap[Tag]>}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children) {
    if (child) element.append(child);
  }
}

/** @param {string} text */
export const heading = (text) => h("h1", { tabIndex: -1 }, text);

/** @param {string} text */
export const muted = (text) => h("p", { className: "muted" }, text);

/** @param {unknown} error */
export const problem = (error) =>
  h("p", { className: "notice fault", role: "alert" }, error instanceof Error ? error.message : String(error));

/**
 * @param {"ok" | "warning" | "fault"} level
 * @param {string} text
 */
export const badge = (level, text) => h("span", { className: `badge ${level}` }, text);

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h("dl", {}, ...pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/**
 * It scrolls by itself, by keyboard too, so that the page need not.
 * @param {string} label
 * @param {{name: string, isNumber?: boolean}[]} columns
 * @param {Child[][]} rows
 */
export function table(label, columns, rows) {
  const style = columns.map((column) => (column.isNumber ? "number" : ""));
  const titles = columns.map((column, at) => h("th", { scope: "col", className: style[at] }, column.name));
  const lines = rows.map((row) => h("tr", {}, ...row.map((cell, at) => h("td", { className: style[at] }, cell))));
  const whole = h("table", {}, h("thead", {}, h("tr", {}, ...titles)), h("tbody", {}, ...lines));
  return h("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: label }, whole);
}

/**
 * A list beside the entry that is open.
 * @param {string} label
 * @param {{href: string, isOpen: boolean, children: Child[]}[]} entries
 * @param {Node} open
 */
export function split(label, entries, open) {
  const links = entries.map(({ href, isOpen, children }) =>
    h("a", { href, ariaCurrent: isOpen ? "true" : null }, ...children),
  );
  return h("div", { className: "split" }, h("nav", { className: "card", ariaLabel: label }, ...links), open);
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  return `${Number(milliseconds.toFixed(milliseconds < 10 ? 1 : 0))} ms`;
}

/** @param {number} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hour12: false });
