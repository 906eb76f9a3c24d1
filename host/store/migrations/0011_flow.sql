-- What the flow guard knows of each caller and run. `holder` is 'ISSUER SUBJECT', or 'run ID'.
CREATE TABLE flow_marks (
    realm TEXT NOT NULL,
    holder TEXT NOT NULL,
    -- private or untrusted, for a source that was read; allowed, for a destination that a person
    -- has allowed; link, for a URL that a result gave; or mention, for a server whose link was sent out.
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The part of a source that was read. Empty means any of it. For the other kinds, a digest.
    part TEXT NOT NULL,
    since BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (realm, holder, kind, name, part)
);
CREATE INDEX flow_marks_by_expiry ON flow_marks (expires_at);

-- A JSON list of the marks of the text. With NULL, it has both kinds.
ALTER TABLE kept ADD COLUMN marks TEXT;
