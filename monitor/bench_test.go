//go:build linux

package monitor_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

// BenchmarkCrossing is one call from the HTTP side's socket, through the monitor
// and its hashing, into an enclave that echoes it, and back. A megabyte is one
// of input and output together.
func BenchmarkCrossing(b *testing.B) {
	for _, size := range []int{32, 500_000, 4_000_000} {
		b.Run(fmt.Sprint(2*size, "B"), func(b *testing.B) {
			o := start(b)
			input := make([]byte, size)
			handle := uint64(anExchange)
			for calls := 1; b.Loop(); calls++ {
				if calls%10_000 == 0 {
					handle++
					o.do(wire.OpOpen, handle, aVersion, nonce)
				}
				request := wire.Request{Op: wire.OpCall, Handle: handle, Body: input}
				if _, err := o.peer.Call(b.Context(), request); err != nil {
					b.Fatal(err)
				}
			}
			allowed := 500*time.Microsecond + time.Duration(2*size)*1500*time.Microsecond/1e6
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(allowed), "x(0.5ms+1.5ms/MB)")
		})
	}
}

// BenchmarkLaunch starts a sandboxed enclave, waits for its statement, and stops it.
func BenchmarkLaunch(b *testing.B) {
	o := start(b)
	o.do(wire.OpDrop, anEnclave, 0, "")
	var stopping time.Duration
	for b.Loop() {
		o.do(wire.OpLaunch, anEnclave, 0, "echo")
		o.load(aVersion, "")
		began := time.Now()
		o.do(wire.OpDrop, anEnclave, 0, "")
		stopping += time.Since(began)
	}
	b.ReportMetric(float64(b.Elapsed()-stopping)/1e6/float64(b.N), "ms/start")
	b.ReportMetric(float64(stopping)/1e6/float64(b.N), "ms/stop")
}
