package summary_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/protocol/summary"
)

const hostile = "</code></table>\n\n# big [link](https://example.com) @someone <img src=x> |\r```\n```` \x1b[2J"

// outsideCode returns the page without its fenced blocks and code elements.
func outsideCode(page string) string {
	var outside []string
	fence := ""
	for line := range strings.SplitSeq(page, "\n") {
		switch trimmed := strings.TrimSpace(line); {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = strings.TrimRight(line, "abcdefghijklmnopqrstuvwxyz")
		case fence == "":
			outside = append(outside, regexp.MustCompile(`<code>[^<]*</code>`).ReplaceAllString(line, ""))
		case strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, "`") == "":
			fence = ""
		}
	}
	return strings.Join(outside, "\n")
}

func TestDataStaysTextOnTheJobPage(t *testing.T) {
	failure := &schedule.Error{Message: hostile + "\n````\n@someone"}
	record := schedule.Record{
		Header: schedule.Header{ID: "id", Pipeline: "p", Mode: "backfill", Lake: hostile, Source: hostile, Revision: hostile},
		Status: schedule.Failed, Options: schedule.Options{Where: hostile}, Error: failure,
		Blocks: []schedule.Result{
			{Block: hostile, Status: schedule.Succeeded, Strategy: hostile, Reason: hostile, Target: hostile, Notes: []string{hostile}},
			{Block: "b", Status: schedule.Failed, Error: failure, Checks: []schedule.Check{{Name: hostile, Failed: 1}}},
		},
	}
	var page strings.Builder
	summary.Markdown(&page, record, "atlas replay id")
	summary.Markdown(&page, schedule.Record{Header: schedule.Header{Pipeline: hostile}, Error: failure}, "")
	summary.MarkdownCommand(&page, hostile, 2, failure.Message)

	outside := outsideCode(page.String())
	for _, text := range []string{"big", "example.com", "@someone", "<img"} {
		assert.Contains(t, page.String(), text)
		assert.NotContains(t, outside, text)
	}
	assert.Contains(t, outside, "failed with exit code 2")
	assert.Contains(t, page.String(), "```sh\natlas replay id\n```")
	assert.NotContains(t, page.String(), "\x1b")
	assert.NotContains(t, page.String(), "\r")
}

func TestLongOutputKeepsItsStartAndEnd(t *testing.T) {
	var page strings.Builder
	summary.MarkdownCommand(&page, "vacuum", 1, "first\n"+strings.Repeat("é\n", 1<<20)+"last")
	assert.Less(t, page.Len(), 100<<10)
	assert.Regexp(t, `(?s)first.*bytes left out.*last`, page.String())
}
