package summary

import (
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/atlas/atlas/internal/protocol/schedule"
)

// maxFenced keeps a page well below the 1 MiB at which GitHub drops a step's summary.
const maxFenced = 64 << 10

// Markdown writes a run for the page of a GitHub job, with the shell commands that replay it if there are any.
// Text from data stands only in code elements and fenced blocks, where it cannot become markup, a link or a mention.
func Markdown(w io.Writer, r schedule.Record, replay string) {
	if r.ID == "" {
		fmt.Fprintf(w, "<h2>%s did not start</h2>\n\n", Code(r.Pipeline))
		Fence(w, "text", whyNotStarted(r))
		return
	}
	fmt.Fprintf(w, "<h2>%s</h2>\n\n<table>\n", html.EscapeString(Line(Outcome(r))))
	for _, f := range Facts(r) {
		fmt.Fprintf(w, "<tr><th align=\"left\">%s</th><td>%s</td></tr>\n", f.Name, Code(f.Value))
	}
	fmt.Fprint(w, "</table>\n\n<table>\n<tr>")
	for _, heading := range Headings {
		fmt.Fprintf(w, "<th>%s</th>", strings.ToLower(heading))
	}
	fmt.Fprint(w, "</tr>\n")
	for _, b := range r.Blocks {
		fmt.Fprint(w, "<tr>")
		for i, cell := range Cells(b) {
			if i < 2 {
				fmt.Fprintf(w, "<td>%s</td>", Code(cell))
			} else {
				fmt.Fprintf(w, "<td align=\"right\">%s</td>", html.EscapeString(cell))
			}
		}
		fmt.Fprint(w, "</tr>\n")
	}
	fmt.Fprint(w, "</table>\n\n")
	if r.Error != nil {
		Fence(w, "text", r.Error.Message)
	}
	Fence(w, "text", strings.Join(Remarks(r), "\n"))
	if replay != "" {
		fmt.Fprint(w, "To repeat this run with read access only:\n\n")
		Fence(w, "sh", replay)
	}
}

// MarkdownCommand writes what a command printed for the page of a GitHub job.
func MarkdownCommand(w io.Writer, command string, exitCode int, output string) {
	outcome := "succeeded"
	if exitCode != 0 {
		outcome = fmt.Sprint("failed with exit code ", exitCode)
	}
	fmt.Fprintf(w, "<h2>%s %s</h2>\n\n", Code(command), outcome)
	Fence(w, "text", output)
}

// Code returns an HTML code element. It stays on one line, because a blank line would end the HTML block and let Markdown in.
func Code(text string) string { return "<code>" + html.EscapeString(Line(text)) + "</code>" }

// Fence writes text between fences longer than any run of backticks in it.
func Fence(w io.Writer, language, text string) {
	if text = strings.TrimRight(text, "\n"); text == "" {
		return
	}
	if len(text) > maxFenced {
		// The end of an output is where its error is.
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:maxFenced/2], len(text)-maxFenced, text[len(text)-maxFenced/2:])
	}
	lines := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	marks := strings.Repeat("`", longest+1)
	fmt.Fprintf(w, "%s%s\n%s\n%s\n\n", marks, language, strings.Join(lines, "\n"), marks)
}
