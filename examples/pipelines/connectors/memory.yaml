kind: memory
owner: platform@example.com
entitled: [engineering]
