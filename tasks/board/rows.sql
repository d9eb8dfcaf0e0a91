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
SELECT FROM tasks
WHERE id IN ($1, $2) OR (parent_id IS NOT NULL AND ancestors @> ARRAY[$1::uuid] AND ended_at IS NULL)
ORDER BY id FOR NO KEY UPDATE

-- name: add
INSERT INTO tasks ({columns}) VALUES ({places})

-- name: save
UPDATE tasks SET ({columns}) = ({places}) WHERE id = {last}

-- name: close_empty_plan
UPDATE tasks SET is_plan_open = false
WHERE id = $1 AND is_plan_open AND NOT EXISTS (SELECT FROM tasks WHERE parent_id = $1 AND awaits_plan)
