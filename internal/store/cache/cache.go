// Package cache keeps copies of objects on this machine.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/local"
)

const parallelDownloads = 8

var plainExtension = regexp.MustCompile(`^\.[a-z]{1,10}$`)

// Cache gives immutable objects paths on this machine. Processes may share its folder.
//
// The folder "objects" holds the copies, least recently used first out. A Fetch hands out hard links to them
// in a scratch folder under "held", so eviction cannot take a file from its reader.
type Cache struct {
	objects, held string
	maxBytes      int64

	mu sync.Mutex
	// room is how much this process may add before it measures the folder again.
	room int64
}

// New returns a cache that keeps maxBytes in dir, besides the files in use. It creates nothing until needed.
func New(dir string, maxBytes int64) *Cache {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Cache{objects: filepath.Join(dir, "objects"), held: filepath.Join(dir, "held"), maxBytes: maxBytes}
}

func (c *Cache) entry(s store.Store, name string) string { return c.entryOf(store.URIOf(s, name)) }

func (c *Cache) entryOf(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return filepath.Join(c.objects, hex.EncodeToString(sum[:]))
}

// Fetch returns a path for each name, which stays valid until release is called. The files must not be written to.
// A missing object wraps ErrNotFound. After an error there is nothing to release, and release does nothing.
func (c *Cache) Fetch(ctx context.Context, s store.Store, names []string) (paths []string, release func(), err error) {
	release = func() {}
	paths = make([]string, len(names))
	for i, name := range names {
		if paths[i], err = store.Locate(ctx, s, name); err != nil {
			return nil, release, err
		}
	}
	if !slices.Contains(paths, "") {
		return paths, release, nil
	}
	held, err := c.hold()
	if err != nil {
		return nil, release, fmt.Errorf("preparing the download cache: %w", err)
	}
	release = sync.OnceFunc(func() { _ = held.Remove() }) // What stays goes with the next scratch folder.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	started := map[string]string{}
	for i, name := range names {
		if paths[i] != "" {
			continue
		}
		if started[name] == "" {
			file := filepath.Join(held.Path, strconv.Itoa(i)+plainExtension.FindString(path.Ext(name)))
			started[name] = file
			group.Go(func() error { return c.fetch(ctx, s, name, file) })
		}
		paths[i] = started[name]
	}
	if err := group.Wait(); err != nil {
		release()
		return nil, release, err
	}
	return paths, release, nil
}

// hold makes a folder for files in use.
func (c *Cache) hold() (*local.Scratch, error) {
	if err := errors.Join(os.MkdirAll(c.objects, 0o700), os.MkdirAll(c.held, 0o700)); err != nil {
		return nil, err
	}
	return local.NewScratch(c.held)
}

func (c *Cache) fetch(ctx context.Context, s store.Store, name, file string) error {
	entry := c.entry(s, name)
	if os.Link(entry, file) == nil {
		touch(file)
		return nil
	}
	r, _, err := s.Get(ctx, name, store.Current)
	if err != nil {
		return err
	}
	defer r.Close()
	return store.Describe(c.add(ctx, entry, file, r), "downloading", s, name)
}

// add writes content to file, and enters it in the cache once it is whole and durable.
func (c *Cache) add(ctx context.Context, entry, file string, content io.Reader) error {
	stat, err := local.WriteNew(ctx, file, content, time.Time{})
	if err == nil && os.Link(file, entry) == nil {
		c.added(stat.Size())
	}
	return err
}

// Keep seeds the cache with a file that was just uploaded under the name. If that fails, a later Fetch downloads it.
func (c *Cache) Keep(s store.Store, name, localPath string) {
	f, err := os.Open(localPath)
	if err != nil {
		return
	}
	defer f.Close()
	stat, err := f.Stat()
	if err != nil || stat.Size() > c.maxBytes || location.IsLocal(s.URI()) || os.MkdirAll(c.objects, 0o700) != nil || f.Sync() != nil {
		return
	}
	entry := c.entry(s, name)
	if err := os.Link(localPath, entry); err == nil {
		touch(entry)
		c.added(stat.Size())
	} else if !errors.Is(err, fs.ErrExist) {
		if held, err := c.hold(); err == nil {
			_ = c.add(context.Background(), entry, filepath.Join(held.Path, "copy"), f)
			_ = held.Remove()
		}
	}
}

// Forget removes the copy of an object, which turned out to be damaged.
func (c *Cache) Forget(s store.Store, name string) { _ = os.Remove(c.entry(s, name)) }

// Clear removes every copy, and the files that dead processes held.
func (c *Cache) Clear() error {
	if _, err := os.Stat(c.objects); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	held, err := c.hold()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(c.objects)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(c.objects, entry.Name())))
	}
	return errors.Join(err, held.Remove())
}

func touch(file string) {
	now := time.Now()
	_ = os.Chtimes(file, now, now) // At worst the file is evicted early.
}

// added trims the cache when it may be full. Measuring the folder for every file would take quadratic time.
func (c *Cache) added(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room -= size; c.room < 0 {
		step := c.maxBytes / 16
		c.trim(c.maxBytes - step)
		c.room = step
	}
}

func (c *Cache) trim(limit int64) {
	entries, _ := os.ReadDir(c.objects)
	var files []fs.FileInfo
	for _, entry := range entries {
		if stat, err := entry.Info(); err == nil {
			files = append(files, stat)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		// A file that can never fit must not push out the others.
		if file.Size() <= limit {
			total += file.Size()
		}
		if total > limit || file.Size() > limit {
			_ = os.Remove(filepath.Join(c.objects, file.Name()))
		}
	}
}
