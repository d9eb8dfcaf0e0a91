-- name: count_beneath
SELECT count(*) FROM tasks WHERE parent_id IS NOT NULL AND ancestors @> ARRAY[$1::uuid]
