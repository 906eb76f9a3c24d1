-- A space is one plugin's namespace, for one caller or for all.
CREATE TABLE value_spaces (
    space TEXT PRIMARY KEY,
    -- The sum of its entries' sizes.
    size BIGINT NOT NULL,
    -- That of its latest write.
    version BIGINT NOT NULL
);

CREATE TABLE value_entries (
    space TEXT NOT NULL,
    -- UTF-8, as bytes so that no collation orders it.
    key BYTEA NOT NULL,
    value BYTEA NOT NULL,
    size BIGINT NOT NULL,
    version BIGINT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (space, key)
);

CREATE INDEX value_entries_by_expiry ON value_entries (expires_at) WHERE expires_at IS NOT NULL;
