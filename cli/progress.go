package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/protocol/summary"
)

const redrawEvery = 100 * time.Millisecond

// progress keeps one line of a terminal up to date while a run lasts, and prints each run's summary.
type progress struct {
	app *app
	// terminal is nil if standard error is not one.
	terminal *os.File
	done     chan struct{}

	mutex        sync.Mutex
	run          schedule.Header
	total, ended int
	running      []string
	printed      bool
}

func (a *app) newProgress() *progress {
	p := &progress{app: a, done: make(chan struct{})}
	if p.terminal = terminal(a.stderr); p.terminal != nil {
		go p.animate()
	}
	return p
}

// terminal returns nil unless a person reads what is written.
func terminal(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
}

func (p *progress) stop() { close(p.done) }

func (p *progress) animate() {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.done:
			return
		case <-ticker.C:
			p.update(func() {})
		}
	}
}

// update changes the state and draws it.
func (p *progress) update(change func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.terminal != nil && p.total > 0 {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
	change()
	if p.terminal == nil || p.total == 0 {
		return
	}
	const barWidth = 20
	filled := barWidth * p.ended / p.total
	line := []rune(fmt.Sprintf("%s [%s%s] %d/%d %.1fs %s", p.run.Pipeline, strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled),
		p.ended, p.total, time.Since(p.run.Started).Seconds(), strings.Join(p.running, ", ")))
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 && len(line) >= width {
		line = line[:width-1]
	}
	fmt.Fprint(p.terminal, string(line))
}

func (p *progress) Began(run schedule.Header, blocks int) {
	p.update(func() { p.run, p.total, p.ended = run, blocks, 0 })
}

func (p *progress) Started(block string) {
	p.update(func() { p.running = append(p.running, block) })
}

func (p *progress) Ended(result schedule.Result) {
	p.update(func() {
		p.ended++
		p.running = slices.DeleteFunc(p.running, func(block string) bool { return block == result.Block })
	})
}

func (p *progress) Finished(record schedule.Record) {
	p.update(func() {
		p.total = 0
		// The first error is printed on the way out.
		if p.app.json || record.ID == "" && record.Pause == nil && !p.printed {
			return
		}
		if p.printed {
			fmt.Fprintln(p.app.stdout)
		}
		p.printed = true
		summary.Text(p.app.stdout, record)
	})
}
