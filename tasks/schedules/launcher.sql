-- name: lock
SELECT pg_advisory_xact_lock(hashtext('schedules'), hashtext($1))

-- name: is_busy
-- Between two steps, a run has no open task.
SELECT EXISTS (
        SELECT FROM tasks WHERE origin <> '{}' AND origin @> $1
            AND state IN ('pending', 'blocked', 'in_progress', 'in_review'))
    OR EXISTS (SELECT FROM pipeline_runs WHERE ended_at IS NULL AND origin @> $1)
