-- name: neighbours
SELECT ARRAY(SELECT needs FROM task_dependencies WHERE task_id = $1 ORDER BY needs),
    ARRAY(SELECT id FROM tasks WHERE parent_id = $1 ORDER BY id),
    ARRAY(SELECT unnest(labels) FROM run_labels WHERE person_id = $2 AND run_key = $1::text ORDER BY 1)
