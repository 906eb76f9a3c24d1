-- JSON: the scope, masks and mailboxes that its caller had at the start. Empty if that isn't known.
ALTER TABLE runs ADD COLUMN sight TEXT NOT NULL DEFAULT '';

CREATE INDEX runs_by_realm ON runs (realm, id);
CREATE INDEX runs_by_workflow ON runs (realm, workflow, id);
CREATE INDEX audit_by_tool ON audit (tool, at);
-- Most calls succeed, and so cost these nothing.
CREATE INDEX audit_errors ON audit (at) WHERE outcome NOT IN ('ok', 'started');
CREATE INDEX audit_by_outcome ON audit (outcome, at) WHERE outcome <> 'ok';
