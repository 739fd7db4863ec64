package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
)

const secret = "s3cretT0ken"

func start(t *testing.T, handler http.HandlerFunc) (*Notifier, *test.Hook, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, err := ParseURL(fmt.Sprintf(`"generic+http://user:%[1]s@%[2]s/%[1]s?key=%[1]s"`, secret, server.Listener.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	log, hook := test.NewNullLogger()
	n, err := New(Settings{URL: address, Drain: "Draining %s", Reboot: "", Uncordon: "%s is 100%% back"}, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n, hook, server
}

func TestMessagesArriveInOrder(t *testing.T) {
	received := make(chan string, 10)
	n, _, _ := start(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- string(body)
	})
	n.Draining("a", "")
	n.Rebooting("a")
	n.Problem("disk 100%s full")
	n.Recovered("a", "")
	n.Flush(t.Context())
	var got []string
	for len(received) > 0 {
		got = append(got, <-received)
	}
	if want := []string{"Draining a", "disk 100%s full", "a is 100% back"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFailuresAreLoggedWithoutTheSecret(t *testing.T) {
	n, hook, server := start(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no hook at "+r.URL.String(), http.StatusNotFound)
	})
	n.Draining("a", "")
	n.Flush(t.Context())
	server.Close()
	n.Draining("a", "")
	n.Flush(t.Context())
	entries := hook.AllEntries()
	if len(entries) != 2 {
		t.Fatalf("got %d log entries", len(entries))
	}
	for i, cause := range []string{"404", "connection refused"} {
		if line, _ := entries[i].String(); !strings.Contains(line, cause) || strings.Contains(line, secret) {
			t.Errorf("got %q, want %q and no secret", line, cause)
		}
	}
}

func TestAReceiverThatHangsHoldsNothingUp(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	n, hook, _ := start(t, func(http.ResponseWriter, *http.Request) { <-release })
	n.timeout = 50 * time.Millisecond
	n.Draining("a", "")
	n.Flush(t.Context())
	if entry := hook.LastEntry(); entry == nil || !strings.Contains(entry.Message, "failed") {
		t.Fatalf("got %v", entry)
	}
	n.timeout = time.Hour
	for range queueLength + 2 {
		n.Draining("a", "")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	n.Flush(ctx)
	if entry := hook.LastEntry(); !strings.Contains(entry.Message, "dropped") {
		t.Errorf("got %q", entry.Message)
	}
	n.Close()
	n.Flush(t.Context())
}

func TestBadURLsAreRefusedWithoutTheSecret(t *testing.T) {
	for _, pattern := range []string{"%s", "%s://x", "https://127.0.0.1/%s", "slack://%s", "discord://%s", "telegram://%s@telegram", "smtp://u:%s@127.0.0.1:port", "generic://u:%s%%zz@127.0.0.1", "teams+https://127.0.0.1/%s", "teams://a@b/%s/c?host=example.invalid"} {
		_, err := ParseURL(fmt.Sprintf(pattern, secret))
		if err == nil || strings.Contains(strings.ToLower(err.Error()), strings.ToLower(secret)) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestATokenIsRedactedInsideALongerWord(t *testing.T) {
	got := URL("telegram://123456:a%2Fb@telegram").redact(errors.New("no bot123456:a/b\nthere"))
	if want := "no ***:***/*** there"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckingAURLSendsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s", r.URL) }))
	defer server.Close()
	for _, pattern := range []string{"matrix://user:password@%s/?disableTLS=yes", "generic+http://%s/", "ntfy://%s/topic?scheme=http"} {
		if _, err := ParseURL(fmt.Sprintf(pattern, server.Listener.Addr())); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestSlackHookBecomesAURL(t *testing.T) {
	const token = "T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX"
	if got, err := ParseSlackHook("'https://slack.example/services/" + token + "'"); err != nil || got != "slack://"+token || got.String() != "slack" {
		t.Errorf("got %q, %v", string(got), err)
	}
}

func TestTemplates(t *testing.T) {
	for text, want := range map[string]string{"%s down": "a down", "%[1]s, %[1]q": `a, "a"`, "a node reboots": "a node reboots", "100%%!": "100%!", "%v!": "a!"} {
		if template, err := ParseTemplate(text); err != nil || template.For("a") != want {
			t.Errorf("%q: got %q, %v", text, template.For("a"), err)
		}
	}
	for _, text := range []string{"%d", "%s and %s", "%s at 100%", "100%! %s"} {
		if _, err := ParseTemplate(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
