-- Calls that go on after their request has been answered.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    -- Who may see it. The next four columns are the caller that its calls are made as.
    owner TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    scope TEXT NOT NULL,
    -- working; approval or input, while it waits for a person; ended; or lost, in a restored state.
    state TEXT NOT NULL,
    -- The id of the approval that it waits for, or empty.
    approval TEXT NOT NULL,
    -- 1 once its caller has asked to cancel it.
    cancelled BIGINT NOT NULL,
    -- It grows whenever the task changes hands, so that an earlier holder can't write to it.
    version BIGINT NOT NULL,
    -- 0 unless a process has taken it on.
    alive_until BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- JSON: the call, how far it is, and its result.
    body TEXT NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (realm, state);
CREATE INDEX tasks_by_owner ON tasks (realm, owner, expires_at, state, bytes);
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
