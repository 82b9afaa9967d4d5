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
      # A diff is about the code in the checkout.
      ATLAS_IMAGE: ${{ !startsWith(inputs.command, 'diff') && vars.ATLAS_IMAGE || '' }}
      ATLAS_MODULE: ${{ vars.ATLAS_MODULE }}
      ATLAS_MAIN: ${{ vars.ATLAS_MAIN }}
      ATLAS_SECRETS: ${{ vars.ATLAS_SECRETS }}
      ATLAS_CLOUD_SQL: ${{ vars.ATLAS_CLOUD_SQL }}
      ATLAS_CA_CERTIFICATES: ${{ vars.ATLAS_CA_CERTIFICATES }}
      # GitHub lets no other branch read what a pull request has cached. Here one does not even write a cache.
      SAVES_CACHES: ${{ !startsWith(github.event_name, 'pull_request') }}
      KEEPS_DATA: ${{ secrets.ATLAS_CACHE_KEY != '' && inputs.command == '' && !startsWith(github.event_name, 'pull_request') }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the settings
        run: .github/scripts/call --check
      - name: Install Dagger
        run: .github/scripts/install-dagger
      - name: Sign in to the image's registry
        if: startsWith(env.ATLAS_IMAGE, 'ghcr.io/')
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - id: binary
        name: Find this revision's binary
        if: env.ATLAS_IMAGE == ''
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/atlas-binary
          key: atlas-binary-${{ runner.arch }}-${{ github.sha }}-${{ vars.ATLAS_MAIN }}
      - id: build
        name: Build it
        if: env.ATLAS_IMAGE == '' && steps.binary.outputs.cache-hit != 'true'
        run: .github/scripts/call --build
      - name: Keep it
        if: steps.build.outcome == 'success' && env.SAVES_CACHES == 'true'
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/atlas-binary
          key: ${{ steps.binary.outputs.cache-primary-key }}
      - id: data
        name: Find the data cache
        if: env.KEEPS_DATA == 'true'
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/atlas-data.gpg
          key: atlas-data-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: atlas-data-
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
          CACHE_KEY: ${{ env.KEEPS_DATA == 'true' && secrets.ATLAS_CACHE_KEY || '' }}
          ATLAS_CACHE_SIZE: ${{ vars.ATLAS_CACHE_SIZE || (env.KEEPS_DATA == 'true' && '1GB' || '') }}
          # The script hands on those that the variable ATLAS_SECRETS names, and each SECRET_NAME here.
          ALL_SECRETS: ${{ vars.ATLAS_SECRETS != '' && toJSON(secrets) || '' }}
          SECRET_ATLAS_REPLICA_URL: ${{ secrets.ATLAS_REPLICA_URL }}
          SECRET_ATLAS_SLACK_URL: ${{ secrets.ATLAS_SLACK_URL }}
          SECRET_ATLAS_WEBHOOK_URL: ${{ secrets.ATLAS_WEBHOOK_URL }}
          SECRET_ATLAS_PING_URL: ${{ secrets.ATLAS_PING_URL }}
          SECRET_ATLAS_SPARK_TOKEN: ${{ secrets.ATLAS_SPARK_TOKEN }}
        run: .github/scripts/call
      - name: Keep the data cache
        if: ${{ !cancelled() && steps.data.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/atlas-data.gpg
          key: ${{ steps.data.outputs.cache-primary-key }}
      - name: Keep the summary and the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: atlas-${{ github.run_attempt }}
          path: ${{ runner.temp }}/atlas
          if-no-files-found: ignore
