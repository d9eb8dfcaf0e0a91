defaults:
  agent: analyst
  on_behalf_of: {email: support-1@example.com, groups: [support]}
  args: {messages: [{role: user, content: Summarise this account.}]}

cases:
  - name: a run that has read nothing plans with the strong model
    action: hosted:strong
    expect: allow

  - name: and works with the cheap one
    action: hosted:cheap
    expect: allow

  - name: a private run may not use the strong model
    run_labels: [private]
    action: hosted:strong
    expect: deny
    rule: private-runs-stay-inside

  - name: nor the cheap one
    run_labels: [private]
    action: hosted:cheap
    expect: deny
    rule: private-runs-stay-inside

  - name: it may use the internal one
    run_labels: [private]
    action: onsite:local
    expect: allow

  - name: and go on reading
    run_labels: [private]
    action: crm:get_customer
    args: {id: C-7}
    expect: allow
