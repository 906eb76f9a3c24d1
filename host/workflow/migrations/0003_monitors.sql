-- The span of the call that started the run, as its W3C `traceparent`, a space and its `tracestate`.
ALTER TABLE run_plans ADD COLUMN parent_span TEXT NOT NULL DEFAULT '';

-- What a monitor last found with one set of inputs, scope and masks. `id` is a digest of those.
CREATE TABLE monitor_watches (
    realm TEXT NOT NULL,
    workflow TEXT NOT NULL,
    id TEXT NOT NULL,
    -- The run that found it.
    run TEXT NOT NULL,
    -- A JSON object.
    body TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (realm, workflow, id)
);

-- A time during which a watch wasn't normal. `id` is the run that first found so.
CREATE TABLE monitor_incidents (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    workflow TEXT NOT NULL,
    watch TEXT NOT NULL,
    -- firing, no_data or failed.
    kind TEXT NOT NULL,
    -- A JSON object.
    body TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX monitor_incidents_by_watch ON monitor_incidents (realm, workflow, watch, id);
CREATE INDEX monitor_incidents_by_kind ON monitor_incidents (realm, workflow, watch, kind, id);
