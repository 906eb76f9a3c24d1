-- What a run began with, as JSON. It is apart because each step writes the run's row, and SQLite rewrites a row whole.
CREATE TABLE run_plans (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    definition TEXT NOT NULL,
    inputs TEXT NOT NULL
);
INSERT INTO run_plans SELECT id, definition, inputs FROM runs;
ALTER TABLE runs DROP COLUMN definition;
ALTER TABLE runs DROP COLUMN inputs;
