# Shows on a pull request what its code would do to the lake. docs/setup.md of Atlas says how to make the identity.
name: Diff

# Never pull_request_target: the job runs the pull request's code.
on: pull_request

concurrency:
  group: diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions: {}

jobs:
  diff:
    # A fork's code gets no credentials, and no secret is handed on.
    if: vars.ATLAS_DIFF_ENVIRONMENT != '' && github.event.pull_request.head.repo.full_name == github.repository
    uses: ./.github/workflows/call.yml
    permissions:
      contents: read
      id-token: write
      packages: read
    with:
      environment: ${{ vars.ATLAS_DIFF_ENVIRONMENT }}
      # Whoever can read the repository sees the samples.
      command: diff --markdown summary.md --html diff.html --samples ${{ vars.ATLAS_DIFF_SAMPLES || (github.event.repository.private && '5' || '0') }}
      exclusive: false

  # The only job that can write runs none of the pull request's code.
  comment:
    needs: diff
    if: ${{ !cancelled() && needs.diff.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v6
        continue-on-error: true
        with:
          name: atlas-${{ github.run_attempt }}
          path: outcome
      - name: Keep one comment up to date
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          marker='<!-- atlas diff -->'
          {
            echo "$marker"
            cat outcome/files/summary.md 2>/dev/null || echo '<h3>Atlas: the diff could not be made</h3>'
            printf '\n[The job, with the page diff.html among its artifacts](%s)\n' "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          } >comment.md
          issues=repos/$GITHUB_REPOSITORY/issues
          ids=$(gh api --paginate "$issues/$NUMBER/comments" \
            --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id")
          if [[ -n $ids ]]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
