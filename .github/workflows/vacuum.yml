name: Vacuum

on:
  schedule:
    - cron: "37 3 * * 0"
  workflow_dispatch:

concurrency:
  group: vacuum

permissions:
  contents: read
  id-token: write
  packages: read

jobs:
  vacuum:
    uses: ./.github/workflows/call.yml
    secrets: inherit
    with:
      command: vacuum
