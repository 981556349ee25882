-- Who read each table: one row for each day, account, name and way of reading.
CREATE TABLE reads (
    dataset  TEXT NOT NULL,
    day      TEXT NOT NULL,
    account  TEXT NOT NULL,
    name     TEXT NOT NULL,
    how      TEXT NOT NULL,
    times    BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at  BIGINT NOT NULL,
    PRIMARY KEY (dataset, day, account, name, how)
);

INSERT INTO migrations (version) VALUES (10);
