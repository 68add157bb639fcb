-- Format version 2: benchmark results. A profile is a run whose parent_run_id names the run that
-- holds the timings.

CREATE TABLE measure (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    benchmark TEXT, metric TEXT, unit TEXT, suite TEXT, command TEXT, tags TEXT,
    lower_is_better INTEGER NOT NULL, exact INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- NUMERIC keeps whole values as integers.
CREATE TABLE measurement (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    measure_id INTEGER NOT NULL, iteration INTEGER NOT NULL, value NUMERIC NOT NULL, stddev REAL,
    PRIMARY KEY (run_id, measure_id, iteration)
) WITHOUT ROWID;

CREATE TABLE judgement (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    benchmark TEXT, metric TEXT, unit TEXT, verdict TEXT, base_commit TEXT, explanation TEXT,
    base NUMERIC, new NUMERIC, change_pct REAL, p_value REAL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE cause (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, id INTEGER NOT NULL,
    benchmark TEXT, metric TEXT, rank INTEGER NOT NULL, domain TEXT, name TEXT, source TEXT,
    detail TEXT, unit TEXT, base NUMERIC, new NUMERIC, explained_pct REAL, function TEXT,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE VIEW measurements AS
SELECT measure.run_id, benchmark, suite, tags, command, metric, unit, lower_is_better, iteration,
    value, stddev
FROM measure
JOIN measurement ON measurement.run_id = measure.run_id AND measure_id = measure.id;

CREATE VIEW verdicts AS
SELECT run_id, benchmark, metric, unit, base, new, change_pct, p_value, verdict, base_commit,
    explanation
FROM judgement;

CREATE VIEW causes AS
SELECT run_id, benchmark, metric, rank, domain, name, source, base, new, unit, explained_pct,
    detail, function
FROM cause;

CREATE INDEX profiles_of_run ON run (parent_run_id, benchmark);
