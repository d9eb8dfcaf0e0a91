-- Every commit that has been live, so that Remit starts, and past calls can be explained, without Git.
CREATE TABLE commits (
    sha text PRIMARY KEY,
    author text NOT NULL,
    subject text NOT NULL,
    committed_at timestamptz NOT NULL,
    paths text[] NOT NULL,
    contents bytea[] NOT NULL,
    object bytea NOT NULL -- The commit as Git stores it, so that a rollback can check its signature.
);

-- Which commit was live when.
CREATE INDEX ON audit_events (seq) WHERE type = 'commit.live';

-- A row each time that a commit changed an agent, a skill, a tool or a golden set.
CREATE TABLE versions (
    seq bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    digest text NOT NULL,
    content jsonb NOT NULL, -- What the digest is taken over.
    stage text, -- An agent's.
    is_waived boolean NOT NULL,
    commit text NOT NULL REFERENCES commits,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, name, seq)
);

-- Every evaluation that was submitted, merged or not. Its audit event, of the same id, has the runs.
CREATE TABLE eval_results (
    id uuid PRIMARY KEY,
    agent text NOT NULL,
    version text NOT NULL,
    digest text NOT NULL,
    content jsonb NOT NULL, -- What the digest is taken over.
    golden_set text NOT NULL, -- Its digest.
    passed boolean NOT NULL,
    counts boolean NOT NULL, -- False for a failure that came after its version was released.
    score jsonb NOT NULL,
    submitted_by text NOT NULL,
    submitted_at timestamptz NOT NULL
);
CREATE INDEX ON eval_results (agent, golden_set);

-- The live commit's agents whose owners the directory knows, or once did.
CREATE TABLE agent_owners (
    agent text PRIMARY KEY,
    owner text NOT NULL, -- As the agent's file has it. The row goes when the file changes.
    has_left boolean NOT NULL
);

CREATE TABLE registry_state (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Counts changes to the live commit, stops and eval results.
    -- A decision made under an older one is refused.
    epoch bigint NOT NULL DEFAULT 0,
    -- Counts what syncs have published, so that a slow fetch cannot undo a newer one.
    syncs bigint NOT NULL DEFAULT 0,
    source text,
    live_commit text REFERENCES commits,
    refused jsonb,
    pin jsonb -- While a rollback holds the live commit.
);
INSERT INTO registry_state DEFAULT VALUES;

-- The stops that are on. The log has their history.
CREATE TABLE stops (
    id uuid PRIMARY KEY,
    scope text NOT NULL,
    name text NOT NULL,
    reason text NOT NULL,
    stopped_by text NOT NULL,
    stopped_at timestamptz NOT NULL DEFAULT now()
);
