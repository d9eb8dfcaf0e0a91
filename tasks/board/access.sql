-- name: ids_of
SELECT ARRAY(SELECT id FROM people WHERE email = ANY ($1))
