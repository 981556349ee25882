-- Who read each table: one row for each day, account, name and way of reading.
CREATE TABLE reads (
    dataset  TEXT COLLATE "C" NOT NULL,
    day      TEXT COLLATE "C" NOT NULL,
    account  TEXT COLLATE "C" NOT NULL,
    name     TEXT COLLATE "C" NOT NULL,
    how      TEXT COLLATE "C" NOT NULL,
    times    BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at  BIGINT NOT NULL,
    PRIMARY KEY (dataset, day, account, name, how)
);

INSERT INTO migrations (version) VALUES (10);
