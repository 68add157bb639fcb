// What the top of every page is made of.
import { page, part, parts } from "./data.js";
import { card, h, section } from "./dom.js";
import { tableView } from "./table.js";

/** @typedef {import("./dom.js").Child} Child */

const settings = part("request").table("page");

/** @type {(commit: string, pattern?: string) => HTMLElement} A link, if there is an address. */
export function commitView(commit, pattern = "") {
    const address = settings.text("commit_url") || pattern;
    const label = h("code", { title: commit }, /^[\da-f]{13,}$/.test(commit) ? commit.slice(0, 10) : commit);
    if (!/^https?:\/\//.test(address)) return label;
    const href = address.replaceAll("{commit}", encodeURIComponent(commit));
    return h("a", { href, target: "_blank", rel: "noreferrer" }, label);
}

/** @type {(pairs: [string, Child | Child[]][]) => HTMLElement} Those that have a value. */
export function factList(pairs) {
    const known = pairs.filter(([, value]) => value);
    const items = known.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)));
    return h("dl", "facts", items);
}

/** @type {(label: string, value: string, detail?: Child, tone?: string) => HTMLElement | null} */
export function tile(label, value, detail, tone = "") {
    if (!value) return null;
    const figure = h("div", `tile-value ${tone}`, value);
    const attributes = { class: "tile", "data-tile": label };
    return h("div", attributes, h("div", "tile-label name", label), figure, h("div", "muted", detail));
}

/** @type {(kind: string, ...children: (Child | Child[])[]) => HTMLElement} */
export function topSection(kind, ...children) {
    const heading = [h("p", "kind", kind), h("h1", {}, settings.text("title"))];
    return h("section", { id: "overview", tabindex: -1, "aria-label": "Overview" }, heading, ...children);
}

export function warningsNotice() {
    const warnings = parts.flatMap((one) => one.warnings);
    if (!warnings.length) return null;
    const items = warnings.map((warning) => h("li", {}, warning));
    return h("div", { class: "notice", id: "warnings" }, h("h3", {}, "Read with care"), h("ul", {}, items));
}

export function omissionsSection() {
    const losses = part("overview").find("losses");
    if (!losses && !page.folded.length) return null;
    const notes = page.folded.map((note) => h("li", {}, note));
    return section(
        "omitted",
        "Left out",
        losses && card([losses.title], tableView(losses, { bar: "", cells: { Reason: (t, row) => h("span", "prose", t.text("reason", row)) } })),
        notes.length > 0 && card(["Folded away to keep the page small"], h("ul", "notes", notes)),
    );
}
