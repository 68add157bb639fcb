// The answer first: what was run, its totals, what stands out and what was lost.
import { toneOf } from "./comparison.js";
import { part, partsNamed } from "./data.js";
import { button, h, jumpTo } from "./dom.js";
import { commitView, factList, findingList, tile, topSection, warningsNotice } from "./facts.js";
import { plural } from "./format.js";
import { selectRange, steps } from "./range.js";

/** @typedef {import("./data.js").Table} Table */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./facts.js").Finding} Finding */

const MOST_TILES = 8;
const MOST_CHANGES = 3;
const io = part("io");
const heap = part("heap");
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

function heapTiles() {
    const totals = heap.table("heap");
    /** @type {(label: string, name: string) => HTMLElement | null} */
    const blocks = (label, name) => {
        const count = plural(totals.number(`${name}_count`), "block");
        return tile(label, totals.text(`${name}_bytes`), `in ${count}`);
    };
    const at = totals.text("peak_at_ns");
    return [
        tile("Heap peak", totals.text("peak_bytes"), at && `at ${at}`),
        blocks("Leaked", "leaked"),
        blocks("Allocated", "allocated"),
    ];
}

function runTiles() {
    const [summary, totals] = [part("overview").table("summary"), io.table("summary")];
    const [threads, hosts] = [summary.number("threads"), summary.number("hosts")];
    const spread = plural(threads, "thread") + (hosts > 1 ? `, ${plural(hosts, "host")}` : "");
    const sampled = partsNamed("profile")
        .map((profile) => profile.table("metric"))
        .filter((metric) => !heap.find(metric.text("name")));
    const metrics = sampled.slice(0, 3).map((metric) => {
        const samples =
            metric.text("samples") && `${metric.text("samples")} ${metric.text("counts")}`;
        return tile(metric.text("name"), metric.text("total"), samples);
    });
    const rate = totals.text("job_bandwidth") && `${totals.text("job_bandwidth")} over the job`;
    const files = summary.number("files") > 0 && `on ${plural(summary.number("files"), "file")}`;
    return [
        tile("Job time", summary.text("job_time_ns")),
        (threads > 1 || steps.count > 0) && tile("Processes", summary.text("processes"), spread),
        ...metrics,
        ...heapTiles(),
        tile("I/O time", totals.text("time_ns"), `in ${plural(totals.number("calls"), "call")}`),
        tile("I/O volume", totals.text("bytes"), rate),
        tile("Events", summary.text("events"), files),
    ];
}

/** @type {(domain: string, metric: string) => string} */
const measureOf = (domain, metric) => (metric.startsWith(domain) ? metric : `${domain} ${metric}`);

function changeTiles() {
    const totals = comparison.table("totals");
    const rows = totals.rows.filter((row) => totals.text("verdict", row) !== "unchanged");
    rows.sort((a, b) => Number(!toneOf(totals, a)) - Number(!toneOf(totals, b)));
    return rows.slice(0, 6).map((row) => {
        const [domain, metric, base, now, change, verdict] = [
            ...["domain", "metric", "base", "new", "Change", "verdict"],
        ].map((key) => totals.text(key, row));
        const detail = h(
            "span",
            {},
            `${base} → ${now}`,
            !toneOf(totals, row) && h("div", {}, verdict),
        );
        return tile(measureOf(domain, metric), change || verdict, detail, toneOf(totals, row));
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
    // Every caller's total moves with a function, so own changes say more.
    const own = real.filter((row) => !changes.text("metric", row).endsWith(".total"));
    const subjects = [...new Set((own.length ? own : real).map(subject))].slice(0, MOST_CHANGES);
    return subjects.map((name) => {
        const rows = real.filter((row) => subject(row) === name).slice(0, 4);
        /** @type {(key: string, row?: number) => string} */
        const text = (key, row = rows[0]) => changes.text(key, row);
        const verdict = text("verdict") === "new" ? "is new" : text("verdict");
        return {
            headline: [
                h("code", {}, text("name")),
                `: ${measureOf(text("domain"), text("metric"))} ${verdict}`,
            ],
            rows: rows.map((row) => [
                text("metric", row),
                `${text("base", row)} → ${text("new", row)}`,
            ]),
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
    if (!top || heap.find(profile.table("metric").text("name"))) return [];
    const [first, ...others] = [...top.rows].sort(
        (a, b) => top.number("self", b) - top.number("self", a),
    );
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

/** @type {(name: string, what: string) => Finding[]} The largest stack of a heap table. */
function largestHolder(name, what) {
    const table = heap.find(name);
    if (!table?.number("bytes")) return [];
    const blocks = `${table.text("bytes")} in ${plural(table.number("count"), "block")}`;
    return [
        {
            headline: [
                h("code", {}, table.text("function") || "[unknown]"),
                ` holds the most ${what}`,
            ],
            rows: [
                ["Evidence", blocks],
                ["Where", table.text("Allocated in")],
            ],
            aside: table.text("bytes_pct"),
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
    const rows = /** @type {[string, Child][]} */ ([
        ["Evidence", time ? `${time} in ${count}` : count],
    ]);
    return [{ headline: [h("code", {}, calls.text("name")), what], rows }];
}

export function overviewSection() {
    const compared = comparison.tables.length > 0;
    const timed = [...hottestFunction(), ...listedFindings(io.table("findings"))];
    timed.sort((a, b) => (parseFloat(b.aside ?? "") || 0) - (parseFloat(a.aside ?? "") || 0));
    const held = [
        ...largestHolder("peak", "memory at the peak"),
        ...largestHolder("leaked", "memory that is never freed"),
    ];
    const own = [...timed, ...held];
    const findings = compared ? changeFindings() : own.length ? own : longestCall();
    const changed = changeTiles();
    const tiles = [...changed, ...(changed.length ? [] : runTiles())].filter(Boolean);
    return topSection(
        compared ? "Comparison" : "Report",
        facts(),
        h("div", "tiles", tiles.slice(0, MOST_TILES)),
        warningsNotice(),
        findingList(findings),
    );
}
