name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  package:
    strategy:
      matrix:
        include:
          # The module's builder, so that the binary needs no newer glibc than the module's runtime has.
          - { runner: ubuntu-24.04, container: "golang:1.26.8-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "golang:1.26.8-bookworm" }
          - { runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: matrix.container == ''
        uses: actions/setup-go@v6
        with:
          go-version: "1.26.8"
      - name: Build the package
        env:
          GOFLAGS: -trimpath
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/package "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v5
        with:
          name: package-${{ matrix.runner }}
          path: dist/

  publish:
    needs: [test, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          pattern: package-*
          path: dist
          merge-multiple: true
      - run: .github/scripts/install-dagger
      - name: Publish the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          tar -xzf dist/*_linux_amd64.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          dagger call --binary "$RUNNER_TEMP/atlas" run
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          dagger call --binary "$RUNNER_TEMP/atlas" --revision "$GITHUB_SHA" image \
            publish --address "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
      - name: Publish the packages
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
