-- One scope of one connector: an agent's for one person, or a team's.
CREATE TABLE fact_shelves (
    id uuid PRIMARY KEY,
    facts bigint NOT NULL,
    next_slot bigint NOT NULL -- No slot is used twice, so a higher one is a newer fact.
);

CREATE TABLE facts (
    id uuid PRIMARY KEY,
    shelf uuid NOT NULL REFERENCES fact_shelves,
    slot bigint NOT NULL,
    person_id uuid NOT NULL,
    expires_at timestamptz NOT NULL,
    terms bigint[] NOT NULL, -- Its rows of `fact_terms`.
    sealed bytea NOT NULL,
    UNIQUE (shelf, slot)
);
CREATE INDEX ON facts (person_id, id);
CREATE INDEX ON facts (expires_at);

-- For each term, a bitmap of the slots whose facts have it, in blocks. No block is empty.
CREATE TABLE fact_terms (
    term bigint, -- A keyed digest of the shelf and the term.
    block integer,
    slots bit(1024) NOT NULL,
    PRIMARY KEY (term, block)
) WITH (fillfactor = 90); -- A shelf's newest blocks change with each fact.

CREATE FUNCTION fact_block(slot bigint) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN (slot / 1024)::integer;

CREATE FUNCTION fact_bit(slot bigint) RETURNS bit LANGUAGE sql IMMUTABLE
RETURN 1::bit(1024) << (slot % 1024)::integer;
