kind: model
owner: platform@example.com
url: ${HOSTED_URL}
auth: {bearer: HOSTED_KEY}
entitled: "*"

# Put your provider's names and prices here. A price is for a million tokens.
models:
  strong:
    description: Plans and reviews.
    model: large-2027-01
    price: {input: 1.25, cached_input: 0.125, output: 10}
    max_output_tokens: 16000
    max_answers: 4
    image_tokens: 3000
  cheap:
    description: Does the routine work.
    model: small-2027-01
    price: {input: 0.1, output: 0.4}
