// The answer first: what was run, its totals, what stands out and what was lost.
import { toneOf } from "./comparison.js";
import { part, partsNamed } from "./data.js";
import { button, h, jumpTo } from "./dom.js";
import { commitView, factList, tile, topSection, warningsNotice } from "./facts.js";
import { plural } from "./format.js";
import { selectRange, steps } from "./range.js";

/** @typedef {import("./data.js").Table} Table */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{headline: Child[], rows: [string, Child][], aside?: Child, tone?: string}} Finding */

const MOST_TILES = 8;
const MOST_CHANGES = 3;
const io = part("io");
const comparison = part("comparison");

/** @type {(run: Table) => Child[] | null} */
function commitOf(run) {
    const commit = run.text("commit");
    return commit ? [commitView(commit), Boolean(run.value("dirty")) && " with changes"] : null;
}

function facts() {
    const [run, base] = [part("overview").table("run"), comparison.table("run")];
    const title = part("request").table("page").text("title");
    /** @type {(table: Table, key: string) => Child} */
    const code = (table, key) => table.text(key) && h("code", {}, table.text(key));
    const source = run.text("source") !== title || base.rows.length > 0;
    return factList([
        ["Base", base.text("label") || code(base, "source")],
        ["Base commit", commitOf(base)],
        [base.rows.length ? "New" : "Input", source && code(run, "source")],
        ["Command", run.text("command") !== title && code(run, "command")],
        ["Commit", commitOf(run)],
        ["Branch", run.text("branch")],
        ["Host", run.text("host")],
        ["Started", run.text("started")],
    ]);
}

function runTiles() {
    const [summary, totals] = [part("overview").table("summary"), io.table("summary")];
    const [threads, hosts] = [summary.number("threads"), summary.number("hosts")];
    const spread = plural(threads, "thread") + (hosts > 1 ? `, ${plural(hosts, "host")}` : "");
    const metrics = partsNamed("profile").map((profile) => {
        const metric = profile.table("metric");
        const samples = metric.text("samples") && `${metric.text("samples")} ${metric.text("counts")}`;
        return tile(metric.text("name"), metric.text("total"), samples);
    });
    const rate = totals.text("job_bandwidth") && `${totals.text("job_bandwidth")} over the job`;
    const files = summary.number("files") > 0 && `on ${plural(summary.number("files"), "file")}`;
    return [
        tile("Job time", summary.text("job_time_ns")),
        (threads > 1 || steps.count > 0) && tile("Processes", summary.text("processes"), spread),
        ...metrics,
        tile("I/O time", totals.text("time_ns"), `in ${plural(totals.number("calls"), "call")}`),
        tile("I/O volume", totals.text("bytes"), rate),
        tile("Events", summary.text("events"), files),
    ];
}

function changeTiles() {
    const totals = comparison.table("totals");
    const rows = totals.rows.filter((row) => totals.text("verdict", row) !== "unchanged");
    rows.sort((a, b) => Number(!toneOf(totals, a)) - Number(!toneOf(totals, b)));
    return rows.slice(0, 6).map((row) => {
        const [domain, metric, base, now, change, verdict] = [
            ...["domain", "metric", "base", "new", "Change", "verdict"],
        ].map((key) => totals.text(key, row));
        const detail = h("span", {}, `${base} → ${now}`, !toneOf(totals, row) && h("div", {}, verdict));
        return tile(`${domain} ${metric}`, change || verdict, detail, toneOf(totals, row));
    });
}

