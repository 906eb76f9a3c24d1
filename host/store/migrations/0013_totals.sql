-- What the chain's process served, in words. When it is empty, `config` says.
ALTER TABLE audit_chains ADD COLUMN project TEXT NOT NULL DEFAULT '';

-- The chain's last record that `audit_totals` has taken in.
ALTER TABLE audit_chains ADD COLUMN summed_seq BIGINT NOT NULL DEFAULT 0;
CREATE INDEX audit_chains_to_sum ON audit_chains (id) WHERE summed_seq < head_seq;

-- One tool's calls on one day, so that no page has to read the whole log.
CREATE TABLE audit_totals (
    tool TEXT NOT NULL,
    -- Days since 1970, in UTC.
    day BIGINT NOT NULL,
    config TEXT NOT NULL,
    -- A JSON object.
    totals TEXT NOT NULL,
    PRIMARY KEY (tool, day, config)
);

-- Few calls have a denial or a failed command, so most cost these no write.
CREATE INDEX audit_failed_commands ON audit (at) WHERE detail LIKE '%{"failed":true,"log":%';
CREATE INDEX audit_denials ON audit (at) WHERE outcome = 'denied' OR detail LIKE '%"denied":[{"slot":%';

-- The call that used the approval up.
ALTER TABLE approvals ADD COLUMN used_by TEXT NOT NULL DEFAULT '';
CREATE INDEX approvals_by_decision ON approvals (decided_at);

-- The console's forms that were just sent, so that a second click does nothing again.
CREATE TABLE forms (
    id TEXT PRIMARY KEY,
    -- Where its answer led. It is empty while the form is being carried out.
    location TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Which folder each config is in, by something that a new name doesn't change.
CREATE TABLE homes (
    folder TEXT PRIMARY KEY,
    realm TEXT NOT NULL
);
