-- name: next_number
SELECT coalesce(max(number), 0) + 1 FROM task_artifacts WHERE task_id = $1

-- name: add
INSERT INTO task_artifacts (task_id, number, address, size, author_kind, author, sealed)
VALUES ($1, $2, $3, $4, $5, $6, $7)

-- name: of_task
SELECT number, size, author_kind, author, stored_at, sealed FROM task_artifacts
WHERE task_id = $1 ORDER BY number

-- name: labels
SELECT task_id || '/artifact ' || number, sealed FROM task_artifacts

-- name: erase
DELETE FROM task_artifacts
WHERE task_id = ANY ($1) OR author = $2 OR task_id || '/artifact ' || number = ANY ($3)
RETURNING task_id, address

-- name: is_used
SELECT EXISTS (SELECT FROM task_artifacts WHERE task_id = $1 AND address = $2)

-- name: forget
DELETE FROM task_artifacts WHERE task_id = ANY ($1) RETURNING task_id, address
