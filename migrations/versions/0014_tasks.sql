-- Each governed call of a task updates its row. So the row holds no text, has room beside it on
-- its page, and has no index on `heartbeat_at` or on what is spent.
CREATE TABLE tasks (
    id uuid PRIMARY KEY,
    state text NOT NULL CHECK (state IN (
        'pending', 'blocked', 'in_progress', 'in_review', 'completed', 'failed', 'cancelled')),
    person_id uuid NOT NULL, -- On whose behalf.
    agent_id text,
    assignee_id uuid, -- A person, in place of an agent.
    reviewer_agent text,
    reviewer_id uuid,
    created_by text NOT NULL,
    initiator jsonb NOT NULL,
    origin jsonb NOT NULL DEFAULT '{}',
    scopes text[] NOT NULL,
    chain text[] NOT NULL DEFAULT '{}', -- The agents of the tasks above it.
    delegation_id uuid,
    parent_id uuid REFERENCES tasks,
    ancestors uuid[] NOT NULL DEFAULT '{}', -- The topmost first.

    claim integer NOT NULL DEFAULT 0, -- Counts claims. A token is good only while its own is the last.
    heartbeat_at timestamptz, -- Null unless an agent holds the claim.
    ready_at timestamptz NOT NULL DEFAULT now(), -- Before this, it is backing off.
    lapses integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    retries integer NOT NULL DEFAULT 0,
    plan_approval boolean NOT NULL DEFAULT false,
    plan integer NOT NULL DEFAULT 0, -- Counts the plans that it put up for approval.
    is_plan_open boolean NOT NULL DEFAULT false,
    awaits_plan boolean NOT NULL DEFAULT false,
    awaits_subtasks boolean NOT NULL DEFAULT false,
    cause text,
    category text,

    created_at timestamptz NOT NULL DEFAULT now(),
    changed_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    ended_at timestamptz,
    due_at timestamptz, -- The envelope's deadline.
    minutes float8,
    deadline timestamptz, -- The one that binds: `due_at`, or `minutes` after the start if sooner.

    -- A null limit is none. What is left is `max` less `spent` less `carved`.
    max_tool_calls bigint,
    max_tokens bigint,
    max_money numeric,
    spent_tool_calls bigint NOT NULL DEFAULT 0,
    spent_tokens bigint NOT NULL DEFAULT 0,
    spent_money numeric NOT NULL DEFAULT 0,
    -- The limits of its open subtasks, and all that its ended ones used. Triggers keep these.
    carved_tool_calls bigint NOT NULL DEFAULT 0,
    carved_tokens bigint NOT NULL DEFAULT 0,
    carved_money numeric NOT NULL DEFAULT 0,
    CHECK ((agent_id IS NULL) <> (assignee_id IS NULL)),
    CHECK ((ended_at IS NOT NULL) = (state IN ('completed', 'failed', 'cancelled')))
) WITH (fillfactor = 80);
CREATE INDEX ON tasks (agent_id, ready_at, id) WHERE state = 'pending';
CREATE INDEX ON tasks (agent_id, person_id, ready_at, id) WHERE state = 'pending';
CREATE INDEX ON tasks (state, id);
CREATE INDEX ON tasks (person_id, id);
CREATE INDEX ON tasks (agent_id, id);
CREATE INDEX ON tasks (assignee_id, id) WHERE assignee_id IS NOT NULL;
CREATE INDEX ON tasks (reviewer_id, id) WHERE reviewer_id IS NOT NULL;
CREATE INDEX ON tasks (reviewer_agent, id) WHERE reviewer_agent IS NOT NULL;
-- These three find what waits for a person, which each open page of the console keeps asking.
CREATE INDEX ON tasks (assignee_id, id) WHERE assignee_id IS NOT NULL AND state IN ('pending', 'in_progress');
CREATE INDEX ON tasks (reviewer_id, id) WHERE state = 'in_review';
CREATE INDEX ON tasks (person_id) WHERE state = 'in_review' AND cause = 'shadowed';
CREATE INDEX ON tasks (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX ON tasks (id) WHERE is_plan_open;
CREATE INDEX ON tasks USING gin (ancestors) WITH (fastupdate = off) WHERE parent_id IS NOT NULL;
CREATE INDEX ON tasks USING gin (origin jsonb_path_ops) WITH (fastupdate = off) WHERE origin <> '{}';
CREATE INDEX ON tasks (deadline) WHERE state IN ('pending', 'blocked', 'in_progress');

CREATE FUNCTION held_of_parent(ended_at timestamptz, most numeric, used numeric) RETURNS numeric
LANGUAGE sql IMMUTABLE RETURN coalesce(CASE WHEN ended_at IS NULL THEN most ELSE used END, 0);

-- Also for a call that is settled after its task has ended, so the tasks above it stay exact.
CREATE FUNCTION carve_from_parent() RETURNS trigger LANGUAGE plpgsql SET search_path = remit AS $$
BEGIN
    UPDATE tasks SET
        carved_tool_calls = carved_tool_calls
            + held_of_parent(NEW.ended_at, NEW.max_tool_calls, NEW.spent_tool_calls + NEW.carved_tool_calls)
            - held_of_parent(OLD.ended_at, OLD.max_tool_calls, OLD.spent_tool_calls + OLD.carved_tool_calls),
        carved_tokens = carved_tokens
            + held_of_parent(NEW.ended_at, NEW.max_tokens, NEW.spent_tokens + NEW.carved_tokens)
            - held_of_parent(OLD.ended_at, OLD.max_tokens, OLD.spent_tokens + OLD.carved_tokens),
        carved_money = carved_money
            + held_of_parent(NEW.ended_at, NEW.max_money, NEW.spent_money + NEW.carved_money)
            - held_of_parent(OLD.ended_at, OLD.max_money, OLD.spent_money + OLD.carved_money)
    WHERE id = NEW.parent_id;
    RETURN NULL;
END $$;
CREATE TRIGGER carve AFTER INSERT ON tasks
FOR EACH ROW WHEN (NEW.parent_id IS NOT NULL) EXECUTE FUNCTION carve_from_parent();
CREATE TRIGGER give_back AFTER UPDATE ON tasks
FOR EACH ROW WHEN (NEW.parent_id IS NOT NULL AND NEW.ended_at IS NOT NULL)
EXECUTE FUNCTION carve_from_parent();

CREATE TABLE task_dependencies (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    needs uuid REFERENCES tasks ON DELETE CASCADE,
    PRIMARY KEY (task_id, needs)
);
CREATE INDEX ON task_dependencies (needs);

-- What may be personal, encrypted: a task's `brief`, its `work`, and the last `remark` on it.
CREATE TABLE task_texts (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    kind text,
    author text NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (task_id, kind)
);

CREATE TABLE task_messages (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    number integer, -- From 1, with no gaps, in the order of commits.
    author_kind text NOT NULL,
    author text NOT NULL,
    posted_at timestamptz NOT NULL DEFAULT now(),
    sealed bytea, -- Null once erased.
    PRIMARY KEY (task_id, number)
);

-- For 7 days, what each idempotency key made. The key and its request are keyed digests.
CREATE TABLE task_keys (
    key bytea PRIMARY KEY,
    request bytea NOT NULL,
    author text NOT NULL,
    task_id uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    made text[] NOT NULL, -- The ids of tasks or of a pipeline's run, or the number of a message.
    used_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE task_artifacts (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    number integer,
    address text NOT NULL, -- A keyed digest of the content, which names it in the store.
    size bigint NOT NULL,
    author_kind text NOT NULL,
    author text NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    sealed bytea NOT NULL, -- Its name, media type and SHA-256.
    PRIMARY KEY (task_id, number)
);

-- The content of artifacts in local mode, unless remit.yaml names a store. So a backup has it.
CREATE TABLE task_files (
    address text PRIMARY KEY,
    task_id uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    sealed bytea NOT NULL
);
ALTER TABLE task_files ALTER sealed SET STORAGE EXTERNAL; -- Ciphertext does not compress.
