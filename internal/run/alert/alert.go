// Package alert tells webhooks when a pipeline's state changes, and remembers in the lake what each has been told.
// Nothing in it fails a run, and no text that it returns or stores holds an address.
package alert

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

const (
	// sendTime bounds all that one call sends to an address, and storeTime each use of the lake.
	sendTime  = 5 * time.Second
	storeTime = 5 * time.Second
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Check refuses a mistaken declaration, without repeating what may be an address.
func Check(a pipeline.Alerts) error {
	names := Secrets(a)
	for i, name := range names {
		if !variableName.MatchString(name) {
			return errors.New("its Alerts must name environment variables, such as ATLAS_SLACK_URL: put the address there, and not in the code")
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("its Alerts name %s twice: give each kind an address of its own", name)
		}
	}
	return nil
}

// Secrets names the variables that a declaration does.
func Secrets(a pipeline.Alerts) []string {
	return slices.DeleteFunc([]string{a.SlackSecret, a.WebhookSecret, a.PingSecret}, func(name string) bool { return name == "" })
}

// Sender sends one pipeline's alerts. Its methods return warnings for people, and go on after their context is cancelled.
type Sender struct {
	pipeline.Alerts
	Folder lake.Folder
	// Lake and Origin say to people which lake this is, and where the process runs.
	Lake, Origin string
	Getenv       func(name string) string
	Redact       func(text string) string
}

// webhook is an address with the form of its messages.
type webhook struct {
	// kind names it in the state, so that renaming its variable repeats no alert.
	kind, secret string
	body         func(message) ([]byte, error)
}

// webhooks returns those whose variables are set.
func (s Sender) webhooks() []webhook {
	all := []webhook{{"slack", s.SlackSecret, message.slack}, {"webhook", s.WebhookSecret, message.plain}}
	return slices.DeleteFunc(all, func(w webhook) bool { return !s.isSet(w.secret) })
}

func (s Sender) isSet(secret string) bool { return secret != "" && s.Getenv(secret) != "" }

// Active reports whether there is any address to send to.
func (s Sender) Active() bool { return slices.ContainsFunc(Secrets(s.Alerts), s.isSet) }

// tell sends each webhook what it has yet to get, and then what is new to it in the findings.
func (s Sender) tell(ctx context.Context, file string, findings []finding) (warnings []string) {
	hooks := s.webhooks()
	if len(hooks) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	// Without its state a failure is announced again, which is better than silence about a lake that is down.
	st, loadErr := load(ctx, s.Folder, file)
	failures := make([]error, len(hooks))
	var sending sync.WaitGroup
	for i, hook := range hooks {
		told := st.of(hook.kind)
		for _, f := range findings {
			told.hear(f)
		}
		sending.Go(func() { failures[i] = s.flush(ctx, hook, told, findings) })
	}
	sending.Wait()
	for i, err := range failures {
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the alert to %s was not delivered, and the next run tries again: %v", hooks[i].secret, err))
		}
	}
	err := loadErr
	if err == nil {
		err = st.save(ctx, s.Folder, file)
	}
	if err != nil {
		warnings = append(warnings, s.Redact(fmt.Sprintf("alerts may be repeated or missed, since their state cannot be kept: %v", err)))
	}
	return warnings
}

// flush sends a webhook's events in order, up to the first that it does not take.
func (s Sender) flush(ctx context.Context, hook webhook, told *told, findings []finding) error {
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	for ; len(told.Unsent) > 0; told.Unsent = told.Unsent[1:] {
		e := told.Unsent[0]
		if err := s.post(ctx, hook, e, s.details(ctx, e, findings)); err != nil {
			return err
		}
	}
	return nil
}

// details returns an event's error. The state does not hold it, so an earlier run's comes from its record.
func (s Sender) details(ctx context.Context, e event, findings []finding) string {
	if s.OmitDetails || len(e.Causes) == 0 {
		return ""
	}
	for _, f := range findings {
		if f.Run == e.Run && f.Table == e.Table && f.Time.Equal(e.Time) {
			return f.details
		}
	}
	record, _ := s.Folder.Run(ctx, e.Run) // Without one, the alert has no details.
	return detailsOf(record)
}

func (s Sender) post(ctx context.Context, hook webhook, e event, details string) error {
	body, err := hook.body(message{Format: lake.Format, event: e, Pipeline: s.Folder.Pipeline, Lake: s.Lake, Details: clip(s.Redact(details), maxDetails)})
	if err != nil {
		return err
	}
	return send(ctx, s.Getenv(hook.secret), body)
}
