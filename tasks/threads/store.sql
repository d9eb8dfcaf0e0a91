-- name: next_number
SELECT coalesce(max(number), 0) + 1 FROM task_messages WHERE task_id = $1

-- name: add
INSERT INTO task_messages (task_id, number, author_kind, author, sealed) VALUES ($1, $2, $3, $4, $5)
RETURNING posted_at

-- name: page
SELECT number, author_kind, author, posted_at, sealed FROM task_messages
WHERE task_id = $1 AND number > $2 ORDER BY number LIMIT $3

-- name: all
SELECT task_id || '/message ' || number, sealed FROM task_messages WHERE sealed IS NOT NULL

-- name: erase
UPDATE task_messages SET sealed = NULL
WHERE task_id = ANY ($1) OR author = $2 OR task_id || '/message ' || number = ANY ($3)

-- name: forget
UPDATE task_messages SET sealed = NULL WHERE task_id = ANY ($1)
