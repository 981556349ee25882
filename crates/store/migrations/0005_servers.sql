-- The servers that share this database. One whose lease has run out, by the database's clock, is taken to be dead.
CREATE TABLE servers (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- The server that is to finish a run, and how many others have had it.
ALTER TABLE runs ADD COLUMN server TEXT;
ALTER TABLE runs ADD COLUMN takeovers BIGINT NOT NULL DEFAULT 0;

-- What each recent write has outdated of what the other servers hold in memory. `state` is sealed.
CREATE TABLE journal (
    position BIGINT PRIMARY KEY,
    state    TEXT NOT NULL
);

-- When each table was last said to have been written. It is checked soon after that.
CREATE TABLE writes (
    dataset    TEXT PRIMARY KEY,
    written_at BIGINT NOT NULL
);
