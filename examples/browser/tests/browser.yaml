defaults:
  agent: researcher
  on_behalf_of: {email: engineer-1@example.com, groups: [engineering]}
  initiator: person

cases:
  - name: a page of the site opens at once
    action: browser:browser_navigate
    args: {url: "https://example.com/prices"}
    expect: allow

  - name: a host that only begins like the site is another
    action: browser:browser_navigate
    args: {url: "https://example.com@other.example/"}
    expect: deny
    rule: only-this-site

  - name: a click waits for the person
    action: browser:browser_click
    args: {target: e3}
    expect: external

  - name: it cannot write a file
    action: browser:browser_snapshot
    args: {filename: settings.json}
    expect: deny
    code: invalid_args

  - name: it cannot run a script
    action: browser:browser_evaluate
    expect: deny
    code: unknown_action
