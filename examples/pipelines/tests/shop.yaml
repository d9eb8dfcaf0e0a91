defaults:
  agent: releaser
  on_behalf_of: {email: engineer-1@example.com, groups: [engineering]}
  task: a-task
  action: shop:deploy
  args: {build: build-1}

cases:
  - name: a deployment waits for the person
    expect: external

  - name: work that came from an alert deploys nothing
    run_labels: [untrusted]
    expect: deny
    rule: alerts-deploy-nothing

  - name: other namespaces are out of sight
    agent: observer
    action: kubernetes:events
    args: {namespace: kube-system}
    expect: deny
    rule: only-the-shops-namespace
