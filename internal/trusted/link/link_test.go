package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

func connect(t *testing.T, handler Handler) (caller, server *Peer) {
	a, b := net.Pipe()
	caller, server = New(a, nil), New(b, handler)
	t.Cleanup(caller.Close)
	return caller, server
}

func TestRepliesFindTheirCallers(t *testing.T) {
	const callers = 200
	var arrived, done sync.WaitGroup
	arrived.Add(callers)
	caller, _ := connect(t, func(_ context.Context, r wire.Request) ([]byte, error) {
		arrived.Done()
		arrived.Wait() // all are in flight at once
		if r.Handle%2 == 1 {
			return nil, fmt.Errorf("odd: %w", wire.Refuse(wire.Gone, "%d", r.Handle))
		}
		return r.Body, nil
	})
	for i := range uint64(callers) {
		done.Go(func() {
			body := bytes.Repeat([]byte{byte(i)}, int(i)*1000)
			reply, err := caller.Call(t.Context(), wire.Request{Handle: i, Body: body})
			answered := bytes.Equal(reply, body)
			if i%2 == 1 {
				answered = wire.CodeOf(err) == wire.Gone && err.Error() == fmt.Sprint("odd: ", i)
			}
			if !answered {
				t.Errorf("call %d: %d bytes, %v", i, len(reply), err)
			}
		})
	}
	done.Wait()
}

func TestCancellingReachesTheHandler(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	caller, _ := connect(t, func(ctx context.Context, _ wire.Request) ([]byte, error) {
		cancel()
		<-ctx.Done()
		close(cancelled)
		return nil, nil
	})
	if _, err := caller.Call(ctx, wire.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-cancelled
}

func TestClosingFailsEveryCall(t *testing.T) {
	called := make(chan struct{})
	caller, server := connect(t, func(context.Context, wire.Request) ([]byte, error) {
		close(called)
		<-t.Context().Done()
		return nil, nil
	})
	go func() {
		<-called
		server.Close()
	}()
	for range 2 {
		if _, err := caller.Call(t.Context(), wire.Request{}); !errors.Is(err, ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOversizedMessagesSpareTheLink(t *testing.T) {
	big := make([]byte, wire.MaxMessage+1)
	caller, _ := connect(t, func(_ context.Context, r wire.Request) ([]byte, error) { return big[:r.Handle], nil })
	if _, err := caller.Call(t.Context(), wire.Request{Body: big}); wire.CodeOf(err) != wire.TooLarge {
		t.Errorf("input: %v", err)
	}
	if _, err := caller.Call(t.Context(), wire.Request{Handle: uint64(len(big))}); wire.CodeOf(err) != wire.Invalid {
		t.Errorf("output: %v", err)
	}
	if reply, err := caller.Call(t.Context(), wire.Request{Handle: 1}); len(reply) != 1 {
		t.Errorf("afterwards: %v", err)
	}
}

func TestAFalseLengthIsRefusedUnread(t *testing.T) {
	header := append([]byte{1, 1, 0, 0, 0xff, 0xff, 0xff, 0xff}, make([]byte, 24)...)
	if _, err := readFrame(bytes.NewReader(header)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func FuzzFrame(f *testing.F) {
	var seed bytes.Buffer
	request := wire.Request{Op: wire.OpCall, Handle: 2, Parent: 3, Body: []byte("x")}
	_ = (&frame{kind: kindRequest, call: 1, Request: request}).write(&seed)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := readFrame(bytes.NewReader(data))
		var again bytes.Buffer
		if err == nil && (read.write(&again) != nil || !bytes.HasPrefix(data, again.Bytes())) {
			t.Error("the frame has a second encoding")
		}
	})
}

func TestOnlyAStalledWriteEndsTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		caller := New(ours, nil)
		time.Sleep(10 * writeTimeout) // an idle link stays up

		began := time.Now()
		_, err := caller.Call(t.Context(), wire.Request{Op: wire.OpCall})
		if !errors.Is(err, ErrClosed) || !errors.Is(caller.Wait(), errStalled) {
			t.Errorf("the call got %v, and the link ended with %v", err, caller.Wait())
		}
		if waited := time.Since(began); waited < writeTimeout || waited > 2*writeTimeout {
			t.Errorf("the link ended after %v", waited)
		}
	})
}
