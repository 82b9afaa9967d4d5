package local

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	scratchPrefix = "atlas-scratch-"
	// scratchLock is locked for as long as the folder's process lives.
	scratchLock = ".lock"
)

// Scratch is a folder of temporary files that does not outlast its process for long, however that ends.
type Scratch struct {
	// Path is absolute.
	Path string
	lock *os.File
}

// NewScratch makes a scratch folder in parent, or in the system's place for "", and removes those of dead processes there.
func NewScratch(parent string) (*Scratch, error) {
	if parent == "" {
		parent = os.TempDir()
	}
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	sweepScratch(parent)
	s := &Scratch{}
	if s.Path, err = os.MkdirTemp(parent, scratchPrefix); err != nil {
		return nil, err
	}
	// The file gets its name once it is locked, so that nobody finds it free.
	if s.lock, err = os.CreateTemp(s.Path, scratchLock); err == nil {
		// Where locks do not work, no other process gets this one either.
		_, _ = tryLock(s.lock)
		err = os.Rename(s.lock.Name(), filepath.Join(s.Path, scratchLock))
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// Remove deletes the folder and all in it.
func (s *Scratch) Remove() error {
	defer s.lock.Close()
	return os.RemoveAll(s.Path)
}

// sweepScratch is housekeeping, and fails nothing.
func sweepScratch(parent string) {
	_, names, _ := readFolder(parent)
	for _, name := range names {
		if path := filepath.Join(parent, name); strings.HasPrefix(name, scratchPrefix) && ownFolder(path) && ownerless(path) {
			_ = os.RemoveAll(path)
		}
	}
}

func ownFolder(path string) bool {
	stat, err := os.Lstat(path)
	if err != nil || !stat.IsDir() {
		return false
	}
	sys, ok := stat.Sys().(*syscall.Stat_t)
	return ok && int(sys.Uid) == os.Geteuid()
}

func ownerless(path string) bool {
	lock, err := os.OpenFile(filepath.Join(path, scratchLock), os.O_RDWR, 0)
	if err != nil {
		// Its process was killed while making or removing it, or is making it now.
		return missing(err) && untouchedFor(path, abandonedAfter)
	}
	defer lock.Close()
	free, _ := tryLock(lock)
	return free
}
