// Package parallel spreads a loop over the cores: call [For] or [Ranges].
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls f(0) to f(n-1), starting them in order, and returns when all have returned.
func For(n int, f func(i int)) {
	var next atomic.Int64
	work := func() {
		for {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			f(i)
		}
	}
	count := min(n, runtime.GOMAXPROCS(0))
	if count <= 1 {
		work()
		return
	}
	// The caller only waits. The scheduler keeps the newest goroutine for the caller's
	// core, and another core would sleep before it took that one.
	var workers sync.WaitGroup
	for range count {
		workers.Go(work)
	}
	workers.Wait()
}

// Ranges is [For] over consecutive ranges of at most size indexes that cover [0, n).
func Ranges(n, size int, f func(from, to int)) {
	For((n+size-1)/size, func(i int) { f(i*size, min((i+1)*size, n)) })
}
