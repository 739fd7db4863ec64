package host

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never true: " + what)
		}
	}
}

// follow looks at the file only when told to, as the agent does.
func follow(t *testing.T, path string, recheck time.Duration) (await func(what string, present bool)) {
	var seen atomic.Value
	log, _ := test.NewNullLogger()
	go watchFile(t.Context(), path, recheck, func() {
		present, _ := fileExists(path)
		seen.Store(present)
	}, log)
	return func(what string, present bool) {
		t.Helper()
		eventually(t, what, func() bool { return seen.Load() == present })
	}
}

func TestTheWatchSurvivesAMissingOrReplacedFolder(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "var", "run", "reboot-required")
	await := follow(t, path, time.Hour)
	await("the watch starts", false)
	for _, remove := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return os.RemoveAll(filepath.Dir(path)) },
		func() error { return os.Rename(filepath.Join(dir, "var"), filepath.Join(dir, "old")) },
		func() error { return os.Remove(path) },
	} {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, nil, 0o600))
		await("the file is seen", true)
		must(t, remove())
		await("the file is missed", false)
	}
}

func TestTheWatchFollowsALinkedFolder(t *testing.T) {
	run, link := t.TempDir(), filepath.Join(t.TempDir(), "run")
	must(t, os.Symlink(run, link))
	await := follow(t, filepath.Join(link, "reboot-required"), time.Hour)
	await("the watch starts", false)
	must(t, os.WriteFile(filepath.Join(run, "reboot-required"), nil, 0o600))
	await("the file is seen", true)
}

func TestWhatCannotBeWatchedIsFoundByLooking(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	await := follow(t, link, 10*time.Millisecond)
	await("the watch starts", false)
	must(t, os.WriteFile(target, nil, 0o600))
	await("the file is seen", true)
}
