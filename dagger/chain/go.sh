#!/bin/sh
# Runs go with the settings that shorten a first build. A flag in your own GOFLAGS, or your own CGO_CFLAGS, replaces ours.
set -eu

# The tag leaves out Cloud Storage's direct gRPC path, which Atlas does not use.
# Only debuggers need DWARF and the symbol table: Go's stack traces do not.
flags="-tags=disable_grpc_modules -gcflags=all=-dwarf=false -ldflags=-s"
if [ -z "${CGO_CFLAGS-}$(go env -changed CGO_CFLAGS)" ]; then
  export CGO_CFLAGS=-O2 # The default, without -g. With -O1, SQLite loads more slowly.
fi

# Arrow's Parquet package imports this large one, and no row of Atlas's passes through it.
compute=github.com/apache/arrow/go/v17/arrow/compute
if ! grep -rqsF --include='*.go' "\"$compute" .; then
  flags="$flags '-gcflags=$compute/...=-dwarf=false -N -l'"
fi

# The compiler spends a fifth of its time collecting garbage. Tests would inherit the setting.
if [ "$1" = build ]; then
  export GOGC="${GOGC:-400}" GOMEMLIMIT="${GOMEMLIMIT:-1500MiB}"
fi

GOFLAGS="$flags $(go env GOFLAGS)"
export GOFLAGS CGO_ENABLED=1
exec go "$@"
