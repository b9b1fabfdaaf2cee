import { ask } from "./api.js";
import { badge, clock, duration, facts, fill, h, muted, problem, size, table } from "./dom.js";
import { plot } from "./plot.js";

/**
 * @typedef {{level: "ok" | "warning" | "fault", text: string}} Finding
 * @typedef {object} Call
 * @property {string} id
 * @property {number} time
 * @property {string} caller
 * @property {string} name
 * @property {string} outcome
 * @property {string | null} error
 * @property {number} duration_ms
 * @property {number} bytes
 * @property {[string, string][]} touched
 */

const MOST_ROWS = 200;
const COLUMNS = [
  ...["Time", "Caller", "Call", "Outcome"].map((name) => ({ name })),
  ...["Took", "Size"].map((name) => ({ name, isNumber: true })),
  { name: "Details" },
];

/** @param {Call} call */
const hasFailed = (call) => !["ok", "input_required"].includes(call.outcome);

export async function activityPage() {
  return [health(), await calls()];
}

/** It reaches every backend, which can be slow, so the page does not wait for it. */
function health() {
  const cards = h("div", { className: "cards", ariaLive: "polite" });
  async function check() {
    fill(cards, muted("Reaching each backend…"));
    try {
      /** @type {{name: string, findings: Finding[]}[]} */
      const all = await ask("health");
      fill(cards, ...all.map(({ name, findings }) => connector(name, findings)));
    } catch (error) {
      fill(cards, problem(error));
    }
  }
  check();
  const again = h("button", { onclick: check }, "Check again");
  return h("section", {}, h("div", { className: "bar" }, h("h2", {}, "Connectors"), again), cards);
}

/**
 * @param {string} name
 * @param {Finding[]} findings
 */
function connector(name, findings) {
  const worst = findings.find((it) => it.level === "fault") ?? findings.find((it) => it.level === "warning");
  const items = findings.map((it) => h("li", { className: it.level }, it.text));
  const title = h("summary", {}, h("strong", {}, name), badge(worst?.level ?? "ok", worst?.level ?? "healthy"));
  return h("details", { className: "card padded", open: worst?.level === "fault" }, title, h("ul", {}, ...items));
}

async function calls() {
  /** @type {Call[]} */
  let all = await ask("calls");
  const words = h("input", { type: "search", ariaLabel: "Filter calls", placeholder: "Caller, tool, table or error" });
  const errorsOnly = h("input", { type: "checkbox" });
  const shown = h("div", { className: "card" });

  function draw() {
    const wanted = words.value.toLowerCase().split(/\s+/);
    const matching = all.filter((call) => {
      const text = [call.caller, call.name, call.outcome, call.error, call.touched].join(" ").toLowerCase();
      return wanted.every((word) => text.includes(word)) && (!errorsOnly.checked || hasFailed(call));
    });
    if (matching.length === 0) {
      const text = all.length > 0 ? "No call matches." : "This process has served no call yet.";
      return fill(shown, h("div", { className: "padded empty" }, muted(text)));
    }
    const points = matching.map((it) => ({ time: it.time, took: it.duration_ms, hasFailed: hasFailed(it) }));
    const more =
      matching.length > MOST_ROWS && h("small", { className: "padded" }, `The newest ${MOST_ROWS} are listed.`);
    fill(shown, summary(matching), plot(points), table("Calls", COLUMNS, matching.slice(0, MOST_ROWS).map(row)), more);
  }

  async function refresh() {
    try {
      all = await ask("calls");
      draw();
    } catch (error) {
      fill(shown, problem(error));
    }
  }

  words.oninput = errorsOnly.onchange = draw;
  draw();
  const filters = [words, h("label", {}, errorsOnly, " Errors only"), h("button", { onclick: refresh }, "Refresh")];
  return h("section", {}, h("div", { className: "bar" }, h("h2", {}, "Recent calls"), ...filters), shown);
}

/** @param {Call[]} calls */
function summary(calls) {
  const times = calls.map((call) => call.duration_ms).sort((a, b) => a - b);
  const percentile = (/** @type {number} */ share) => duration(times[Math.ceil(share * times.length) - 1]);
  const figures = [
    ["calls", `${calls.length}`],
    ["errors", `${calls.filter(hasFailed).length}`],
    ["median", percentile(0.5)],
    ["95th percentile", percentile(0.95)],
  ];
  const tiles = figures.map(([name, value]) => h("div", {}, h("strong", {}, value), h("small", {}, name)));
  return h("div", { className: "figures padded" }, ...tiles);
}

/** @param {Call} call */
function row(call) {
  const gist = call.error || call.touched[0]?.[1] || call.id;
  const all = facts([...call.touched, ["call", call.id]]);
  const details = h("details", {}, h("summary", {}, gist), call.error && h("pre", {}, call.error), all);
  const outcome = badge(hasFailed(call) ? "fault" : "ok", call.outcome);
  return [clock(call.time), call.caller, call.name, outcome, duration(call.duration_ms), size(call.bytes), details];
}
