package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	lockPoll     = 2 * time.Millisecond
	lockPatience = time.Minute
)

func openFolder(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}

// makeFolder is os.MkdirAll, with every new folder made durable in its parent.
func makeFolder(path string) error {
	if stat, err := os.Stat(path); err == nil {
		if !stat.IsDir() {
			return fmt.Errorf("%s is a file, where a folder is needed", path)
		}
		return nil
	}
	parent := filepath.Dir(path)
	if parent != path {
		if err := makeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(parent)
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// tryLock takes the lock that closing f gives up, unless somebody holds it.
func tryLock(f *os.File) (bool, error) {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("locking %s: %w", f.Name(), err)
	}
	return true, nil
}

// lockFolder waits for the folder's lock. It polls, because a blocked flock cannot be cancelled.
func lockFolder(ctx context.Context, path string) (*os.File, error) {
	folder, err := openFolder(path)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(lockPatience)
	for {
		locked, err := tryLock(folder)
		if locked {
			return folder, nil
		}
		if err == nil && time.Now().After(deadline) {
			err = fmt.Errorf("another process has held the lock on %s for %s: resume or end it", path, lockPatience)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			folder.Close()
			return nil, err
		}
		time.Sleep(lockPoll)
	}
}
