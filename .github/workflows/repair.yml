name: Repair
run-name: atlas ${{ inputs.command }}

on:
  workflow_dispatch:
    inputs:
      command:
        description: "What follows atlas, without --lake and --source, such as: bookmarks show aviation"
        type: string
        required: true

permissions:
  contents: read
  id-token: write
  packages: read

jobs:
  repair:
    uses: ./.github/workflows/call.yml
    secrets: inherit
    with:
      # Required or not, an input can arrive empty, and then it must not start a run.
      command: ${{ inputs.command || '--help' }}
      reports: true
