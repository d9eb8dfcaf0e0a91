-- name: write
INSERT INTO task_files (task_id, address, sealed) VALUES ($1, $2, $3)
ON CONFLICT (address) DO UPDATE SET sealed = excluded.sealed

-- name: read
SELECT sealed FROM task_files WHERE address = $1

-- name: delete
DELETE FROM task_files WHERE address = $1
