// What the reader chose, kept after the # of the page's address so that a link shows the same.

const state = new URLSearchParams(location.hash.slice(1));

/** @type {(key: string) => string} */
export const recall = (key) => state.get(key) ?? "";

/** @type {(key: string) => string[]} */
export const recallAll = (key) => state.getAll(key);

/** @type {(key: string, ...values: string[]) => void} An empty value is forgotten. */
export function remember(key, ...values) {
    state.delete(key);
    for (const value of values) if (value) state.append(key, value);
    try {
        history.replaceState(null, "", `${location.href.split("#")[0]}#${state}`);
    } catch {
        // A page inside a notebook has no address of its own.
    }
}

addEventListener("hashchange", () => location.reload());
