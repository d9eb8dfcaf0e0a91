-- name: copy
-- Older copies of one task, in every state, and most of them completed.
INSERT INTO tasks
SELECT (jsonb_populate_record(tasks, jsonb_build_object(
    'id', lpad(to_hex(n), 32, '0')::uuid,
    'state', coalesce(
        (ARRAY['failed', 'cancelled', 'pending', 'blocked', 'in_progress', 'in_review'])[n % 20 + 1],
        'completed'),
    'ended_at', CASE WHEN n % 20 NOT BETWEEN 2 AND 5 THEN now() END))).*
FROM tasks, generate_series(1, $2) n WHERE id = $1
