-- Nothing says what the runs so far have read, so each gets both marks.
INSERT INTO flow_marks (realm, holder, kind, name, part, since, expires_at)
SELECT realm, 'run ' || id, kinds.kind, 'an earlier run', '', created_at, 9223372036854775807
FROM runs, (SELECT 'private' AS kind UNION ALL SELECT 'untrusted') AS kinds;
