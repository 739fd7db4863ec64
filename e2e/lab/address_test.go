package lab

import (
	"net"
	"net/http/httptest"
	"testing"
)

func TestAReservedAddressIsFreeForItsOwnerAlone(t *testing.T) {
	address, err := ReserveAddress()
	if err != nil {
		t.Fatal(err)
	}
	if reserve(address) == nil {
		t.Errorf("%s was reserved twice", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}

func TestAnAddressWithAListenerIsNotReserved(t *testing.T) {
	server := httptest.NewServer(nil)
	defer server.Close()
	if address := server.Listener.Addr().String(); reserve(address) == nil {
		t.Errorf("%s was reserved", address)
	}
}

func TestAClosedListenerFreesItsAddressWhileACopyIsOpen(t *testing.T) {
	address, err := ReserveAddress()
	if err != nil {
		t.Fatal(err)
	}
	first, err := Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := first.File()
	if err != nil {
		t.Fatal(err)
	}
	defer inherited.Close()
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second, err := Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	_ = second.Close()
}
