-- Written to run unchanged on SQLite and PostgreSQL. Times are milliseconds since 1970.

-- One for each process that has written to the audit log.
CREATE TABLE audit_chains (
    id TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    -- The config that the process ran with, and its retention. Configs may share a store.
    config TEXT NOT NULL,
    retention BIGINT NOT NULL,
    -- The last record, so that removing records from the end shows.
    head_seq BIGINT NOT NULL,
    head_hash TEXT NOT NULL,
    -- The checkpoint: the last record that pruning removed.
    pruned_seq BIGINT NOT NULL DEFAULT 0,
    pruned_hash TEXT NOT NULL DEFAULT '',
    pruned_at BIGINT
);

CREATE TABLE audit (
    chain TEXT NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    trace TEXT NOT NULL,
    kind TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    duration_us BIGINT NOT NULL,
    fuel BIGINT NOT NULL,
    peak_memory BIGINT NOT NULL,
    -- A JSON object. New facts go here, so that the hash's input never changes shape.
    detail TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (chain, seq)
);
CREATE INDEX audit_by_trace ON audit (trace);
CREATE INDEX audit_by_time ON audit (at);

-- Text too long for one result, kept in parts so that a page reads only its own.
CREATE TABLE kept (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    chars BIGINT NOT NULL,
    bytes BIGINT NOT NULL
);

CREATE TABLE kept_parts (
    id TEXT NOT NULL REFERENCES kept (id) ON DELETE CASCADE,
    part BIGINT NOT NULL,
    -- UTF-8. PostgreSQL's TEXT can't hold a NUL.
    body BYTEA NOT NULL,
    PRIMARY KEY (id, part)
);
