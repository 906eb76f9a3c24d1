-- One operation of a call that changed files, with what is needed to revert it.
CREATE TABLE undo_steps (
    config TEXT NOT NULL,
    -- The sum of `bytes` over this config's steps so far. It orders them, and shows which no longer fit.
    up_to BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    trace TEXT NOT NULL,
    owner TEXT NOT NULL,
    tool TEXT NOT NULL,
    -- One of the paths that it changed.
    path TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- JSON.
    changes TEXT NOT NULL,
    -- The files' earlier contents, one after another.
    contents BYTEA NOT NULL,
    PRIMARY KEY (config, up_to)
);

CREATE INDEX undo_steps_by_trace ON undo_steps (trace);
CREATE INDEX undo_steps_by_owner ON undo_steps (owner, created_at);
CREATE INDEX undo_steps_by_expiry ON undo_steps (expires_at);
