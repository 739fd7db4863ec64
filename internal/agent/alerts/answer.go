package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// maxAnswer ends a runaway query. An answer is read item by item, so only maxItem is in memory at one time.
	maxAnswer = 64 << 20
	maxItem   = 1 << 20
)

var errNotTheAPI = errors.New("the answer is not from its API; is it a login page, or the wrong path?")

// answer is a JSON body that is read as it arrives.
type answer struct {
	status  int
	decoder *json.Decoder
	body    *boundedBody
}

type boundedBody struct {
	io.ReadCloser
	ctx           context.Context
	total, inItem int
	// failure is why the body could not be read, as opposed to not understood.
	failure error
}

func newAnswer(ctx context.Context, status int, body io.ReadCloser) answer {
	bounded := &boundedBody{ReadCloser: body, ctx: ctx}
	return answer{status, json.NewDecoder(bounded), bounded}
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.total, b.inItem = b.total+n, b.inItem+n
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		b.failure = steadyCause(b.ctx, err)
	case b.total > maxAnswer:
		b.failure = fmt.Errorf("its answer is larger than %d MiB", maxAnswer>>20)
	case b.inItem > maxItem:
		b.failure = fmt.Errorf("an item of its answer is larger than %d MiB", maxItem>>20)
	default:
		return n, err
	}
	return 0, b.failure
}

// eachMember reads an object. read must consume the value of the member that it is given.
func (a answer) eachMember(read func(name string) error) error {
	return a.within('{', func() error {
		token, err := a.decoder.Token()
		name, isName := token.(string)
		if err != nil || !isName {
			return errNotTheAPI
		}
		return read(name)
	})
}

// eachItem reads an array, and decodes each of its items.
func eachItem[Item any](a answer, visit func(Item) error) error {
	return a.within('[', func() error {
		var item Item
		if err := a.decoder.Decode(&item); err != nil {
			return err
		}
		a.body.inItem = 0
		return visit(item)
	})
}

// errNull is for a null where an object or an array was expected. Reading can go on after it.
var errNull = errors.New("null")

func (a answer) within(opening json.Delim, readOne func() error) error {
	switch token, err := a.decoder.Token(); {
	case err == nil && token == nil:
		return errNull
	case token != opening:
		return errNotTheAPI
	}
	for a.decoder.More() {
		if err := readOne(); err != nil {
			return err
		}
	}
	_, err := a.decoder.Token()
	return err
}

func (a answer) close() { _ = a.body.Close() }

func (a answer) skip() error { return a.decoder.Decode(new(json.RawMessage)) }

// finish takes the outcome of reading the answer's one value, and fails if that was not the whole answer.
func (a answer) finish(err error) error {
	if err == nil {
		if _, err = a.decoder.Token(); errors.Is(err, io.EOF) {
			return nil
		}
	}
	if a.body.failure != nil {
		return a.body.failure
	}
	return errNotTheAPI
}
