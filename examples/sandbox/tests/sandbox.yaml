defaults:
  agent: analyst
  on_behalf_of: {email: engineer-1@example.com, groups: [engineering]}
  initiator: person

cases:
  - name: a program runs at once
    action: sandbox:run
    args: {command: [python3, report.py]}
    expect: allow

  - name: a path cannot leave the workspace
    action: sandbox:read_file
    args: {path: ../etc/passwd}
    expect: deny
    code: invalid_args

  - name: someone outside engineering has no box
    action: sandbox:run
    on_behalf_of: {email: support-1@example.com, groups: [support]}
    args: {command: [ls]}
    expect: deny
    code: not_entitled
