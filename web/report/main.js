// Builds the page from its data: only the sections that the input has.
import { codeSection, listingLink } from "./code.js";
import { comparisonSection } from "./comparison.js";
import { showDashboard } from "./dashboard.js";
import { partsNamed } from "./data.js";
import { h, section } from "./dom.js";
import { omissionsSection } from "./facts.js";
import { showPage } from "./frame.js";
import { heapSection } from "./heap.js";
import { callsSection, ioSection } from "./io.js";
import { overviewSection } from "./overview.js";
import { ProfileView } from "./profile.js";
import { Profile } from "./stacks.js";
import { pinnedTracks, rangeChip, steerRange, timelineSection } from "./timeline.js";

const RANGE_KEYS = [
    ["W, S", "Narrow and widen the range"],
    ["A, D", "Move it"],
    ["F", "The whole run"],
    ["←, →", "On the timeline: move the cursor, or with Shift select"],
];

/** @type {(profiles: Profile[]) => HTMLElement | null} */
function profileSection(profiles) {
    if (!profiles.length) return null;
    /** @type {(name: string) => Element | null} */
    const more = (name) => listingLink(name, "Instructions and source");
    return section("profile", "Profile", new ProfileView(profiles, { key: "flame", more }).element);
}

function showRun() {
    const profiles = partsNamed("profile").map((source) => new Profile(source));
    const timeline = timelineSection();
    const sections = [
        overviewSection(),
        comparisonSection(profiles),
        timeline,
        profileSection(profiles),
        heapSection(),
        ioSection(),
        callsSection(),
        codeSection(),
        omissionsSection(),
    ];
    for (const later of partsNamed("comparison").length ? sections.slice(2, -1) : []) {
        later?.querySelector("h2")?.append(h("span", "muted", " of the new run"));
    }
    const ranged = { keys: RANGE_KEYS, onKey: steerRange, tool: rangeChip(), pinned: pinnedTracks };
    showPage(sections, timeline ? ranged : { keys: [] });
}

if (partsNamed("history").length) showDashboard();
else showRun();
