# stand_in.py plays this: a shop's repository, CI, deployments and monitoring in one.
kind: http
owner: platform@example.com
url: http://127.0.0.1:${SHOP_PORT}
entitled: [engineering]

actions:
  get_metrics:
    description: Read a service's error rate.
    effect: read
    request: GET /metrics
    input: &service
      type: object
      required: [service]
      properties:
        service: {type: string}

  get_source:
    description: Read a service's files, by path.
    effect: read
    request: GET /source
    input: *service

  commit:
    description: Commit a change to a branch of its own.
    effect: write
    request: POST /commits
    input:
      type: object
      required: [change]
      properties:
        change: {type: string}

  run_tests:
    description: Test some commits together.
    effect: write
    request: POST /builds
    input:
      type: object
      required: [commits]
      properties:
        commits: {type: array, items: {type: string}}

  deploy:
    description: Put a build into production.
    effect: external
    business_key: args.build
    request: POST /deployments
    input:
      type: object
      required: [build]
      properties:
        build: {type: string}
