"""Writes a small, made-up shop to a new DuckDB file: python make_database.py shop.duckdb"""

import sys

import duckdb

SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, region text, plan text);
INSERT INTO customers
SELECT n, if(n % 3 = 0, 'Americas', 'EMEA'), if(n % 4 = 0, 'plus', 'free') FROM range(60) AS t(n);

CREATE TABLE orders AS
SELECT
    n AS id,
    n * 7 % 60 AS customer_id,
    timestamptz '2026-01-01 00:00:00Z' + to_hours(n) AS ordered_at,
    -- From March on, more orders come through the app, where they are smaller.
    if(n % 11 < if(n < 1416, 3, 6), 'app', 'web') AS channel,
    CAST(if(channel = 'app', 20, 55) + n % 13 * 1.25 AS decimal(10, 2)) AS amount,
    CAST(amount * 0.6 AS decimal(10, 2)) AS cost,
    n % 17 = 0 AS refunded
FROM range(2159) AS t(n);

CREATE TABLE loads AS SELECT timestamptz '2026-04-01 02:00:00Z' AS finished_at;
"""

with duckdb.connect(sys.argv[1]) as database:
    database.execute(SHOP)
