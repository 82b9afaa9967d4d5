package quality

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	sound   = "id,n\na,1\nb,1\nc,1\n"
	doubled = sound + "<!channel>&,1\n<!channel>&,2\n"
	gutted  = "id,n\na,1\n"
)

// watched is a lake whose pipeline has succeeded once, and has all three addresses.
type watched struct {
	*harness.Lake
	t                 *testing.T
	slack, hook, ping *testenv.Webhook
}

func watch(t *testing.T) watched {
	t.Parallel()
	l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: raw}, blocks.Sidecar{From: raw.Name, Checks: []check.Check{positive}})
	w := watched{l, t, testenv.NewWebhook(t), testenv.NewWebhook(t), testenv.NewWebhook(t)}
	l.Pipelines[0].Alerts = pipeline.Alerts{SlackSecret: "SLACK", WebhookSecret: "HOOK", PingSecret: "PING"}
	l.Env["SLACK"], l.Env["HOOK"], l.Env["PING"] = w.slack.URL, w.hook.URL, w.ping.URL
	require.Empty(t, w.run(sound, schedule.Options{}))
	require.Len(t, w.ping.Take(), 1)
	return w
}

// run delivers rows, and returns the events that a run on them sends.
func (w watched) run(rows string, o schedule.Options) string {
	w.Deliver("a.csv", rows)
	_, _ = w.Try(o)
	return w.events()
}

func (w watched) events() string {
	var events []string
	for _, body := range w.hook.Take() {
		var message struct{ Event string }
		require.NoError(w.t, json.Unmarshal([]byte(body), &message))
		events = append(events, message.Event)
	}
	return strings.Join(events, " ")
}

func (w watched) inFolder(work func(lake.Folder) error) {
	require.NoError(w.t, w.With(schedule.Options{}, func(r *run.Runner) error { return work(r.Lake.Folder(harness.Name)) }))
}

func TestAlertsComeOnceAState(t *testing.T) {
	w := watch(t)
	all, selected := schedule.Options{}, schedule.Options{Select: []string{raw.Name}}
	require.Empty(t, w.run(doubled, schedule.Options{DryRun: true}))
	require.Empty(t, w.run(doubled, schedule.Options{Lake: t.TempDir(), Base: w.URI}))
	require.Equal(t, "failed", w.run(doubled, all))
	var slack map[string]any
	require.NoError(t, json.Unmarshal([]byte(w.slack.Take()[0]), &slack))
	require.Contains(t, slack["text"], "&lt;!channel&gt;&amp;")
	require.Equal(t, false, slack["mrkdwn"])
	require.Empty(t, w.run(sound+"a,2\n", all), "another message is not another cause")
	require.Equal(t, "guard_tripped", w.run(gutted, all))
	require.Empty(t, w.run(gutted, selected))
	require.Empty(t, w.run(sound, selected))
	require.Empty(t, w.ping.Take())
	require.Equal(t, "recovered", w.run(sound, all))
	require.Empty(t, w.run(sound, all))
	require.Len(t, w.ping.Take(), 2)

	w.Pipelines[0].Alerts.OmitDetails = true
	w.slack.Take()
	require.Equal(t, "failed", w.run(doubled, selected))
	require.NotContains(t, w.slack.Take()[0], "channel")
}

func TestAlertsBeforeTheFirstBlock(t *testing.T) {
	w := watch(t)
	all := schedule.Options{}
	begin := func() {
		require.NoError(t, w.With(all, func(r *run.Runner) error {
			response, _ := r.Execute(t.Context(), schedule.Request{Step: schedule.Begin, Pipeline: harness.Name, Options: w.Options(all)})
			return response.Error.Err()
		}))
	}
	expire := func() {
		w.inFolder(func(f lake.Folder) error {
			lease, err := f.Lease(t.Context())
			require.NoError(t, err)
			lease.Expires = time.Now()
			return lake.Overwrite(t.Context(), f, "lease.json", lease)
		})
	}
	begin()
	require.Empty(t, w.run(sound, all), "it is busy")
	expire()
	begin()
	require.Equal(t, "failed", w.events(), "the run that finds a killed one may be killed too")
	require.Contains(t, w.slack.Take()[0], "a run was killed")
	expire()
	require.Equal(t, "recovered", w.run(sound, all))

	w.Env["ATLAS_LEASE"] = "never"
	w.inFolder(func(f lake.Folder) error { return f.Pause(t.Context(), schedule.Pause{}) })
	require.Empty(t, w.run(sound, all))
	w.inFolder(func(f lake.Folder) error { return f.Resume(t.Context()) })
	require.Equal(t, "failed", w.run(sound, all))
	require.Empty(t, w.run(sound, all))
	delete(w.Env, "ATLAS_LEASE")
	require.Equal(t, "recovered", w.run(sound, all))

	w.Open = hooked(func(string, string, func() error) error { return fmt.Errorf("%w at %s", errInjected, w.hook.URL) })
	w.slack.Take()
	require.Equal(t, "failed", w.run(sound, all), "a lake that is down has no state to ask")
	require.Contains(t, w.slack.Take()[0], "injected at [HOOK]")
}

