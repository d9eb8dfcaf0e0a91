-- name: get
SELECT * FROM pipeline_runs WHERE id = $1

-- name: tasks
SELECT step, item, is_escalation, tasks.*, clock_timestamp() AS now
FROM pipeline_tasks JOIN tasks ON tasks.id = task_id
WHERE run_id = $1 ORDER BY step, item, is_escalation
