package testenv

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Browse opens a file in Chromium, and returns the document as the browser then has it. It is a slow test's.
func Browse(tb testing.TB, path string) string {
	tb.Helper()
	Slow(tb)
	var browser string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if browser, _ = exec.LookPath(name); browser != "" {
			break
		}
	}
	if browser == "" {
		Missing(tb, "chromium is not on the PATH")
	}
	// The browser's children can outlive it and write to the profile, which would fail TempDir's clean-up.
	profile, err := os.MkdirTemp("", "chromium-") //nolint:usetesting // See above.
	require.NoError(tb, err)
	defer os.RemoveAll(profile)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + profile, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(tb.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, browser, append(args, "file://"+path)...).Output()
	require.NoError(tb, err)
	return string(dom)
}
