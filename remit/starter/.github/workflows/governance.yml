# Needs two repository variables (Settings > Secrets and variables > Actions > Variables):
#   REMIT_SOURCE  where pip gets Remit: git+https://HOST/PATH@COMMIT, or a wheel's URL
#   REMIT_URL     your Remit, whose remit.yaml must list this workflow as the job governance-ci
name: Governance

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  push:
    branches: [main]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  policy:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      id-token: write # To sign in to Remit with no stored secret.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # To see what each version's name has meant before.

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install Remit
        env:
          REMIT_SOURCE: ${{ vars.REMIT_SOURCE }}
        # Remit is not on PyPI: by name, pip would install someone else's package.
        run: |
          if [[ ! "$REMIT_SOURCE" =~ ^(git\+)?(https|ssh):// ]]; then
            echo "::error::Set the repository variable REMIT_SOURCE to Remit's URL, as in git+https://HOST/PATH@COMMIT."
            exit 1
          fi
          python -I -m pip install "$REMIT_SOURCE"

      - name: Check
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: remit policy check . ${BASE:+--base "$BASE"}

      - name: Test
        run: remit policy test .

      - name: Sign in to Remit
        if: github.event_name == 'pull_request'
        env:
          REMIT_URL: ${{ vars.REMIT_URL }}
        run: |
          if [[ -z "$REMIT_URL" ]]; then
            echo "::error::Set the repository variable REMIT_URL to the address of your Remit."
            exit 1
          fi
          remit login "$REMIT_URL" --job governance-ci

      - name: Release gate
        if: github.event_name == 'pull_request'
        run: remit registry gate .

      - name: Replay the last 30 days
        if: github.event_name == 'pull_request'
        env:
          # Adding this label accepts what the last run reported. A later push must be accepted anew.
          ACCEPTED: ${{ github.event.label.name == 'widening-accepted' }}
        run: |
          gate=(--fail-on widened)
          if [[ "$ACCEPTED" == true ]]; then gate=(); fi
          remit policy replay . --since 30d --format markdown "${gate[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
