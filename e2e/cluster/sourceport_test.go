package cluster

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
)

// sourcePortOf returns a function that sends a request, and says from which port it came.
func sourcePortOf(t *testing.T) func() int {
	ports := make(chan int, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		ports <- int(netip.MustParseAddrPort(request.RemoteAddr).Port())
	}))
	t.Cleanup(server.Close)
	return func() int {
		must(t, get(t.Context(), server.URL))
		return <-ports
	}
}

func TestNoSourcePortIsRepeatedInAMinuteOfTraffic(t *testing.T) {
	send, seen := sourcePortOf(t), map[int]bool{}
	for i := range 6000 {
		port := send()
		if seen[port] {
			t.Fatalf("request %d came from port %d again", i, port)
		}
		seen[port] = true
	}
}

func TestASourcePortThatIsInUseIsPassedOver(t *testing.T) {
	send := sourcePortOf(t)
	next := send() + 1
	// If this fails, another program has the port, which does as well.
	if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: next}); err == nil {
		defer listener.Close()
	}
	if port := send(); port == next {
		t.Errorf("the request came from port %d", port)
	}
}
