// Package testkit groups what Atlas's own tests share: harness runs pipelines on throw-away lakes, and testenv finds
// servers and data. Only tests import them.
package testkit
