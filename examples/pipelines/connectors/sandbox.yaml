kind: sandbox
owner: platform@example.com
entitled: [engineering]
