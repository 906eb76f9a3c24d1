-- The tables that other crates own, one row for each owner. It has all that a build without that
-- owner needs to copy them.
CREATE TABLE table_sets (
    name TEXT PRIMARY KEY,
    -- JSON lists: the owner's migrations that have run, and the tables that a backup copies.
    migrations TEXT NOT NULL,
    copied TEXT NOT NULL,
    -- When the state was copied or restored. NULL once the owner has disarmed its tables.
    restored_at BIGINT
);

-- Earlier migrations made these tables. From here on, their owners migrate them.
INSERT INTO table_sets (name, migrations, copied) VALUES
    ('data', '[]', '["metric_definitions"]'),
    ('keyvalue', '[]', '["value_spaces","value_entries"]'),
    ('mailbox', '[]', '["mail_claims","mail_drafts","mail_frozen","mail_topics","mail_labels","mail_tokens"]'),
    ('undo', '[]', '["undo_steps"]'),
    ('workflows', '[]', '["runs","run_plans","run_steps"]');

-- One row, by which a jump of the clock is noticed.
CREATE TABLE clock (
    -- The clock's last reading.
    seen_at BIGINT NOT NULL,
    -- A JSON list of the forward jumps that aren't yet believed, and the sum of their lengths.
    jumps TEXT NOT NULL,
    doubted BIGINT NOT NULL
);
INSERT INTO clock (seen_at, jumps, doubted)
SELECT MAX(at), '[]', 0
FROM (SELECT MAX(at) AS at FROM audit UNION ALL SELECT MAX(applied_at) FROM migrations) AS times;

-- The sum of the sizes of large results so far. It orders them, and shows which no longer fit.
ALTER TABLE keyed_calls ADD COLUMN up_to BIGINT;
CREATE INDEX keyed_calls_by_size ON keyed_calls (up_to) WHERE up_to IS NOT NULL;
