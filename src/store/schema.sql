-- Format version 1. The views are the stable face of the database; the tables may change, by a
-- later migration. A column of type EPOCH_INTEGER is nanoseconds since 1970, which JSON output
-- writes as a string. Every table that belongs to a run is removed with it, by its foreign key.

CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    label TEXT, commit_id TEXT, commit_time_ns EPOCH_INTEGER, dirty INTEGER, branch TEXT,
    host TEXT, command TEXT, source TEXT, started_ns EPOCH_INTEGER, duration_ns INTEGER,
    parent_run_id INTEGER, benchmark TEXT,
    granularity_ns INTEGER NOT NULL, aligned_first INTEGER NOT NULL,
    profile_width_ns INTEGER NOT NULL, profile_width_source INTEGER NOT NULL,
    preset TEXT, preset_yaml TEXT
);

CREATE TABLE process (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, parent_pid INTEGER, executable TEXT, command TEXT, rank INTEGER,
    exit_status INTEGER, start_ns INTEGER, end_ns INTEGER,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE thread (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, tid INTEGER, name TEXT,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE epoch (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    process_id INTEGER NOT NULL, number INTEGER NOT NULL, start_ns INTEGER, end_ns INTEGER,
    PRIMARY KEY (run_id, process_id, number)
) WITHOUT ROWID;

-- process_id is -1 for all processes together.
CREATE TABLE layer_coverage (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    process_id INTEGER NOT NULL, layer TEXT NOT NULL,
    busy_ns INTEGER, exposed_ns INTEGER, own_ns INTEGER,
    PRIMARY KEY (run_id, process_id, layer)
) WITHOUT ROWID;

CREATE TABLE frame (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    function TEXT, file TEXT, line INTEGER, module TEXT, address INTEGER, flags INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- frame_ids is a JSON array, root first.
CREATE TABLE stack (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    text TEXT NOT NULL, frame_ids TEXT NOT NULL,
    UNIQUE (run_id, id)
);

CREATE TABLE site (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, tid INTEGER, service TEXT, category TEXT, name TEXT,
    kind TEXT NOT NULL, file TEXT, error TEXT, stack_id INTEGER, origin TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE cell (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    site_id INTEGER NOT NULL, epoch INTEGER, start_ns INTEGER, estimated INTEGER NOT NULL,
    count INTEGER NOT NULL, errors INTEGER NOT NULL, time_ns INTEGER, min_ns INTEGER,
    max_ns INTEGER, bytes INTEGER, min_bytes INTEGER, max_bytes INTEGER, min_offset INTEGER,
    max_offset INTEGER,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- axis and number are those of model/histogram.h.
CREATE TABLE bin (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    site_id INTEGER NOT NULL, axis INTEGER NOT NULL, number INTEGER NOT NULL,
    count INTEGER NOT NULL, time_ns INTEGER NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (run_id, site_id, axis, number)
) WITHOUT ROWID;

-- fraction is in billionths, on top of value. preferred marks the metric to show by default.
CREATE TABLE sample (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    metric TEXT, unit TEXT, host TEXT, pid INTEGER, tid INTEGER, thread TEXT, start_ns INTEGER,
    stack_id INTEGER, count INTEGER NOT NULL, value INTEGER NOT NULL,
    fraction INTEGER NOT NULL, preferred INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- code_object is a GPU code object's id, or the text of a module's path. A row with neither that
-- nor text stands for all of a process's unknown code.
CREATE TABLE instruction (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, code_object INTEGER, code_offset INTEGER, symbol TEXT, kernel TEXT,
    text TEXT, source TEXT, address INTEGER, target INTEGER, size INTEGER, on_gpu INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- Samples of one instruction that are alike. The slots are the most that lanes and waves could be.
CREATE TABLE hit (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    instruction_id INTEGER NOT NULL, id INTEGER NOT NULL,
    tid INTEGER, thread TEXT, metric TEXT, kernel TEXT, stall TEXT, type TEXT, issued INTEGER,
    count INTEGER NOT NULL, lanes INTEGER NOT NULL, lane_slots INTEGER NOT NULL,
    waves INTEGER NOT NULL, wave_slots INTEGER NOT NULL,
    PRIMARY KEY (run_id, instruction_id, id)
) WITHOUT ROWID;

CREATE TABLE sampling (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, pid INTEGER, method TEXT, interval INTEGER, folder TEXT,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE counter (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    host TEXT, name TEXT, at_ns INTEGER NOT NULL, value REAL NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE loss (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    reason TEXT NOT NULL, severity INTEGER NOT NULL, count INTEGER NOT NULL, place TEXT,
    PRIMARY KEY (run_id, reason)
) WITHOUT ROWID;

CREATE VIEW runs AS
SELECT id AS run_id, label, commit_id, commit_time_ns, dirty, branch, host, command, source,
    started_ns, duration_ns, parent_run_id, benchmark, granularity_ns, preset
FROM run;

CREATE VIEW processes AS
SELECT run_id, host, pid, parent_pid, executable, command, rank, exit_status, start_ns,
    end_ns - start_ns AS duration_ns
FROM process;

CREATE VIEW operations AS
SELECT cell.run_id, site.host, pid, tid, service, category, name, kind, file, error, stack_id,
    epoch, origin, start_ns,
    CASE WHEN start_ns IS NOT NULL THEN granularity_ns END AS width_ns,
    count, errors, time_ns, min_ns, max_ns, bytes, min_bytes, max_bytes, min_offset, max_offset,
    estimated
FROM cell
JOIN site ON site.run_id = cell.run_id AND site.id = cell.site_id
JOIN run ON run.id = cell.run_id;

CREATE VIEW coverage AS
SELECT layer_coverage.run_id, host, pid, layer, busy_ns, exposed_ns, own_ns
FROM layer_coverage
JOIN process ON process.run_id = layer_coverage.run_id AND process.id = process_id;

CREATE VIEW samples AS
SELECT sample.run_id, metric, unit, sample.host, pid, tid, thread, start_ns,
    CASE WHEN start_ns IS NOT NULL THEN granularity_ns END AS width_ns,
    stack_id, stack.text AS stack, count,
    CASE WHEN fraction THEN value + fraction / 1e9 ELSE value END AS value
FROM sample
LEFT JOIN stack ON stack.run_id = sample.run_id AND stack.id = stack_id
JOIN run ON run.id = sample.run_id;

CREATE VIEW frames AS
SELECT stack.run_id, stack.id AS stack_id, item.key AS depth, function, file, line, module,
    flags & 1 AS inlined
FROM stack
CROSS JOIN json_each(stack.frame_ids) AS item
CROSS JOIN frame ON frame.run_id = stack.run_id AND frame.id = item.value;

CREATE VIEW instructions AS
SELECT instruction.run_id, host, pid, code_object, code_offset, symbol, instruction.kernel, text,
    source, coalesce(sum(count), 0) AS count, sum(count * issued) AS issued,
    sum(count * (1 - issued)) AS stalled,
    min(100.0, 100.0 * sum(lanes) / sum(lane_slots)) AS active_lanes_pct,
    100.0 * sum(waves) / sum(wave_slots) AS occupancy_pct,
    address, target AS target_offset, max(metric) AS metric, instruction.id AS instruction_id
FROM instruction
LEFT JOIN hit ON hit.run_id = instruction.run_id AND hit.instruction_id = instruction.id
WHERE code_object IS NOT NULL OR text IS NOT NULL
GROUP BY instruction.run_id, instruction.id;

CREATE VIEW instruction_counts AS
SELECT instruction.run_id, host, pid, code_object, code_offset, dimension,
    CASE dimension WHEN 'stall' THEN stall WHEN 'type' THEN type ELSE hit.kernel END AS name,
    sum(count) AS count, instruction_id
FROM instruction
JOIN hit ON hit.run_id = instruction.run_id AND hit.instruction_id = instruction.id
CROSS JOIN (SELECT 'kernel' AS dimension UNION ALL SELECT 'stall' UNION ALL SELECT 'type')
WHERE on_gpu AND (code_object IS NOT NULL OR text IS NOT NULL)
    AND (name IS NOT NULL OR dimension = 'kernel')
GROUP BY instruction.run_id, instruction_id, dimension, name;

CREATE VIEW counters AS
SELECT run_id, host, name, at_ns, value FROM counter;

CREATE VIEW losses AS
SELECT run_id, reason, count, place FROM loss;
