// A chart on the run's time axis. All lanes share one cursor, and a drag on any selects the range.
import { axis, chart } from "./chart.js";
import { h, percent } from "./dom.js";
import { format } from "./format.js";
import { currentRange, onRange, selectRange, steps } from "./range.js";

/** @typedef {import("./range.js").Range} Range */

const GUTTER = 76;

/** @type {number | null} */
let cursor = null;
/** @type {((step: number | null) => void)[]} */
const followers = [];

/** @type {(follow: (step: number | null) => void) => void} It is called now, too. */
export function onCursor(follow) {
    followers.push(follow);
    follow(cursor);
}

/** @type {(step: number | null) => void} */
function moveCursor(step) {
    if (step === cursor) return;
    cursor = step;
    for (const follow of followers) follow(step);
}

/** @type {Set<HTMLElement>} */
const overlays = new Set();

/** @type {(range: Range | null) => void} */
function shade(range) {
    for (const overlay of overlays) {
        overlay.classList.toggle("selecting", Boolean(range));
        overlay.style.setProperty("--from", percent((range?.from ?? 0) / steps.count));
        overlay.style.setProperty("--to", percent((range?.to ?? 0) / steps.count));
    }
}

onRange(shade);

/** @type {(a: number, b: number) => Range} */
const between = (a, b) => ({ from: Math.min(a, b), to: Math.max(a, b) + 1 });

/** @type {(area: HTMLElement) => void} */
function addOverlay(area) {
    const line = h("div", "cursor");
    const overlay = h("div", "overlay", h("div", "selection"), line);
    area.append(overlay);
    overlays.add(overlay);
    shade(currentRange());
    onCursor((step) => {
        line.hidden = step === null;
        line.style.left = percent(((step ?? 0) + 0.5) / steps.count);
    });

    /** @type {(event: PointerEvent) => number} */
    const stepAt = ({ clientX }) => {
        const { left, width } = overlay.getBoundingClientRect();
        const step = Math.floor(((clientX - left) / width) * steps.count);
        return Math.max(0, Math.min(steps.count - 1, step));
    };
    /** @type {{step: number, x: number} | null} */
    let pressed = null;
    /** @type {(event: PointerEvent) => Range | null} */
    const dragged = (event) =>
        pressed && Math.abs(event.clientX - pressed.x) > 3
            ? between(pressed.step, stepAt(event))
            : null;
    overlay.addEventListener("pointerdown", (event) => {
        if (event.button) return;
        pressed = { step: stepAt(event), x: event.clientX };
        overlay.setPointerCapture(event.pointerId);
        moveCursor(pressed.step);
    });
    overlay.addEventListener("pointermove", (event) => {
        moveCursor(stepAt(event));
        shade(dragged(event) ?? currentRange());
    });
    overlay.addEventListener("pointerup", (event) => {
        const range = dragged(event);
        pressed = null;
        if (range) selectRange(range.from, range.to);
    });
    overlay.addEventListener("pointercancel", () => ((pressed = null), shade(currentRange())));
    overlay.addEventListener("pointerleave", (event) => {
        if (event.pointerType === "mouse") moveCursor(null);
    });
    overlay.addEventListener("dblclick", () => selectRange());
}

let anchor = 0;

/** @type {(event: KeyboardEvent) => void} Arrows move the cursor, and with Shift they select. */
export function steerCursor(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || event.target !== event.currentTarget) return;
    event.preventDefault();
    const step = cursor === null ? 0 : Math.max(0, Math.min(steps.count - 1, cursor + move));
    if (!event.shiftKey) anchor = step;
    else selectRange(between(anchor, step).from, between(anchor, step).to);
    moveCursor(step);
}

/**
 * @typedef {object} LaneOptions
 * @property {number} top Where the vertical axis ends.
 * @property {uPlot.Axis} [side] That axis.
 * @property {boolean} [ruled] It shows the times below.
 * @property {uPlot.Series[]} [series]
 * @property {(plot: uPlot) => void} [draw]
 * @property {(plot: uPlot) => void} [made]
 */

/** @type {(height: number, data: (number | null)[][], options: LaneOptions) => HTMLElement} */
export function lane(height, data, { top, side, ruled, series = [{}], draw, made }) {
    /** @type {uPlot.Axis} */
    const times = {
        size: ruled ? 24 : 0,
        space: 70,
        values: (_, splits) => splits.map((ns) => (ruled ? format("offset", ns) : "")),
    };
    /** @returns {Omit<uPlot.Options, "width" | "height">} */
    const options = () => ({
        padding: [height > 30 ? 8 : 0, 22, ruled ? 0 : 7, 0],
        scales: {
            x: { time: false, range: [steps.start(0), steps.start(steps.count)] },
            y: { range: [0, top] },
        },
        axes: [axis(times), axis({ size: GUTTER, splits: () => [], ...side })],
        series: [{}, ...series],
        hooks: { draw: draw ? [draw] : [] },
    });
    return chart(height, options, data, (plot) => {
        plot.over.classList.toggle("ruled", Boolean(ruled));
        addOverlay(plot.over);
        made?.(plot);
    });
}
