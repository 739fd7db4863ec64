package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/sirupsen/logrus"
)

// recheckInterval covers what inotify misses: a mount over the folder, a link's target,
// or a host that has run out of watches.
const recheckInterval = 10 * time.Second

// packagesSuffix names the file beside a sentinel in which Debian lists the packages, a moment later.
const packagesSuffix = ".pkgs"

func fileExists(path string) (bool, error) {
	_, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return false, fmt.Errorf("looking for the sentinel: %w", err)
	}
	return err == nil, nil
}

func watchFile(ctx context.Context, path string, recheck time.Duration, changed func(), log logrus.FieldLogger) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	ticker := time.NewTicker(recheck)
	defer ticker.Stop()
	for ctx.Err() == nil {
		watcher, err := watchFolders(path)
		if err != nil {
			log.WithError(err).Warnf("cannot watch for %s; looking every %s instead", path, recheck)
			followEvents(ctx, path, nil, nil, ticker.C, changed)
			return
		}
		followEvents(ctx, path, watcher.Events, watcher.Errors, ticker.C, changed)
		_ = watcher.Close()
	}
}

// watchFolders watches each folder on the way to path that exists, from the top, so that none
// can appear unseen.
func watchFolders(path string) (*fsnotify.Watcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for i := range len(path) {
		if path[i] != filepath.Separator {
			continue
		}
		if err := watcher.Add(path[:i+1]); errors.Is(err, syscall.ENOSPC) {
			_ = watcher.Close()
			return nil, err
		}
	}
	return watcher, nil
}

// followEvents returns when the watches have to be made anew.
func followEvents(ctx context.Context, path string, events <-chan fsnotify.Event, failures <-chan error, ticks <-chan time.Time, changed func()) {
	var existed bool
	report := func() {
		existed, _ = fileExists(path)
		changed()
	}
	report() // the file may have come while nothing watched
	for {
		select {
		case <-ctx.Done():
			return
		case <-failures:
			return
		case <-ticks:
			if exists, _ := fileExists(path); exists != existed {
				report()
			}
		case event := <-events:
			name := filepath.Clean(event.Name)
			if name == path || name == path+packagesSuffix {
				report()
			} else if strings.HasPrefix(path, name+string(filepath.Separator)) && event.Op != fsnotify.Chmod {
				return
			}
		}
	}
}
