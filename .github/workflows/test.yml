name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  go:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Install the linters
        run: |
          go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: go vet ./...
      - run: golangci-lint run
      - run: .ci/dagger
      # Not .ci/run, which forbids skipping: some tests read data sets that are not in the repository.
      - run: go test -timeout 40m ./...
        env:
          ATLAS_TEST_SLOW: "1"

  dagger:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: .github/scripts/install-dagger
      - run: go test -timeout 50m -count 1 -v -run TestOnEngine ./e2e/deploy
        env:
          ATLAS_TEST_DAGGER: "1"
          ATLAS_TEST_STRICT: "1"
