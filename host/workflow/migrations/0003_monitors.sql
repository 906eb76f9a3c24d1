-- The span of the call that started the run, as a W3C `traceparent`. Empty if it had none.
ALTER TABLE run_plans ADD COLUMN traceparent TEXT NOT NULL DEFAULT '';

-- Which folder each config with runs is in, by something that a new name doesn't change.
CREATE TABLE run_homes (
    realm TEXT PRIMARY KEY,
    folder TEXT NOT NULL
);
CREATE INDEX run_homes_by_folder ON run_homes (folder);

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
