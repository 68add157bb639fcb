// The heap: the stacks that hold it, and its blocks by size and lifetime.
import { part } from "./data.js";
import { h, section, tabbed } from "./dom.js";
import { tableCard } from "./range.js";

const STACK_TABLES = [
    ["Peak", "peak"],
    ["Leaked", "leaked"],
    ["Temporary", "temporary"],
    ["Allocated", "allocated"],
    ["Lifetimes", "lifetimes"],
];

/** @type {import("./table.js").TableOptions["cells"]} */
const cells = {
    "Allocated in": (table, row) =>
        h(
            "span",
            { class: "name wide", title: table.text("stack", row) },
            table.text("Allocated in", row),
        ),
};

export function heapSection() {
    const heap = part("heap");
    if (!heap.tables.length) return null;
    const counted = { bar: "count" };
    const several = heap.table("heap_processes").rows.length > 1;
    return section(
        "heap",
        "Heap",
        tabbed(
            STACK_TABLES.map(([tab, name]) => [
                tab,
                tableCard(heap, name, { title: "Stacks", limit: 8, cells, caption: true }),
            ]),
        ),
        h(
            "div",
            "columns thirds",
            ["sizes", "lifetime_bins", "allocators"].map((name) => tableCard(heap, name, counted)),
        ),
        several && tableCard(heap, "heap_processes", { bar: "peak_bytes", limit: 6 }),
    );
}
