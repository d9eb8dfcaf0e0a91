defaults:
  agent: analyst
  on_behalf_of: {email: sales-1@example.com, groups: [sales-emea]}
  action: shop:query

cases:
  - name: sales sees revenue
    args: {metrics: [revenue], dimensions: [channel]}
    expect: allow

  - name: sales does not see margins
    args: {metrics: [revenue, margin]}
    expect: deny
    rule: margin-is-for-finance

  - name: finance does
    on_behalf_of: {email: finance-1@example.com, groups: [finance]}
    args: {metrics: [margin]}
    expect: allow
