-- The latest survey of each source.
CREATE TABLE surveys (
    source TEXT PRIMARY KEY,
    state  TEXT NOT NULL
);

-- What surveys found of each table. `masked` and `finding` repeat the parts of `record` that are read often.
CREATE TABLE surveyed (
    dataset TEXT PRIMARY KEY,
    source  TEXT NOT NULL,
    masked  TEXT NOT NULL,
    finding TEXT NOT NULL,
    record  TEXT NOT NULL
);
CREATE INDEX surveyed_by_source ON surveyed (source);

INSERT INTO migrations (version) VALUES (9);
