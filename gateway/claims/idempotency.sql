-- name: earlier
SELECT call_id FROM idempotency_keys WHERE key = $1 AND request = $2

-- name: forget
DELETE FROM idempotency_keys WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM idempotency_keys
    WHERE claimed_at < now() - $1::interval AND NOT EXISTS (SELECT FROM open_calls WHERE id = call_id)
    LIMIT 500000 FOR UPDATE SKIP LOCKED
))
