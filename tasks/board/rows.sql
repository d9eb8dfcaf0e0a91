-- name: get
SELECT *, clock_timestamp() AS now FROM tasks WHERE id = $1

-- name: find
SELECT *, clock_timestamp() AS now FROM tasks WHERE id = ANY ($1) ORDER BY id

-- name: subtasks
SELECT *, clock_timestamp() AS now FROM tasks WHERE parent_id = $1 ORDER BY id

-- name: lock
SELECT *, clock_timestamp() AS now FROM tasks WHERE id = $1 FOR NO KEY UPDATE

-- name: lock_person
SELECT pg_advisory_xact_lock(hashtext('tasks'), hashtext($1))

-- name: lock_family
-- A dependent that is cancelled gives its budget back, and so writes its parent's row.
WITH ending AS (
    SELECT $1::uuid AS id
    UNION ALL
    SELECT id FROM tasks WHERE parent_id IS NOT NULL AND ancestors @> ARRAY[$1::uuid] AND ended_at IS NULL
)
SELECT FROM tasks WHERE id = ANY (ARRAY(
    TABLE ending
    UNION ALL SELECT $2::uuid
    UNION ALL
    SELECT unnest(ARRAY[dependent.id, parent_id]) FROM ending
    JOIN task_dependencies ON needs = ending.id
    JOIN tasks dependent ON dependent.id = task_id AND ended_at IS NULL))
ORDER BY id FOR NO KEY UPDATE

-- name: add
INSERT INTO tasks ({columns}) VALUES ({places})

-- name: save
UPDATE tasks SET ({columns}) = ({places}) WHERE id = {last}

-- name: save_and_record
WITH saved AS ({save}) SELECT append_audit(${number})

-- name: close_empty_plan
UPDATE tasks SET is_plan_open = false
WHERE id = $1 AND is_plan_open AND NOT EXISTS (SELECT FROM tasks WHERE parent_id = $1 AND awaits_plan)