/** @returns {Finding[]} */
function changeFindings() {
    const changes = comparison.find("changes");
    if (!changes) return [];
    const real = changes.rows.filter((row) => toneOf(changes, row));
    if (!real.length) {
        return [{ headline: ["No change can be told from noise"], rows: [["Why", changes.note]] }];
    }
    /** @type {(row: number) => string} */
    const subject = (row) => `${changes.text("domain", row)} ${changes.text("name", row)}`;
    const subjects = [...new Set(real.map(subject))].slice(0, MOST_CHANGES);
    return subjects.map((name) => {
        const rows = real.filter((row) => subject(row) === name).slice(0, 4);
        /** @type {(key: string, row?: number) => string} */
        const text = (key, row = rows[0]) => changes.text(key, row);
        const verdict = text("verdict") === "new" ? "is new" : text("verdict");
        return {
            headline: [h("code", {}, text("name")), `: ${text("domain")} ${text("metric")} ${verdict}`],
            rows: rows.map((row) => [text("metric", row), `${text("base", row)} → ${text("new", row)}`]),
            aside: text("Change"),
            tone: toneOf(changes, rows[0]),
        };
    });
}

/** @type {(table: Table) => Finding[]} */
function listedFindings(table) {
    return table.rows.map((row) => {
        /** @type {(key: string) => number} */
        const step = (key) => (table.number(key, row) - steps.start(0)) / steps.width;
        const show = () => {
            selectRange(Math.floor(step("start_ns")), Math.ceil(step("end_ns")));
            jumpTo("timeline");
        };
        const ranged = table.value("end_ns", row) !== null && steps.count > 1;
        /** @type {[string, Child][]} */
        const rows = table.columns
            .slice(1)
            .flatMap(({ heading }) => (heading ? [[heading, table.text(heading, row)]] : []));
        return {
            headline: [table.text("finding", row), ranged && button("Show range", show, "link")],
            rows,
            aside: table.text("stake_pct", row),
        };
    });
}

/** @returns {Finding[]} Where the default metric's weight lies. */
function hottestFunction() {
    const profile = partsNamed("profile")[0];
    const top = profile?.find("top");
    if (!top) return [];
    const [first, ...others] = [...top.rows].sort((a, b) => top.number("self", b) - top.number("self", a));
    const next = others
        .slice(0, 3)
        .filter((row) => top.number("self", row))
        .map((row) => `${top.text("Function", row)} ${top.text("self_pct", row)}`);
    const name = h("code", {}, top.text("Function", first));
    const metric = profile.table("metric");
    const own = `${top.text("self", first)} of ${metric.text("total")}, not counting what it calls`;
    const stall = part("code").table("kernels").text("Main stall");
    return [
        {
            headline: [name, ` has the most ${metric.text("name")} of its own`],
            rows: [
                ["Evidence", own],
                ["Main stall", stall],
                ["Next", next.join(", ")],
            ],
            aside: top.text("self_pct", first),
        },
    ];
}

/** @returns {Finding[]} */
function longestCall() {
    const calls = part("calls").find("calls");
    if (!calls) return [];
    const time = calls.text("time_ns");
    const count = plural(calls.number("count"), "call");
    const what = time ? " takes the most time of all calls" : " is called most";
    const rows = /** @type {[string, Child][]} */ ([["Evidence", time ? `${time} in ${count}` : count]]);
    return [{ headline: [h("code", {}, calls.text("name")), what], rows }];
}

/** @type {(finding: Finding) => HTMLElement} */
function findingView({ headline, rows, aside, tone = "" }) {
    const pairs = rows.flatMap(([label, text]) => (text ? [h("dt", {}, label), h("dd", {}, text)] : []));
    const figure = aside && h("div", `stake ${tone}`, aside);
    return h("li", {}, h("div", {}, h("h3", {}, headline), h("dl", {}, pairs)), figure);
}

export function overviewSection() {
    const compared = comparison.tables.length > 0;
    const listed = ["io", "heap"].flatMap((name) => listedFindings(part(name).table("findings")));
    const own = [...hottestFunction(), ...listed];
    const findings = compared ? changeFindings() : own.length ? own : longestCall();
    const changed = changeTiles();
    const tiles = (changed.length ? changed : runTiles()).filter(Boolean).slice(0, MOST_TILES);
    return topSection(
        compared ? "Comparison" : "Report",
        facts(),
        h("div", "tiles", tiles),
        warningsNotice(),
        findings.length > 0 && h("ol", { class: "card findings", "aria-label": "Findings" }, findings.map(findingView)),
    );
}
