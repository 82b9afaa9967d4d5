// Package deploy tests the ways in which Atlas is deployed: as steps in separate processes, as a Dagger module,
// from GitHub workflows, and as a package. It has only tests.
package deploy
