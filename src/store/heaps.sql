-- Format version 3: what a run knows of its heaps beside their samples. `detail`, `axis` and
-- `number` are as in model/heap/tables.h.

CREATE TABLE heap (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, detail INTEGER NOT NULL, start_ns INTEGER,
    peak_bytes INTEGER NOT NULL, peak_at_ns INTEGER, temporary_threshold INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE heap_bin (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, tid INTEGER, axis INTEGER NOT NULL, number INTEGER NOT NULL,
    count INTEGER NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE heap_lifetime (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, tid INTEGER, stack_id INTEGER, count INTEGER NOT NULL,
    total_us INTEGER NOT NULL, min_us INTEGER NOT NULL, max_us INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;
