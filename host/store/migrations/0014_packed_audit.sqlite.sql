-- Only for SQLite. Calls that succeed are packed into half the room, and `audit` becomes a view
-- that shows every record with the columns that the table had. No stored record is touched.
ALTER TABLE audit RENAME TO audit_whole;

CREATE TABLE audit_chain_numbers (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE
);

-- What many records of one chain have in common.
CREATE TABLE audit_patterns (
    -- A digest of the rest, apart from `last_seq`.
    id INTEGER PRIMARY KEY,
    chain BIGINT NOT NULL,
    issuer TEXT NOT NULL,
    role TEXT NOT NULL,
    -- The characters 1, 2 and 3 stand for a record's `target`, `own` and `result_hash`.
    detail TEXT NOT NULL,
    -- The last record that has it. It is pruned with that one.
    last_seq BIGINT NOT NULL
);
CREATE INDEX audit_patterns_by_chain ON audit_patterns (chain);

CREATE TABLE audit_packed (
    chain BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    trace BLOB NOT NULL,
    subject TEXT NOT NULL,
    tool TEXT NOT NULL,
    duration_us BIGINT NOT NULL,
    fuel BIGINT NOT NULL,
    peak_memory BIGINT NOT NULL,
    pattern BIGINT NOT NULL,
    target TEXT NOT NULL,
    -- It may have the character 1 too.
    own TEXT NOT NULL,
    result_hash BLOB NOT NULL,
    hash BLOB NOT NULL,
    PRIMARY KEY (chain, seq)
);
CREATE INDEX audit_packed_by_trace ON audit_packed (CAST(lower(hex(trace)) AS TEXT));
CREATE INDEX audit_packed_by_time ON audit_packed (at);
CREATE INDEX audit_packed_by_subject ON audit_packed (subject, at);
CREATE INDEX audit_packed_by_tool ON audit_packed (tool, at);

-- The casts give both halves the same types, without which SQLite reads all of the view for each query.
CREATE VIEW audit AS
SELECT chain, seq, at, trace, kind, issuer, subject, role, tool, outcome, duration_us, fuel,
    peak_memory, detail, hash
FROM audit_whole
UNION ALL
SELECT chains.id, seq, at, CAST(lower(hex(trace)) AS TEXT), CAST('call' AS TEXT), issuer, subject,
    role, tool, CAST('ok' AS TEXT), duration_us, fuel, peak_memory,
    CAST(replace(replace(replace(detail, char(2), own), char(1), target), char(3),
        lower(hex(result_hash))) AS TEXT),
    CAST(lower(hex(hash)) AS TEXT)
FROM audit_packed AS packed
JOIN audit_chain_numbers AS chains ON chains.number = packed.chain
CROSS JOIN audit_patterns AS patterns ON patterns.id = packed.pattern;

-- With these, the view takes the same statements as PostgreSQL's table.
CREATE TRIGGER audit_insert INSTEAD OF INSERT ON audit BEGIN
    INSERT INTO audit_whole VALUES (NEW.chain, NEW.seq, NEW.at, NEW.trace, NEW.kind, NEW.issuer,
        NEW.subject, NEW.role, NEW.tool, NEW.outcome, NEW.duration_us, NEW.fuel, NEW.peak_memory,
        NEW.detail, NEW.hash);
END;

CREATE TRIGGER audit_delete INSTEAD OF DELETE ON audit BEGIN
    DELETE FROM audit_whole WHERE chain = OLD.chain AND seq = OLD.seq;
    DELETE FROM audit_packed
    WHERE chain = (SELECT number FROM audit_chain_numbers WHERE id = OLD.chain) AND seq = OLD.seq;
END;

CREATE TRIGGER audit_update INSTEAD OF UPDATE ON audit BEGIN
    DELETE FROM audit WHERE chain = OLD.chain AND seq = OLD.seq;
    INSERT INTO audit VALUES (NEW.chain, NEW.seq, NEW.at, NEW.trace, NEW.kind, NEW.issuer,
        NEW.subject, NEW.role, NEW.tool, NEW.outcome, NEW.duration_us, NEW.fuel, NEW.peak_memory,
        NEW.detail, NEW.hash);
END;
