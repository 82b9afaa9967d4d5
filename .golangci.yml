version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usetesting
  settings:
    # Imports point down the list in docs/architecture.md: each rule closes a group to the groups below it.
    depguard:
      rules:
        public:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test", "!**/testkit/**"]
          deny: [{pkg: github.com/atlas/atlas/blocks}, {pkg: github.com/atlas/atlas/bookmarks}, {pkg: github.com/atlas/atlas/cli}, {pkg: github.com/atlas/atlas/engines}, {pkg: github.com/atlas/atlas/modules}, {pkg: github.com/atlas/atlas/pipelinetest}]
        run:
          list-mode: lax
          files: ["${base-path}/internal/{block,lake,sql,table,source,sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/run}]
        block:
          list-mode: lax
          files: ["${base-path}/internal/{lake,sql,table,source,sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/block/}]
        lake:
          list-mode: lax
          files: ["${base-path}/internal/{sql,table,source,sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/lake}]
        sql:
          list-mode: lax
          files: ["${base-path}/internal/{table,source,sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/sql/}]
        table:
          list-mode: lax
          files: ["${base-path}/internal/{source,sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/table}]
        source:
          list-mode: lax
          files: ["${base-path}/internal/{sink,engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/source}]
        sink:
          list-mode: lax
          files: ["${base-path}/internal/{engine,delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/sink}]
        engine:
          list-mode: lax
          files: ["${base-path}/internal/{delta,store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/engine}]
        delta:
          list-mode: lax
          files: ["${base-path}/internal/{store,protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/delta}]
        store:
          list-mode: lax
          files: ["${base-path}/internal/{protocol,base}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/store}]
        protocol:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/protocol/}]
        # Only a run opens DuckDB, and only engines/spark links Spark.
        duckdb:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/internal/{run,engine}/**"]
          deny: [{pkg: github.com/atlas/atlas/internal/engine/duckdb}]
        spark:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/{engines,internal/engine}/spark/**"]
          deny: [{pkg: github.com/atlas/atlas/internal/engine/spark}]
        # Blocks know the contracts of sources and sinks, and the staging that all sources share, but no implementation.
        contracts:
          list-mode: lax
          files: ["${base-path}/internal/block/**", "!$test"]
          allow: [github.com/atlas/atlas/internal/source/stage]
          deny: [{pkg: github.com/atlas/atlas/internal/source/}, {pkg: github.com/atlas/atlas/internal/sink/}]
        declarations:
          list-mode: lax
          files: ["${base-path}/{blocks,bookmarks,modules,pipeline}/**", "!$test"]
          deny: [{pkg: github.com/atlas/atlas/internal/run}, {pkg: github.com/atlas/atlas/cli}, {pkg: github.com/atlas/atlas/engines}, {pkg: github.com/atlas/atlas/pipelinetest}]
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/atlas/atlas

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
