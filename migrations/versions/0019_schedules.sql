-- One row for each `cron` of the live commit. Every slot before `next_at` has been dealt with.
CREATE TABLE schedules (
    name text PRIMARY KEY,
    timing text NOT NULL, -- Its cron and time zone.
    next_at timestamptz NOT NULL,
    last_at timestamptz,
    last_outcome text
);

-- The deliveries of webhooks that started work.
CREATE TABLE deliveries (
    schedule text,
    digest bytea, -- Keyed, of its id or its body.
    known_until timestamptz, -- Until then, another with this digest is a duplicate.
    received_at timestamptz NOT NULL DEFAULT now(),
    task_id uuid,
    pipeline_run uuid,
    PRIMARY KEY (schedule, digest, known_until)
);
CREATE INDEX ON deliveries (schedule, received_at);
CREATE INDEX ON deliveries (known_until);

CREATE TABLE pipeline_runs (
    id uuid PRIMARY KEY,
    pipeline text NOT NULL,
    commit text NOT NULL,
    person_id uuid NOT NULL,
    initiator jsonb NOT NULL,
    origin jsonb NOT NULL,
    state text NOT NULL DEFAULT 'running'
        CHECK (state IN ('running', 'completed', 'failed', 'cancelled')),
    cause text,
    step text,
    started_at timestamptz NOT NULL,
    deadline timestamptz NOT NULL,
    ended_at timestamptz,
    CHECK ((ended_at IS NULL) = (state = 'running'))
);
CREATE INDEX ON pipeline_runs (person_id, id);
CREATE INDEX ON pipeline_runs (deadline) WHERE ended_at IS NULL;

-- Its key is why no step is posted twice.
CREATE TABLE pipeline_tasks (
    run_id uuid REFERENCES pipeline_runs ON DELETE CASCADE,
    step text,
    item integer,
    is_escalation boolean,
    task_id uuid NOT NULL UNIQUE REFERENCES tasks ON DELETE CASCADE,
    PRIMARY KEY (run_id, step, item, is_escalation)
);
