-- The log is the only record of a call. This lists the unsettled ones: each step of a call's life
-- is a conditional change of its row here, which is what makes the step happen once.
CREATE TABLE open_calls (
    id uuid PRIMARY KEY,
    stage text NOT NULL, -- pending, approved, running or unknown
    due_at timestamptz, -- When the sweeper ends it.
    watched boolean NOT NULL DEFAULT false, -- Someone waits to be signalled.
    resource bytea, -- While it runs, a keyed digest of what it writes to.
    writer text -- As a lease names its holder.
) WITH (
    -- Nearly every row lives for a millisecond: vacuum by count, however few stay.
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
    vacuum_truncate = false
);
CREATE INDEX ON open_calls (due_at);
CREATE INDEX ON open_calls (resource) WHERE resource IS NOT NULL;

-- `key` and `request` are keyed digests: neither gives away what the agent sent.
CREATE TABLE idempotency_keys (
    key bytea PRIMARY KEY,
    request bytea NOT NULL,
    call_id uuid NOT NULL,
    claimed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON idempotency_keys USING brin (claimed_at);

CREATE TABLE business_keys (
    key bytea PRIMARY KEY,
    request bytea NOT NULL,
    call_id uuid NOT NULL,
    hold_for interval NOT NULL,
    held_until timestamptz NOT NULL DEFAULT 'infinity' -- Set when the call is settled.
);
CREATE INDEX ON business_keys (call_id);
CREATE INDEX ON business_keys (held_until);

-- Only runs that have a label. Labels are never taken away, so their number is the run's counter.
CREATE TABLE run_labels (
    person_id uuid,
    run_key text,
    labels text[] NOT NULL,
    PRIMARY KEY (person_id, run_key)
);

CREATE TABLE rate_limits (
    agent_id text PRIMARY KEY,
    used float8 NOT NULL, -- Calls not yet made up for by the passing of time.
    counted_at timestamptz NOT NULL
);

CREATE TABLE approvals (
    call_id uuid PRIMARY KEY,
    agent_id text NOT NULL,
    person_id uuid NOT NULL,
    request bytea NOT NULL UNIQUE,
    held_args bytea NOT NULL -- Encrypted. Unlike the log, this keeps the secret ones.
);

-- The rows of `approvals` for each agent, so that checking its cap does not grow with them.
CREATE TABLE pending_counts (
    agent_id text PRIMARY KEY,
    count integer NOT NULL
);
CREATE INDEX ON approvals (person_id);

-- Who can vote on what: `person:ID` or `group:NAME`.
CREATE TABLE inboxes (
    approver text,
    call_id uuid REFERENCES approvals ON DELETE CASCADE,
    barred uuid[] NOT NULL, -- Those whose call it is, and those who have voted.
    PRIMARY KEY (approver, call_id)
);
CREATE INDEX ON inboxes (call_id);
CREATE INDEX ON inboxes USING gin (barred);

-- What ends a person's pending calls and votes, found without reading through all their calls.
CREATE INDEX ON audit_events (on_behalf_of, id)
    WHERE type IN ('person.deactivated', 'person.left_groups');
