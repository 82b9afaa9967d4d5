package alert

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// The limits are in characters. Slack splits a text of more than 4,000.
const (
	maxSummary = 500
	maxDetails = 2000
	maxSlack   = 3500
)

// message is an event as it is sent, and as JSON the plain form.
type message struct {
	Format int `json:"format"`
	event
	Pipeline string `json:"pipeline"`
	Lake     string `json:"lake"`
	Summary  string `json:"summary"`
	Details  string `json:"details,omitempty"`
}

func (m message) plain() ([]byte, error) {
	m.Summary = m.summary()
	return json.Marshal(m)
}

func (m message) summary() string {
	causes := clip(sqltext.List(sqltext.Map(m.Causes, cause.String)), maxSummary)
	switch m.Type {
	case recovered:
		return m.Pipeline + " has recovered"
	case sidecarFailed:
		return fmt.Sprintf("%s: the sidecar of %s failed: %s", m.Pipeline, m.Table, causes)
	case sidecarRecovered:
		return fmt.Sprintf("%s: the sidecar of %s passes again", m.Pipeline, m.Table)
	case trial:
		return m.Pipeline + ": this is a test of its alerts"
	default:
		return m.Pipeline + " failed: " + causes
	}
}

func (c cause) String() string {
	switch {
	case c.Check != "":
		return "the check " + strconv.Quote(c.Check)
	case c.Class == killedClass:
		return "a run was killed"
	case c.Class == guardClass:
		return "the row-loss guard stopped " + c.Block
	case c.Block == "":
		return "an error outside its blocks and checks"
	case c.Class == string(fault.Rejected):
		return c.Block + " rejected its data"
	default:
		return "an error in " + c.Block
	}
}

// slackEscapes are the three characters with which a text could link or mention.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (m message) slack() ([]byte, error) {
	lines := []string{m.summary()}
	for _, fact := range [][2]string{{"run", m.Run}, {"time", m.Time.UTC().Format(time.RFC3339)}, {"lake", m.Lake}, {"revision", m.Revision}, {"from", m.Origin}} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+fact[1])
		}
	}
	whole := slackEscapes.Replace(strings.TrimSpace(strings.Join(lines, "\n") + "\n\n" + m.Details))
	text := clip(whole, maxSlack)
	// The cut may have gone through an escape.
	if at := strings.LastIndex(text, "&"); at >= 0 && !strings.Contains(text[at:], ";") {
		text = text[:at] + "…"
	}
	// Names are full of "_" and "*", which are no markup, and a link in an error is not for fetching.
	return json.Marshal(struct {
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: text})
}

func clip(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length]) + "…"
	}
	return text
}
