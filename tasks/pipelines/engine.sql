-- name: add
INSERT INTO pipeline_runs (id, pipeline, commit, person_id, initiator, origin, started_at, deadline)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)

-- name: place
INSERT INTO pipeline_tasks (run_id, step, item, is_escalation, task_id) VALUES ($1, $2, $3, $4, $5)

-- name: end
UPDATE pipeline_runs SET state = $2, cause = $3, step = $4, ended_at = now() WHERE id = $1

-- name: overdue
SELECT id FROM pipeline_runs WHERE ended_at IS NULL AND deadline <= now() LIMIT 100

-- name: is_step_open
SELECT EXISTS (
    SELECT FROM pipeline_tasks JOIN tasks ON tasks.id = task_id
    WHERE run_id = $1 AND step = $2 AND ended_at IS NULL)
