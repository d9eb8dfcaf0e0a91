-- name: copy
-- Copies of one pending task, each ready since a different moment.
INSERT INTO tasks
SELECT (jsonb_populate_record(
    tasks, jsonb_build_object('id', gen_random_uuid(), 'ready_at', now() + n * interval '1 microsecond'))).*
FROM tasks, generate_series(1, $2) n WHERE id = $1
