-- The ledger, format 3. Earlier formats lack some of the tables, and running this file adds them.
-- Columns that hold a list or a mapping are JSON.

-- A prepared table, with all that a report needs to know about its data. The frames are Parquet.
CREATE TABLE IF NOT EXISTS tables (
    digest TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    recipe TEXT NOT NULL,
    frame BLOB NOT NULL,
    series BLOB NOT NULL
);

-- Never changed once written: a longer run of the same key is another row.
CREATE TABLE IF NOT EXISTS fits (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    params TEXT NOT NULL,
    engine TEXT NOT NULL,
    host TEXT NOT NULL,
    error TEXT,
    curve BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS fits_by_key ON fits (key);

-- For a fit with several folds, or with an objective that adds the columns `scores` to its curves: the pooled
-- curve with those columns, and the curve of each fold, one after the other.
CREATE TABLE IF NOT EXISTS curves (
    fit INTEGER PRIMARY KEY REFERENCES fits,
    scores TEXT NOT NULL,
    pooled BLOB NOT NULL,
    folds BLOB
);

CREATE TABLE IF NOT EXISTS studies (
    id TEXT PRIMARY KEY,
    name TEXT UNIQUE,
    design TEXT NOT NULL,
    provenance TEXT NOT NULL,
    created REAL NOT NULL,
    touched REAL NOT NULL,
    finished REAL,
    status TEXT NOT NULL,
    budget TEXT NOT NULL,
    repeatable INTEGER NOT NULL,
    search_seconds REAL NOT NULL,
    refit_seconds REAL NOT NULL
);

-- A study's use of a fit, up to `trees`. A fit whose worker kept dying has an error and no row in `fits`.
CREATE TABLE IF NOT EXISTS steps (
    position INTEGER PRIMARY KEY,
    study TEXT NOT NULL REFERENCES studies,
    key TEXT NOT NULL,
    number INTEGER NOT NULL,
    fit INTEGER REFERENCES fits,
    points TEXT NOT NULL,
    counts TEXT NOT NULL,
    trees INTEGER NOT NULL,
    error TEXT,
    reused INTEGER NOT NULL,
    search_seconds REAL NOT NULL,
    recorded REAL NOT NULL,
    UNIQUE (study, key)
);
CREATE INDEX IF NOT EXISTS steps_in_order ON steps (study, position);

CREATE TABLE IF NOT EXISTS lost_attempts (
    study TEXT NOT NULL REFERENCES studies,
    key TEXT NOT NULL,
    reason TEXT NOT NULL
);

-- An estimator trained on its own. `forecasts` are little-endian doubles, one per row of the table.
CREATE TABLE IF NOT EXISTS refits (
    key TEXT PRIMARY KEY,
    engine TEXT NOT NULL,
    host TEXT NOT NULL,
    seconds REAL NOT NULL,
    cpu_seconds REAL NOT NULL,
    forecasts BLOB NOT NULL,
    model BLOB NOT NULL
);

-- What a study finally reports: the only place where the test range is scored.
CREATE TABLE IF NOT EXISTS reported (
    study TEXT NOT NULL REFERENCES studies,
    role TEXT NOT NULL,
    params TEXT NOT NULL,
    scores TEXT NOT NULL,
    refit TEXT REFERENCES refits,
    PRIMARY KEY (study, role)
);

-- What else is known of a study, as JSON: `report` (its folder in the store, and when it was written),
-- `reference_time` (what the winner would take in the library that our engine stands in for),
-- `served` (up to format 2, the winner that forecasts came from), `formulations` (what the set auto tried, and chose),
-- `restarted` (when its steps were withdrawn, because fits had been revised),
-- `inexact` (its best trial disagreed with its refit), `workers` (how many were busy),
-- `evaluation` (the diagnostics that its report adds),
-- `intervals REFIT` (a winner's prediction intervals and their scores) and
-- `server HASH` (an MLflow server that the study was run with; the hash is of its address without credentials).
CREATE TABLE IF NOT EXISTS facts (
    study TEXT NOT NULL REFERENCES studies,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (study, name)
);

-- One `tuner study`. Up to format 2, each of its studies had the fact `compared` instead.
CREATE TABLE IF NOT EXISTS comparisons (
    id TEXT PRIMARY KEY,
    name TEXT,
    studies TEXT NOT NULL,
    blend TEXT,
    touched REAL NOT NULL
);

-- The blend that a whole experiment ended with. `served` is set only up to format 2.
CREATE TABLE IF NOT EXISTS blends (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    touched REAL NOT NULL,
    served INTEGER NOT NULL DEFAULT 0
);

-- Of each refit's `model`.
CREATE TABLE IF NOT EXISTS checksums (
    refit TEXT PRIMARY KEY REFERENCES refits,
    sha256 TEXT NOT NULL
);

-- The models that a name has stood for. `estimators` gives each member's checksum, by which `refits` has it.
-- `sha256` is that of `card` and `estimators`.
CREATE TABLE IF NOT EXISTS versions (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    parent INTEGER,
    created REAL NOT NULL,
    data_until TEXT NOT NULL,
    rating TEXT,
    card TEXT NOT NULL,
    estimators TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (name, number),
    UNIQUE (name, key)
);

-- The training rows that a retrained version added to its parent's, as Parquet.
CREATE TABLE IF NOT EXISTS version_rows (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    part TEXT NOT NULL,
    frame BLOB NOT NULL,
    PRIMARY KEY (name, number, part)
);

-- The version that a name serves. Until it `is_settled`, a better winner on the same data replaces it.
CREATE TABLE IF NOT EXISTS served (
    name TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    since REAL NOT NULL,
    is_settled INTEGER NOT NULL
);

-- What one model of a backtest forecast until the next was trained, as Parquet.
CREATE TABLE IF NOT EXISTS backtest_periods (
    key TEXT PRIMARY KEY,
    forecasts BLOB NOT NULL
);

-- A finished backtest: its periods and its scores.
CREATE TABLE IF NOT EXISTS backtests (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    touched REAL NOT NULL
);
