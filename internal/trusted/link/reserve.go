package link

import (
	"sync"
	"sync/atomic"
)

// A process is busy once it has read many large calls, or has many of any size
// in flight. Until then it keeps its heap small.
const (
	largeBody = 64 << 10
	manyLarge = 32
	manyCalls = 256
)

var largeCalls atomic.Int64

func countLargeCall() {
	if largeCalls.Add(1) == manyLarge {
		reserveHeap()
	}
}

// reserveHeap keeps an untouched allocation, which raises the collector's goal.
// These processes have little live data, so on a busy link they would otherwise
// collect all the time, and give pages back only to fault them in again.
var reserveHeap = sync.OnceValue(func() []byte { return make([]byte, 24<<20) })
