kind: metrics
owner: data-platform@example.com
entitled: [sales-emea, sales-americas, finance]
engine: duckdb
database: SHOP_DATABASE
time_zone: Europe/Paris

models:
  customers:
    table: customers
    key: [id]
    freshness: batch
    loaded_at: SELECT max(finished_at) FROM loads
    dimensions:
      region: {sql: region, description: "Where the customer is billed: EMEA or Americas."}
      plan: {sql: plan, description: free or plus.}
    row_filter:
      sql: region
      groups: {sales-emea: [EMEA], sales-americas: [Americas], finance: "*"}

  orders:
    table: orders
    freshness: batch
    loaded_at: SELECT max(finished_at) FROM loads
    joins: {customers: [customer_id]}
    dimensions:
      channel: {sql: channel, description: web or app.}
      ordered_at: {sql: ordered_at, type: timestamp}

metrics:
  revenue:
    description: What customers paid, in euros.
    versions:
      1: {model: orders, sum: amount, time: ordered_at}
      2:
        changed: Refunded orders no longer count.
        model: orders
        sum: amount
        where: NOT refunded
        time: ordered_at

  paid_orders:
    description: Orders that were not refunded.
    versions:
      1: {model: orders, count: "*", where: NOT refunded, time: ordered_at}

  order_value:
    description: Revenue for each paid order, in euros.
    versions:
      1: {ratio: {of: revenue@2, to: paid_orders@1}}

  buyers:
    description: Customers who ordered at least once.
    versions:
      1: {model: orders, count_distinct: customer_id, time: ordered_at}

  margin:
    description: Revenue less the cost of the goods, in euros.
    versions:
      1: {model: orders, sum: amount - cost, where: NOT refunded, time: ordered_at}
