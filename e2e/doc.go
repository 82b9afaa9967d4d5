// Package e2e groups the tests of whole runs: crashes, quality, deployment, upgrades, compatibility and other engines.
package e2e
