// The page of a benchmark history.
import { recall } from "./address.js";
import { barChart, runPicker } from "./bars.js";
import { hasCharts, noChartsNotice } from "./chart.js";
import { Table } from "./data.js";
import { button, card, fill, h, section } from "./dom.js";
import {
    commitView,
    factList,
    findingList,
    omissionsSection,
    tile,
    topSection,
    warningsNotice,
} from "./facts.js";
import { filterBar, filteredSeries, isMain } from "./filters.js";
import { formatCount, plural } from "./format.js";
import { showPage } from "./frame.js";
import {
    allSeries,
    changes,
    describeChange,
    describeDate,
    formatMeasured,
    nameLines,
    revisions,
    toneOfPoint,
    verdicts,
    verdictsOf,
} from "./history.js";
import { historyChart } from "./history_chart.js";
import { openRun, reopenRun } from "./run_sheet.js";
import { TableView, nameView } from "./table.js";

/** @typedef {import("./history.js").Series} Series */
/** @typedef {import("./history.js").Point} Point */

const CARDS_AT_ONCE = 60;
const MOST_FINDINGS = 3;

/** @type {(point: Point) => string} */
const explain = (point) =>
    verdictsOf(point)
        .map((row) => verdicts.text("explanation", row))
        .join(" ");

/** @type {(point: Point) => Node | string} */
const revisionView = ({ revision }) =>
    revision.commit ? commitView(revision.commit) : revision.name;

/** @type {(point: Point) => string} */
function describeMove({ series, change }) {
    return [change?.before ?? 0, change?.after ?? 0]
        .map((y) => formatMeasured(series, y))
        .join(" → ");
}

/** @type {(point: Point) => import("./facts.js").Finding} */
function findingOf(point) {
    const { series, revision } = point;
    const tone = toneOfPoint(point);
    const what = ` ${tone === "worse" ? "regressed" : "improved"} at `;
    const open = button("Show the run", () => openRun(point), "link");
    const when = [describeDate(revision), revision.host && `on ${revision.host}`];
    return {
        headline: [series.benchmark + what, revisionView(point), open],
        rows: [
            [series.metric || "Value", describeMove(point)],
            ["When", when.filter(Boolean).join(" ")],
            ["Cause", explain(point)],
        ],
        aside: describeChange(point),
        tone,
    };
}

function overview() {
    const latest = revisions[revisions.length - 1];
    /** @type {(values: string[]) => number} */
    const distinct = (values) => new Set(values).size;
    const main = changes.filter(({ series }) => isMain(series));
    // A benchmark's other metrics mostly move with its main one.
    const news = changes.filter(
        (point) =>
            isMain(point.series) ||
            !main.some(
                ({ run, series }) =>
                    run === point.run && series.benchmark === point.series.benchmark,
            ),
    );
    /** @type {(label: string, tone: string) => HTMLElement | null} */
    const tally = (label, tone) => {
        const all = news.filter((point) => toneOfPoint(point) === tone);
        const last = all[0] && `the last at ${all[0].revision.name}`;
        return tile(label, formatCount(all.length), last, all.length ? tone : "");
    };

    const dates = [revisions[0], latest].map(describeDate).filter(Boolean);
    const commits = distinct(revisions.map(({ commit, key }) => commit || key));
    const hosts = distinct(revisions.map(({ host }) => host));
    const metrics = distinct(allSeries.map(({ metric }) => metric));
    return topSection(
        "Benchmarks",
        factList([
            ["Latest", latest.commit ? commitView(latest.commit) : latest.name],
            ["Date", describeDate(latest)],
            ["Branch", latest.branch],
            ["Host", latest.host],
        ]),
        h(
            "div",
            "tiles",
            tile(
                "Benchmarks",
                formatCount(distinct(allSeries.map(({ benchmark }) => benchmark))),
                `${plural(metrics, "metric")} on ${plural(hosts, "host")}`,
            ),
            tile(
                latest.commit ? "Commits" : "Runs",
                formatCount(commits),
                [...new Set(dates)].join(" to "),
            ),
            commits > 1 && [tally("Regressions", "worse"), tally("Improvements", "better")],
        ),
        warningsNotice(),
        findingList(news.slice(0, MOST_FINDINGS).map(findingOf)),
    );
}

/** @type {(all: Series[]) => Series[][]} Those of one benchmark, metric and unit share a chart. */
function groupLines(all) {
    /** @type {Map<string, Series[]>} */
    const groups = new Map();
    for (const series of all) {
        const key = [series.benchmark, series.metric, series.unit].join("\n");
        groups.set(key, [...(groups.get(key) ?? []), series]);
    }
    return [...groups.values()];
}

/** @type {(series: Series, ...children: (import("./dom.js").Child)[]) => HTMLElement} */
function benchmarkCard(
    { benchmark, metric, unit, suite, tags, lowerIsBetter },
    aside,
    ...children
) {
    const measure = /^(ns|bytes|)$/.test(unit) ? metric : `${metric} in ${unit}`;
    const about = [measure, !lowerIsBetter && "higher is better", suite, tags.join(", ")];
    const head = h(
        "div",
        "card-head",
        h("h3", { class: "name", title: benchmark }, benchmark),
        aside,
    );
    const attributes = { class: "card", "data-benchmark": benchmark };
    return h(
        "div",
        attributes,
        head,
        h("p", "about name", about.filter(Boolean).join(" · ")),
        children,
    );
}

