-- name: find
SELECT request, made FROM task_keys WHERE key = $1

-- name: note
INSERT INTO task_keys VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING true

-- name: forget
DELETE FROM task_keys WHERE used_at < now() - interval '7 days'
