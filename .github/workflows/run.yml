name: Run

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
    inputs:
      pipelines:
        description: "Pipelines (empty: all)"
        type: string
      batch:
        description: "Batch: read everything and overwrite every output"
        type: boolean
        default: false

# Scheduled runs that pile up become one. A manual run is in no group with them, so they cannot cancel it.
concurrency:
  group: run-${{ github.event_name == 'schedule' && 'schedule' || github.run_id }}

permissions:
  contents: read
  id-token: write
  packages: read

jobs:
  run:
    uses: ./.github/workflows/call.yml
    secrets: inherit
    with:
      # A scheduled run has no inputs.
      pipelines: ${{ inputs.pipelines || '' }}
      batch: ${{ inputs.batch == true }}
