kind: http
owner: support-tools@example.com
url: ${CRM_URL}
entitled: [support]

actions:
  get_customer:
    description: Read a customer's record.
    effect: read
    labels: [private]
    request: GET /customers/{id}
    input:
      type: object
      required: [id]
      properties:
        id: {type: string}
