import { facts, h, muted, table } from "./dom.js";

const NUMBER_TYPES = /^(int[248]|float[48]|numeric|money)$/;

/**
 * A tool's result, with rows and lists of records as tables.
 * @param {Record<string, unknown>} reply
 */
export function result(reply) {
  const { columns, rows, ...rest } = reply;
  const json = h("details", {}, h("summary", {}, "JSON"), h("pre", {}, JSON.stringify(reply, null, 2)));
  if (!Array.isArray(columns) || !Array.isArray(rows)) return h("div", {}, show(reply), json);
  const titles = columns.map(({ name, type }) => ({ name, isNumber: NUMBER_TYPES.test(type) }));
  const cells = rows.map((row) => row.map(show));
  return h("div", {}, table("Rows", titles, cells), show(rest), json);
}

/**
 * @param {unknown} value
 * @returns {Node | string}
 */
function show(value) {
  if (value === undefined) return "";
  if (value === null) return h("em", { className: "muted" }, "null");
  if (Array.isArray(value)) return list(value);
  if (typeof value === "object") return facts(Object.entries(value).map(([name, field]) => [name, show(field)]));
  const text = String(value);
  return text.includes("\n") ? h("pre", {}, text) : text;
}

/** @param {unknown[]} items */
function list(items) {
  if (items.length === 0) return muted("none");
  const records = items.flatMap((it) => (it && typeof it === "object" ? [new Map(Object.entries(it))] : []));
  if (records.length < items.length) return h("ul", {}, ...items.map((it) => h("li", {}, show(it))));
  const names = [...new Set(records.flatMap((record) => [...record.keys()]))];
  const cells = records.map((record) => names.map((name) => show(record.get(name))));
  return table(
    "Entries",
    names.map((name) => ({ name })),
    cells,
  );
}
