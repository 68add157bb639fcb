// The timeline: a track for each thing that was measured over time.
import { recallAll, remember } from "./address.js";
import { hasCharts, noChartsNotice, roundUp, seriesColour, swatch } from "./chart.js";
import { part } from "./data.js";
import { button, card, fill, h, menu, section, toggle } from "./dom.js";
import { brief, format } from "./format.js";
import { lane, onCursor, steerCursor } from "./lane.js";
import { currentRange, describeRange, describeStep, onRange, selectRange, steps } from "./range.js";
import { colour } from "./theme.js";

/** @typedef {import("./data.js").Table} Table */

const KINDS = ["read", "write", "metadata", "sync", "process", "ipc", "other"];
const edges = Array.from({ length: steps.count + 1 }, (_, step) => steps.start(step));

/** Holds the tracks that stay in sight while the page scrolls. */
export const pinnedTracks = h("div", "pinned");

/** @type {(track: Table) => string[]} A kind of call has the same colour in every track. */
function coloursOf({ columns }) {
    const kinds = columns.map(({ heading }) => KINDS.indexOf(heading ?? ""));
    return kinds.map((kind, i) => seriesColour(kinds.includes(-1) ? i : kind));
}

/** @type {(track: Table) => HTMLElement} */
function trackChart(track) {
    const levels = track.name === "levels";
    const stacked = track.name === "stacked";
    const unit = String(track.columns[0].unit);
    const colours = coloursOf(track);
    const lines = track.columns.map(({ values }) => /** @type {(number | null)[]} */ ([...values]));
    for (let i = 1; stacked && i < lines.length; i++) {
        lines[i] = lines[i].map((value, step) => Number(value) + Number(lines[i - 1][step]));
    }
    const top = roundUp(Math.max(...lines.flat().map(Number), unit === "percent" ? 1 : 0), unit);
    /** @type {uPlot.Series[]} */
    const series = lines.map((line, i) => ({
        stroke: () => colour(colours[i]),
        fill: () => colour(colours[i]) + (stacked ? "" : lines.length > 2 ? "0d" : "1f"),
        width: stacked ? 0 : 1.5,
        spanGaps: true,
        paths: levels ? undefined : uPlot.paths.stepped?.({ align: 1 }),
        points: { show: levels && line.filter((value) => value !== null).length < 16, size: 5 },
    }));
    // A reading stands in the middle of its step, and a sum fills it.
    const times = levels ? edges.slice(1).map((end) => end - steps.width / 2) : edges;
    const data = lines.map((line) => (levels ? line : [...line, line[line.length - 1]]));
    /** @type {uPlot.Axis} */
    const side = {
        splits: () => [0, top],
        values: () => ["0", brief(format(unit, top))],
    };
    if (stacked) (data.reverse(), series.reverse()); // The highest must be drawn first.
    return lane(Math.max(72, 22 + 17 * lines.length), [times, ...data], { top, side, series });
}

/** @type {(track: Table) => HTMLElement} Each series at the cursor, or else at its peak. */
function trackLegend(track) {
    const colours = coloursOf(track);
    const entries = track.columns.map(({ heading, unit, values }, i) => {
        const figure = h("span", "figure");
        const peak = Math.max(...values.map(Number));
        onCursor((step) => {
            const known = values.slice(0, (step ?? 0) + 1).filter((value) => value !== null);
            figure.textContent = format(String(unit), step === null ? peak : (known.pop() ?? "–"));
        });
        const name = h("span", { class: "name", title: heading ?? "" }, heading);
        return h("li", {}, swatch(colours[i]), name, figure);
    });
    return h("ul", "legend", entries);
}

