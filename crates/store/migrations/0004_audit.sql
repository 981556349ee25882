ALTER TABLE accounts ADD COLUMN disabled_at BIGINT;

-- What is kept of the routine runs of a day, once their rows are gone. `day` counts from 1970. `runs` is sealed.
CREATE TABLE run_days (
    dataset TEXT NOT NULL,
    day     BIGINT NOT NULL,
    runs    TEXT NOT NULL,
    PRIMARY KEY (dataset, day)
);

-- A table's marks lie together in this. Its rows are each on another page, among those of all tables for that day.
DROP INDEX runs_by_dataset;
CREATE INDEX runs_by_dataset ON runs (dataset, started_at, position, rules, mark);