/** @type {(lines: Series[]) => HTMLElement} */
function historyCard(lines) {
    const lasts = lines.map(({ points }) => points[points.length - 1]);
    const last = lasts.reduce((a, b) => (b.revision.at > a.revision.at ? b : a));
    const latest = button(
        formatMeasured(last.series, last.median),
        () => openRun(last),
        "link latest",
    );
    latest.title = ["The latest run", nameLines(lines)[lasts.indexOf(last)]]
        .filter(Boolean)
        .join(": ");
    const drawn = hasCharts ? historyChart(lines, Boolean(recall("zero")), openRun) : [];
    return benchmarkCard(lines[0], latest, ...drawn);
}

/** @type {<Item>(grid: HTMLElement, items: Item[], make: (item: Item) => HTMLElement) => void} */
function fillGrid(grid, items, make) {
    const rest = items.slice(CARDS_AT_ONCE);
    const more = button(`Show more (${formatCount(rest.length)} left)`, () => {
        more.remove();
        fillGrid(grid, rest, make);
    });
    grid.append(...items.slice(0, CARDS_AT_ONCE).map(make), ...(rest.length ? [more] : []));
    if (!items.length) grid.append(h("p", "muted", "No benchmark matches."));
}

/** @type {(points: Point[]) => Table} */
function changeTable(points) {
    /** @type {(heading: string, unit: string, of: (point: Point) => any) => any} */
    const column = (heading, unit, of) => ({
        name: heading,
        heading,
        unit,
        values: points.map(of),
    });
    const hosts = new Set(allSeries.map(({ host }) => host)).size;
    const columns = [
        column("Benchmark", "text", ({ series }) => series.benchmark),
        column("Metric", "text", ({ series }) => series.metric),
        column("Host", "text", ({ series }) => (hosts > 1 ? series.host : null)),
        column("Commit", "text", ({ revision }) => revision.name),
        column("Date", "text", ({ revision }) => describeDate(revision) || null),
        column("Before", "number", ({ change }) => change?.before),
        column("After", "number", ({ change }) => change?.after),
        column("Change", "change", ({ change }) => change?.percent),
        column("Cause", "text", (point) => explain(point) || null),
    ];
    return new Table({ name: "changes", title: "Changes", columns });
}

export function showDashboard() {
    /** @type {Point[]} */
    let listed = [];
    /** @type {(table: Table, row: number, heading: string) => string} */
    const measured = (table, row, heading) =>
        formatMeasured(listed[row].series, table.number(heading, row));
    const list = new TableView({
        limit: 8,
        empty: "None among these benchmarks.",
        cells: {
            Benchmark: (_, row) =>
                button(nameView(listed[row].series.benchmark), () => openRun(listed[row]), "link"),
            Commit: (_, row) => revisionView(listed[row]),
            Before: (table, row) => measured(table, row, "Before"),
            After: (table, row) => measured(table, row, "After"),
            Change: (_, row) => h("span", toneOfPoint(listed[row]), describeChange(listed[row])),
        },
    });
    const [charts, bars] = [h("div", "grid"), h("div", "grid small")];
    const picker = runPicker(drawBars);
    const timed = allSeries.some(({ points }) => points.length > 1);

    function drawBars() {
        const groups = groupLines(filteredSeries()).map((lines) => {
            const all = lines.flatMap(({ points }) => points);
            const points = picker.chosen.map((one) => all.find(({ revision }) => revision === one));
            return { series: lines[0], points };
        });
        const measuredGroups = groups.filter(({ points }) => points.some(Boolean));
        fillGrid(fill(bars), measuredGroups, ({ series, points }) =>
            benchmarkCard(series, null, ...barChart(points)),
        );
    }

    function draw() {
        const shown = filteredSeries();
        const ids = new Set(shown.map(({ id }) => id));
        listed = changes.filter(({ series }) => ids.has(series.id));
        list.show(changeTable(listed));
        if (timed) fillGrid(fill(charts), groupLines(shown), historyCard);
        drawBars();
    }

    const filters = [filterBar(draw), !hasCharts && noChartsNotice()];
    const advice =
        "A band is the median's 95% interval, or for fewer than six values their range. " +
        "Dashed lines are changes. Click a chart to open a run.";
    const sections = [
        overview(),
        timed ? section("history", "History", filters, h("p", "muted", advice), charts) : null,
        changes.length ? section("changes", "Changes", card([], list.element)) : null,
        section("bars", "Compare runs", timed ? [] : filters, picker.element, bars),
        omissionsSection(),
    ];
    draw();
    showPage(sections, {
        keys: [["←, →, Enter", "On a chart: go from commit to commit, open one"]],
    });
    reopenRun();
}
