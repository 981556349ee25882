-- Copies of an entry's own fields, to filter by.
ALTER TABLE log ADD COLUMN kind TEXT;
ALTER TABLE log ADD COLUMN actor TEXT;
ALTER TABLE log ADD COLUMN at BIGINT;
UPDATE log SET
    kind = json_extract(entry, '$.kind'),
    actor = json_extract(entry, '$.actor'),
    at = CAST(ROUND(unixepoch(json_extract(entry, '$.at'), 'subsec') * 1000) AS BIGINT) * 1000
WHERE json_valid(entry);
CREATE INDEX log_by_kind ON log (kind, position);
CREATE INDEX log_by_actor ON log (actor, position);
CREATE INDEX log_by_time ON log (at, position);

-- Both are NULL for a token that is older than these columns.
ALTER TABLE credentials ADD COLUMN label TEXT;
ALTER TABLE credentials ADD COLUMN created_at BIGINT;

CREATE INDEX certifications_by_dataset ON certifications (dataset);
CREATE INDEX incidents_by_dataset ON incidents (dataset, position);
CREATE INDEX incidents_by_state ON incidents (is_open, position);
CREATE INDEX unread_notices ON notices (recipient) WHERE NOT is_read;

-- How many tables were queried or gated on each day, which is written as 2026-12-31.
CREATE TABLE uses (
    day       TEXT PRIMARY KEY,
    uses      BIGINT NOT NULL,
    certified BIGINT NOT NULL
);

-- What a person said of a table's badge. Another on the same day replaces it.
CREATE TABLE opinions (
    day           TEXT NOT NULL,
    account       TEXT NOT NULL,
    dataset       TEXT NOT NULL,
    is_useful     BOOLEAN NOT NULL,
    minutes_saved BIGINT NOT NULL,
    confidence    BIGINT NOT NULL,
    PRIMARY KEY (day, account, dataset)
);
