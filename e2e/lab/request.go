package lab

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// Request is one request over a Link.
type Request struct {
	Time         time.Time
	Method, Path string
	Query        url.Values
	Watch        bool
	// Code is 0 until the API server has answered.
	Code int
	// Pending holds until the answer begins, and Open while it is being read.
	Pending, Open bool
	// Reopened marks a watch that only goes on where an earlier one ended.
	Reopened bool
	// Bytes of the answer as the server sent them, the same Unpacked, and a watch's Events, as far as they have been read.
	Bytes, Unpacked, Events int
	// Bookmarks are those of the Events that carry no change. The API server sends one a minute on each watch.
	Bookmarks int
}

func (r Request) String() string {
	if len(r.Query) == 0 {
		return r.Method + " " + r.Path
	}
	return r.Method + " " + r.Path + "?" + r.Query.Encode()
}

func describe(request *http.Request) *Request {
	query := request.URL.Query()
	return &Request{Time: time.Now(), Method: request.Method, Path: request.URL.Path, Query: query, Watch: query.Get("watch") == "true"}
}

// subject is the same for the listings and watches of one set of objects.
func (r Request) subject() string {
	return r.Path + "?" + r.Query.Get("labelSelector") + "&" + r.Query.Get("fieldSelector")
}

// reopens tells whether r is a watch that follows a watch of the same objects, and does not ask for them anew.
func (r Request) reopens(earlier []*Request) bool {
	if !r.Watch || r.Query.Has("sendInitialEvents") {
		return false
	}
	for _, last := range slices.Backward(earlier) {
		if last.subject() == r.subject() {
			return last.Watch
		}
	}
	return false
}

// meteredBody counts what is read. A watch event is a line of JSON, or protobuf after its length.
type meteredBody struct {
	io.ReadCloser
	// unpacker is set for a compressed answer.
	unpacker func() (*gzip.Reader, error)
	link     *Link
	record   *Request
	open     context.Context
	finish   func()

	framed    bool
	header    []byte
	frameLeft int
}

func (b *meteredBody) Read(buffer []byte) (int, error) {
	n, err := b.unpack(buffer)
	if b.open.Err() != nil {
		return 0, errCut
	}
	b.link.mu.Lock()
	defer b.link.mu.Unlock()
	b.record.Unpacked += n
	if b.record.Watch {
		b.record.Events += b.countEvents(buffer[:n])
		b.record.Bookmarks += bytes.Count(buffer[:n], []byte(watch.Bookmark))
	}
	return n, err
}

func (b *meteredBody) unpack(buffer []byte) (int, error) {
	if b.unpacker == nil {
		return wire{b}.Read(buffer)
	}
	unpacker, err := b.unpacker()
	if err != nil {
		return 0, err
	}
	return unpacker.Read(buffer)
}

// wire is the answer as the server sent it.
type wire struct{ body *meteredBody }

func (w wire) Read(buffer []byte) (int, error) {
	n, err := w.body.ReadCloser.Read(buffer)
	w.body.link.mu.Lock()
	defer w.body.link.mu.Unlock()
	w.body.record.Bytes += n
	return n, err
}

func (b *meteredBody) countEvents(data []byte) (events int) {
	if !b.framed {
		return bytes.Count(data, []byte("\n"))
	}
	for len(data) > 0 {
		if skip := min(b.frameLeft, len(data)); skip > 0 {
			data, b.frameLeft = data[skip:], b.frameLeft-skip
			continue
		}
		if b.header, data = append(b.header, data[0]), data[1:]; len(b.header) == 4 {
			b.frameLeft, b.header = int(binary.BigEndian.Uint32(b.header)), b.header[:0]
			events++
		}
	}
	return events
}

func (b *meteredBody) Close() error {
	defer b.finish()
	b.link.mu.Lock()
	b.record.Open = false
	b.link.mu.Unlock()
	return b.ReadCloser.Close()
}
