-- Times in these tables are by the database's clock.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    -- Empty for a plan.
    workflow TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    scope TEXT NOT NULL,
    -- JSON: the workflow as it was at the start, its inputs, and a list of flags.
    definition TEXT NOT NULL,
    inputs TEXT NOT NULL,
    flags TEXT NOT NULL,
    -- running, paused, done, failed or cancelled. `note` says more.
    state TEXT NOT NULL,
    note TEXT NOT NULL DEFAULT '',
    result TEXT,
    -- The lease. A running run whose lease has lapsed is anyone's to take.
    holder TEXT NOT NULL DEFAULT '',
    alive_until BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    ended_at BIGINT,
    expires_at BIGINT
);
CREATE INDEX runs_by_state ON runs (state, realm);
CREATE INDEX runs_by_expiry ON runs (expires_at);

CREATE TABLE run_steps (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    step TEXT NOT NULL,
    -- The place in a `for_each`, or -1 for the step as a whole.
    item BIGINT NOT NULL,
    -- running, writing, waiting, unknown, again, done, skipped or failed.
    state TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- JSON: a list of flags, and an object with the call's arguments and result.
    flags TEXT NOT NULL,
    evidence TEXT NOT NULL,
    -- What a waiting step waits for.
    approval TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (run, step, item)
);

CREATE TABLE triggers (
    realm TEXT NOT NULL,
    workflow TEXT NOT NULL,
    -- When this changes, the trigger starts afresh.
    schedule TEXT NOT NULL,
    since BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    -- When a process last looked at it.
    seen_at BIGINT NOT NULL,
    missed BIGINT NOT NULL DEFAULT 0,
    missed_at BIGINT,
    -- Why its last poll or start failed.
    trouble TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (realm, workflow)
);

-- The messages and the like that a trigger has started a run for.
CREATE TABLE trigger_events (
    id TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);
