-- What each metric meant when it was last used, so that a change can be pointed out.
CREATE TABLE metric_definitions (
    config TEXT NOT NULL,
    metric TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- NULL if it has never changed.
    changed_at BIGINT,
    PRIMARY KEY (config, metric)
);
