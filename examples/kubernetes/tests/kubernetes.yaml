defaults:
  agent: investigator
  on_behalf_of: {email: engineer-1@example.com, groups: [engineering]}
  initiator: person

cases:
  - name: pods can be listed
    action: kubernetes:list
    args: {namespace: shop, resource: pods}
    expect: allow

  - name: a deployment can be read
    action: kubernetes:get
    args: {namespace: shop, api: apis/apps/v1, resource: deployments, name: checkout}
    expect: allow

  - name: another namespace is out of reach
    action: kubernetes:events
    args: {namespace: kube-system}
    expect: deny
    rule: only-named-namespaces

  - name: Secrets are out of reach
    action: kubernetes:list
    args: {namespace: shop, resource: secrets}
    expect: deny
    code: invalid_args

  - name: a name cannot lead on to exec
    action: kubernetes:get
    args: {namespace: shop, resource: pods, name: checkout-1/exec}
    expect: deny
    code: invalid_args

  - name: a log cannot be followed
    action: kubernetes:logs
    args: {namespace: shop, pod: checkout-1, follow: true}
    expect: deny
    code: invalid_args
