defaults:
  agent: helper
  on_behalf_of: {email: support-1@example.com, groups: [support]}
  action: memory:remember
  args: {text: Refunds take five days., scope: team}

cases:
  - name: a clean run tells the team at once
    expect: allow

  - name: after untrusted text, the person confirms
    run_labels: [untrusted]
    expect: external
    rule: untrusted-runs-ask-before-telling-the-team
