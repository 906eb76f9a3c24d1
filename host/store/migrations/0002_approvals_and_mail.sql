-- What waits for a person, and what they decided.
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    -- `draft` is a mail. `item` is that thing's own id.
    kind TEXT NOT NULL,
    item TEXT NOT NULL,
    -- Who asked, and through what. An approval holds only while all of these do.
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    role TEXT NOT NULL,
    tool TEXT NOT NULL,
    plugin_digest TEXT NOT NULL,
    grant_digest TEXT NOT NULL,
    payload_digest TEXT NOT NULL,
    -- A JSON object that says where the asking process had its config from.
    setup TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- A JSON object for the reviewer, made by the host.
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- pending, approved, rejected or void.
    state TEXT NOT NULL,
    decided_by TEXT NOT NULL DEFAULT '',
    decided_at BIGINT,
    reason TEXT NOT NULL DEFAULT ''
);
CREATE INDEX approvals_by_item ON approvals (item);
CREATE INDEX approvals_by_state ON approvals (state, created_at);

-- In the mail tables, `account` is the mailbox's address in lower case.
CREATE TABLE mail_claims (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    plugin TEXT NOT NULL,
    account TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- A JSON object: the thread as it was.
    facts TEXT NOT NULL
);
CREATE INDEX mail_claims_by_account ON mail_claims (account, expires_at);

CREATE TABLE mail_drafts (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    plugin TEXT NOT NULL,
    account TEXT NOT NULL,
    message_id TEXT NOT NULL,
    summary TEXT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- open, sending, sent, unknown, rejected or closed. `note` says more.
    state TEXT NOT NULL,
    note TEXT NOT NULL DEFAULT '',
    -- When sending began, and when the sender last gave a sign of life or the state was settled.
    started_at BIGINT,
    alive_at BIGINT
);
CREATE INDEX mail_drafts_by_account ON mail_drafts (account, started_at);

-- Apart from the state, which changes while these never do.
CREATE TABLE mail_frozen (
    draft TEXT PRIMARY KEY REFERENCES mail_drafts (id) ON DELETE CASCADE,
    -- A JSON object: the envelope, the evidence and the claim.
    facts TEXT NOT NULL,
    message BYTEA NOT NULL
);

-- Drafts that share a topic answer one thread, or are the same mail.
CREATE TABLE mail_topics (
    topic TEXT NOT NULL,
    draft TEXT NOT NULL REFERENCES mail_drafts (id) ON DELETE CASCADE,
    PRIMARY KEY (topic, draft)
);
CREATE INDEX mail_topics_by_draft ON mail_topics (draft);

-- Labels that the server can't keep. `message` is a digest that survives a move to another folder.
CREATE TABLE mail_labels (
    account TEXT NOT NULL,
    message TEXT NOT NULL,
    -- The label in lower case.
    folded TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (account, message, folded)
);
CREATE INDEX mail_labels_by_label ON mail_labels (account, folded);

-- The refresh token that an issuer gave in place of the configured one, whose digest is `replaces`.
CREATE TABLE mail_tokens (
    replaces TEXT PRIMARY KEY,
    token TEXT NOT NULL
);