/** @type {(track: Table) => {home: HTMLElement, element: HTMLElement}} */
function trackView(track) {
    const home = h("div");
    /** @type {(pinned: boolean) => void} */
    const move = (pinned) => {
        (pinned ? pinnedTracks : home).append(element);
        pin.focus({ preventScroll: true });
    };
    const pin = toggle("Pin", false, move);
    pin.className = "pin";
    pin.setAttribute("aria-label", `Pin ${track.title}`);
    const title = h("h3", { title: track.note }, h("span", "name", track.title), pin);
    const label = h("div", "track-label", title, trackLegend(track));
    const attributes = { class: "track", "data-track": track.title };
    const element = h("div", attributes, label, trackChart(track));
    home.append(element);
    return { home, element };
}

function ruler() {
    const at = h("div", "track-label readout");
    onCursor((step) => {
        at.textContent = step === null ? "Peaks" : describeRange({ from: step, to: step + 1 });
    });
    const data = [edges, edges.map(() => null)];
    return h("div", "track ruler", at, lane(25, data, { top: 1, ruled: true }));
}

function rangeMenus() {
    const names = edges.map((_, step) => describeStep(step));
    const current = () => currentRange() ?? { from: 0, to: steps.count };
    const start = menu("Start of the range", names.slice(0, -1), 0, (from) =>
        selectRange(from, Math.max(current().to, from + 1)),
    );
    const end = menu("End of the range", names.slice(1), 0, (last) =>
        selectRange(Math.min(current().from, last), last + 1),
    );
    onRange(() => {
        /** @type {HTMLSelectElement} */ (start).selectedIndex = current().from;
        /** @type {HTMLSelectElement} */ (end).selectedIndex = current().to - 1;
    });
    return h("div", "tools", start, "to", end);
}

/** The selected range, for the bar at the top. A click forgets it. */
export function rangeChip() {
    const chip = button("", () => selectRange(), "chip");
    chip.title = "Show the whole run (F)";
    onRange((range) => {
        chip.hidden = !range;
        fill(chip, range && describeRange(range), h("span", { "aria-hidden": "true" }, "×"));
    });
    return chip;
}

/** @type {(key: string) => void} W and S resize the range, A and D move it, and F drops it. */
export function steerRange(key) {
    const { from, to } = currentRange() ?? { from: 0, to: steps.count };
    const stride = Math.max(1, Math.round((to - from) / 6));
    const shift = key === "a" ? -Math.min(stride, from) : Math.min(stride, steps.count - to);
    const inner = Math.min(from + stride, to - 1);
    if (key === "w") selectRange(inner, Math.max(to - stride, inner + 1));
    if (key === "s") selectRange(from - stride, to + stride);
    if (key === "a" || key === "d") selectRange(from + shift, to + shift);
    if (key === "f") selectRange();
}

export function timelineSection() {
    const tracks = part("timeline").tables;
    if (!tracks.length || steps.count < 2) return null;
    if (!hasCharts) {
        return section("timeline", "Timeline", card(["", rangeMenus()], noChartsNotice()));
    }
    const hidden = new Set(recallAll("hide"));
    const views = tracks.map(trackView);
    const switches = tracks.map(({ title }, i) => {
        views[i].element.hidden = hidden.has(title);
        return toggle(title, !hidden.has(title), (on) => {
            views[i].element.hidden = !on;
            hidden[on ? "delete" : "add"](title);
            remember("hide", ...hidden);
        });
    });
    const label = "Timeline. Arrow keys move the cursor, and with Shift they select.";
    const attributes = { class: "tracks", tabindex: 0, role: "group", "aria-label": label };
    const homes = views.map(({ home }) => home);
    const advice =
        `Drag across any track to look at a range, in steps of ${format("offset", steps.width)}. ` +
        "Calls and samples count in the step in which they start." +
        (steps.count < 20 ? " A smaller --granularity gives more steps." : "");
    return section(
        "timeline",
        "Timeline",
        card(
            ["", h("div", "switches", tracks.length > 1 && switches), rangeMenus()],
            h(
                "div",
                { ...attributes, onkeydown: steerCursor },
                ruler(),
                homes,
                tracks.length > 4 && ruler(),
            ),
            h("p", "hint", advice),
        ),
    );
}
