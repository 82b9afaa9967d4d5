package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// Health is how a probe came out.
type Health string

// The states. Only Fail keeps a run from working.
const (
	OK   Health = "ok"
	Warn Health = "warn"
	Fail Health = "fail"
)

// Check is one line of `atlas doctor`. Unless all is well, Detail ends with the remedy.
type Check struct {
	Status  Health `json:"status"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
}

const cleanUpTimeout = 30 * time.Second

// ProbeStore lists, writes, reads, replaces and deletes an object of its own, and tries to break each precondition.
func ProbeStore(ctx context.Context, subject string, s store.Store) []Check {
	p := storeProbe{subject: subject, store: s, name: "atlas-doctor-" + strings.ToLower(rand.Text()), grant: "grant roles/storage.objectUser on the bucket"}
	if location.IsLocal(s.URI()) {
		p.grant = "check the folder's owner and mode"
		// A write would make the folder, so one that is missing is judged by where it would be made.
		if dir := nearestExisting(s.URI()); dir != s.URI() {
			var err error
			if p.store, err = backend.Open(ctx, dir); err != nil {
				return []Check{{Fail, subject, err.Error()}}
			}
			p.add(Warn, "", s.URI()+" does not exist: the first run makes it, if the path is right")
		}
	}
	p.run(ctx)
	return p.findings
}

func nearestExisting(path string) string {
	for {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

type storeProbe struct {
	subject, name, grant string
	store                store.Store
	findings             []Check
}

func (p *storeProbe) add(status Health, aspect, detail string) {
	p.findings = append(p.findings, Check{status, strings.TrimSpace(p.subject + " " + aspect), detail})
}

// may records a lack of the right to do something.
func (p *storeProbe) may(verb string, err error) bool {
	if err != nil {
		p.add(Fail, "access", fmt.Sprintf("cannot %s (%v): %s", verb, err, p.grant))
	}
	return err == nil
}

func (p *storeProbe) write(ctx context.Context, content string, expect store.Generation) (store.Generation, error) {
	info, err := store.Write(ctx, p.store, p.name, []byte(content), expect)
	return info.Generation, err
}

func (p *storeProbe) run(ctx context.Context) {
	if _, err := p.store.List(ctx, store.Range{Prefix: p.name, Shallow: true}); !p.may("list", err) {
		return
	}
	first, err := p.write(ctx, "first", store.Absent)
	created := p.may("write", err)
	var usable bool
	// Even a write that failed may have left the object.
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		err := p.store.Delete(ctx, p.name, store.Current)
		if created && p.may("delete "+p.name+", which is left behind", err) && usable {
			p.add(OK, "access", "can list, read, write, replace and delete in "+p.store.URI())
		}
	}()
	if !created {
		return
	}
	data, _, err := store.Read(ctx, p.store, p.name)
	if err == nil && string(data) != "first" {
		err = errors.New("other bytes came back than were written")
	}
	if !p.may("read", err) {
		return
	}
	_, err = p.write(ctx, "second", first)
	if usable = p.may("replace", err); usable {
		p.preconditions(ctx, first)
	}
}

// preconditions tries what must be refused, given a generation that the object no longer has.
func (p *storeProbe) preconditions(ctx context.Context, stale store.Generation) {
	const remedy = "two runs could lose each other's commits, so use GCS itself or a local disk"
	for _, attempt := range []struct {
		what   string
		expect store.Generation
	}{{"creating an object that exists", store.Absent}, {"replacing an object that has changed", stale}} {
		if _, err := p.write(ctx, attempt.what, attempt.expect); err == nil {
			p.add(Fail, "preconditions", attempt.what+" was allowed: "+remedy)
			return
		} else if !errors.Is(err, store.ErrPrecondition) {
			p.add(Fail, "preconditions", fmt.Sprintf("%s gave an error other than a refusal (%v): try again", attempt.what, err))
			return
		}
	}
	if err := p.store.Delete(ctx, p.name, stale); err == nil {
		p.add(Warn, "preconditions", "enforced on writes and not on deletes, as in some emulators: let only one run work at a time")
	} else if errors.Is(err, store.ErrPrecondition) {
		p.add(OK, "preconditions", "a second create, a stale write and a stale delete were all refused")
	} else {
		p.add(Fail, "preconditions", fmt.Sprintf("a stale delete gave an error other than a refusal (%v): %s", err, p.grant))
	}
}
