ALTER TABLE accounts ADD COLUMN disabled_at BIGINT;

-- What is kept of the routine runs of a day, once their rows are gone. `day` counts from 1970. `runs` is sealed.
CREATE TABLE run_days (
    dataset TEXT NOT NULL,
    day     BIGINT NOT NULL,
    runs    TEXT NOT NULL,
    PRIMARY KEY (dataset, day)
);
