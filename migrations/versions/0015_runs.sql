-- A run is one claim of a task by a worker. Its output is in the details of its `run.reported`.
CREATE TABLE runs (
    id uuid PRIMARY KEY,
    task_id uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    claim integer NOT NULL,
    agent_id text NOT NULL,
    worker text NOT NULL, -- As job:NAME or operator:ID.
    ticket bytea NOT NULL UNIQUE, -- Its SHA-256.
    retries integer NOT NULL, -- This and the next are the runner's, as of the start.
    silent_after interval NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    heard_at timestamptz NOT NULL DEFAULT now(), -- When the agent last wrote, by its worker's word.
    alerted_at timestamptz, -- When the watchdog last named it as silent.
    ended_at timestamptz,
    outcome text,
    category text,
    halt text, -- What its worker is told, once it has ended.
    will_retry boolean NOT NULL DEFAULT false,
    is_in_alert boolean NOT NULL DEFAULT false, -- The watchdog has named it among repeated failures.
    report_id uuid,
    UNIQUE (task_id, claim),
    CHECK ((ended_at IS NULL) = (outcome IS NULL))
);
CREATE INDEX ON runs (id) WHERE ended_at IS NULL;
CREATE INDEX ON runs (agent_id, ended_at) WHERE outcome IN ('completed', 'failed', 'lost');