func TestUndeliveredAlertsWaitAndShowNoSecret(t *testing.T) {
	w := watch(t)
	w.hook.Answer(http.StatusFound)
	w.Deliver("a.csv", doubled)
	outcome, err := w.Try(schedule.Options{})
	requireFault(t, err, fault.Rejected)
	require.Contains(t, outcome.Runs[0].Warnings[0], "HOOK was not delivered, and the next run tries again: it answered with a redirect")
	require.NotContains(t, fmt.Sprint(w.Files("pipelines/test/alerts/")), "channel")

	w.hook.Answer(http.StatusInternalServerError)
	w.Env["PING"] = "htp:/s3cr3t"
	w.Deliver("a.csv", sound)
	require.Len(t, w.Run().Runs[0].Warnings, 2)
	require.NotContains(t, fmt.Sprint(w.Files("pipelines/")), "s3cr3t")
	require.Len(t, w.slack.Take(), 2)
	require.NoError(t, w.With(schedule.Options{}, func(r *run.Runner) error {
		d, err := operate.Doctor(t.Context(), r, nil, w.Options(schedule.Options{}))
		require.NoError(t, d.SendAlert(t.Context(), r, nil))
		require.Regexp(t, "HOOK has yet to take 2 .*PING it does not hold an address.*SLACK took a test.*HOOK it answered 500", fmt.Sprint(d.Findings))
		return err
	}))
	require.Len(t, w.slack.Take(), 1)

	w.hook.Answer(http.StatusOK)
	w.Run()
	late := w.hook.Take()
	require.Len(t, late, 2)
	require.Regexp(t, `"event":"failed".*channel`, late[0])
	require.Contains(t, late[1], `"event":"recovered"`)
	require.Empty(t, w.slack.Take())

	w.Pipelines[0].Alerts.SlackSecret = w.slack.URL
	_, err = w.Try(schedule.Options{})
	requireFault(t, err, fault.Usage, "must name environment variables")
	require.NotContains(t, err.Error(), "s3cr3t")
}

func TestSilentMonitorDelaysARunLittle(t *testing.T) {
	testenv.Slow(t)
	w := watch(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	w.Env["PING"] = silent.URL
	require.Equal(t, []string{"the ping to PING was not delivered: it gave no answer within 5s"}, w.Run().Runs[0].Warnings)
}

func TestSidecarAlerts(t *testing.T) {
	w := watch(t)
	w.Pipelines[0].Blocks[1] = blocks.Sidecar{From: raw.Name, Checks: []check.Check{positive.Named(strings.Repeat("<", 3000)), check.MinRows(9).Warn()}}
	after := func(rows string) string {
		require.Empty(t, w.run(rows, schedule.Options{}))
		inspect(t, w.Lake)
		return w.events()
	}
	require.Empty(t, after(sound))
	require.Equal(t, "sidecar_failed", after(sound+"d,0\n"))
	var slack struct{ Text string }
	require.NoError(t, json.Unmarshal([]byte(w.slack.Take()[0]), &slack))
	require.Less(t, len(slack.Text), 4000)
	require.True(t, strings.HasSuffix(slack.Text, "&lt;…"), slack.Text)
	require.Empty(t, after(sound+"d,0\ne,0\n"))
	require.Equal(t, "sidecar_recovered", after(sound))
}

func TestKilledRunOfAnotherBinaryIsNotAnnounced(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.With(schedule.Options{}, func(r *run.Runner) error {
		_, err := r.Lake.Folder("other").Acquire(t.Context(), lake.Lease{Run: lake.NewRunID(time.Now())})
		require.NoError(t, err)
		return r.Exclusively(t.Context(), []string{"other"}, "erase", "", func(context.Context) error { return nil })
	}))
	require.Empty(t, w.events())
}

func TestRunsThatStayOvertakenAreAnnounced(t *testing.T) {
	w := watch(t)
	l := w.Lake
	l.Use(blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: raw}, blocks.Replicate{From: raw.Name, To: sink.Database{Table: "a"}})
	l.Pipelines[0].Alerts = pipeline.Alerts{WebhookSecret: "HOOK"}
	l.Env["ATLAS_REPLICA_URL"] = "sqlite:" + filepath.Join(t.TempDir(), "a.sqlite")
	backup := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(l.URI)))
	require.Empty(t, w.run(sound+"d,1\n", schedule.Options{}))
	require.NoError(t, os.RemoveAll(l.URI))
	require.NoError(t, os.Rename(backup, l.URI))

	l.Deliver("a.csv", sound)
	_, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Overtaken)
	require.Empty(t, w.events())
	require.Equal(t, "failed", w.run(sound, schedule.Options{}))
	require.Empty(t, w.run(sound, schedule.Options{}))
	require.Equal(t, "recovered", w.run(sound, schedule.Options{Takeover: true}))
}

func TestLateAlertDoesNotBorrowALaterError(t *testing.T) {
	w := watch(t)
	w.hook.Answer(http.StatusInternalServerError)
	w.Env["ATLAS_LEASE"] = "never"
	require.Empty(t, w.run(sound, schedule.Options{}))
	w.hook.Answer(http.StatusOK)
	w.Env["ATLAS_LEASE"] = "later"
	_, err := w.Try(schedule.Options{})
	requireFault(t, err, fault.Usage)
	late := w.hook.Take()
	require.Len(t, late, 1)
	require.NotContains(t, late[0], "later")
}
