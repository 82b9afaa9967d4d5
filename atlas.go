// Package atlas runs change data capture pipelines on Delta Lake. Declare one with the packages pipeline and blocks,
// and make it a program with cli.Main.
package atlas

import (
	"embed"

	"github.com/atlas/atlas/internal/scaffold"
)

// Only a package at the top can embed these files, which `atlas init` hands on as they are.
//
//go:embed go.mod go.sum dagger.json .github/scripts .github/workflows/call.yml .github/workflows/run.yml .github/workflows/diff.yml
var own embed.FS

func init() { scaffold.Atlas = own }
