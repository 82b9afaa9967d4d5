# The job behind every workflow that touches the lake. docs/setup.md lists its variables and secrets.
name: Call Atlas

on:
  workflow_call:
    inputs:
      command:
        description: An atlas command line. Without one, the pipelines run.
        type: string
        default: ""
      pipelines:
        description: The pipelines to run, separated by spaces or commas. Without any, all of them.
        type: string
        default: ""
      batch:
        type: boolean
        default: false
      reports:
        description: Keep the quality reports that the command writes.
        type: boolean
        default: false
      exclusive:
        description: Take turns with the other jobs that change tables.
        type: boolean
        default: true
      environment:
        description: The GitHub environment, if not the one that the variable ATLAS_ENVIRONMENT names.
        type: string
        default: ""

jobs:
  atlas:
    # A repository variable: those of an environment cannot be read before the job has started.
    if: inputs.environment != '' || vars.ATLAS_ENVIRONMENT != ''
    environment: ${{ inputs.environment || vars.ATLAS_ENVIRONMENT }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    concurrency:
      group: atlas-${{ inputs.exclusive && 'writers' || github.run_id }}
      # By default a job that starts to wait cancels the one that was waiting, such as a manual batch.
      queue: max
    permissions:
      contents: read
      id-token: write
      packages: read
    env:
      ATLAS_LAKE: ${{ vars.ATLAS_LAKE }}
      ATLAS_SOURCE: ${{ vars.ATLAS_SOURCE }}
      ATLAS_ENGINE: ${{ vars.ATLAS_ENGINE }}
      ATLAS_IMAGE: ${{ vars.ATLAS_IMAGE }}
      ATLAS_MODULE: ${{ vars.ATLAS_MODULE }}
      ATLAS_MAIN: ${{ vars.ATLAS_MAIN }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the settings
        run: .github/scripts/call --check
      - name: Install Dagger
        run: .github/scripts/install-dagger
      - name: Sign in to the image's registry
        if: startsWith(vars.ATLAS_IMAGE, 'ghcr.io/')
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - id: google
        uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.ATLAS_IDENTITY_PROVIDER }}
          service_account: ${{ vars.ATLAS_SERVICE_ACCOUNT }}
          export_environment_variables: false
      - name: Atlas
        env:
          COMMAND: ${{ inputs.command }}
          PIPELINES: ${{ inputs.pipelines }}
          BATCH: ${{ inputs.batch }}
          REPORTS: ${{ inputs.reports }}
          CREDENTIALS_FILE: ${{ steps.google.outputs.credentials_file_path }}
          # One line for each secret that the code names: SECRET_, then the name.
          SECRET_ATLAS_REPLICA_URL: ${{ secrets.ATLAS_REPLICA_URL }}
          SECRET_ATLAS_SPARK_TOKEN: ${{ secrets.ATLAS_SPARK_TOKEN }}
        run: .github/scripts/call
      - name: Keep the summary and the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: atlas-${{ github.run_attempt }}
          path: ${{ runner.temp }}/atlas
          if-no-files-found: ignore
