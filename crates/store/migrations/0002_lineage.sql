-- One row for each run of a job, and for each other claim on a subject. Of a subject's rows, the one with the greatest
-- `at` is in force, but an idle one only if all are. `at` and `claim` are NULL while a run says nothing of the graph.
-- `claim` is sealed.
-- `events` is what the run's events have said so far, for as long as more of them are awaited.
CREATE TABLE lineage (
    subject     TEXT NOT NULL,
    run         TEXT NOT NULL,
    at          BIGINT,
    is_idle     BOOLEAN NOT NULL,
    seen_at     BIGINT NOT NULL,
    fingerprint TEXT,
    claim       TEXT,
    events      TEXT,
    PRIMARY KEY (subject, run)
);
CREATE INDEX lineage_by_time ON lineage (subject, is_idle DESC, at, run);
