name: Sidecar

on:
  schedule:
    - cron: "43 5 * * *"
  workflow_dispatch:

concurrency:
  group: sidecar

permissions:
  contents: read
  id-token: write
  packages: read

jobs:
  sidecar:
    uses: ./.github/workflows/call.yml
    secrets: inherit
    with:
      command: sidecar --markdown summary.md
      reports: true
      exclusive: false
