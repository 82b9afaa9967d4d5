name: Status

on:
  schedule:
    - cron: "53 */3 * * *"
  workflow_dispatch:

concurrency:
  group: status

permissions:
  contents: read
  id-token: write
  packages: read

jobs:
  status:
    uses: ./.github/workflows/call.yml
    secrets: inherit
    with:
      command: status --max-age 6h
      exclusive: false
