-- A JSON object: the scope that the caller's token gave.
ALTER TABLE approvals ADD COLUMN scope TEXT NOT NULL DEFAULT '{}';
ALTER TABLE mail_labels ADD COLUMN expires_at BIGINT;

CREATE INDEX audit_by_subject ON audit (subject, at);

-- Those that `haft token` printed. Only their digests are kept.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    audience TEXT NOT NULL,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Hidden tools that are open to one caller for a while. A realm is one config's share of a state.
CREATE TABLE unlocks (
    realm TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    tool TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (realm, issuer, subject, tool)
);

-- Calls with an idempotency key. `id` is a digest of the caller and the key.
CREATE TABLE keyed_calls (
    realm TEXT NOT NULL,
    id TEXT NOT NULL,
    -- A digest of the tool, the arguments and the caller's rights.
    request TEXT NOT NULL,
    trace TEXT NOT NULL,
    -- Until when it counts as running. Its process keeps moving this on.
    alive_until BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- JSON. NULL until the call has ended.
    result TEXT,
    PRIMARY KEY (realm, id)
);
CREATE INDEX keyed_calls_by_expiry ON keyed_calls (expires_at);

-- Queues of calls that take turns. The live ticket with the lowest place has the turn.
CREATE TABLE turns (
    ticket TEXT PRIMARY KEY,
    queue TEXT NOT NULL,
    place BIGINT NOT NULL,
    alive_until BIGINT NOT NULL
);

-- Counts the writes to what a grant names, so that every process knows its cached results to be old.
CREATE TABLE write_counts (
    subject TEXT PRIMARY KEY,
    writes BIGINT NOT NULL
);

-- Random keys that replicas must agree on.
CREATE TABLE shared_keys (
    name TEXT PRIMARY KEY,
    key BYTEA NOT NULL
);
