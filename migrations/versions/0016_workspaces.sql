CREATE TABLE workspaces (
    task_id uuid PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    holder uuid, -- The one call that may change it, until `held_until`.
    held_until timestamptz NOT NULL
);

-- A tar archive, encrypted a mebibyte at a time.
CREATE TABLE workspace_chunks (
    task_id uuid REFERENCES workspaces ON DELETE CASCADE,
    place integer,
    sealed bytea NOT NULL,
    PRIMARY KEY (task_id, place)
);
ALTER TABLE workspace_chunks ALTER sealed SET STORAGE EXTERNAL; -- It would not compress.
