package alert

import (
	"context"
	"time"
)

// Examine checks the address in one of the Secrets without sending to it, and counts the alerts that wait for it.
func (s Sender) Examine(ctx context.Context, secret string) (unsent int, _ error) {
	if _, err := parseAddress(s.Getenv(secret)); err != nil {
		return 0, err
	}
	for _, hook := range s.webhooks() {
		if hook.secret != secret {
			continue
		}
		for _, file := range []string{runsFile, sidecarsFile} {
			st, err := load(ctx, s.Folder, file)
			if err != nil {
				return 0, err
			}
			unsent += len(st.of(hook.kind).Unsent)
		}
	}
	return unsent, nil
}

// Try sends a test message to the address in one of the Secrets. It reports false for the ping's, which would take it for a success.
func (s Sender) Try(ctx context.Context, secret string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	for _, hook := range s.webhooks() {
		if hook.secret == secret {
			return true, s.post(ctx, hook, event{Type: trial, Time: time.Now().UTC(), Origin: s.Origin}, "")
		}
	}
	return false, nil
}
