// Package fleet runs Argos on many machines, joined by NATS with JetStream.
//
// [RunGateway] serves the HTTP API and keeps nothing. [RunWorker] runs one
// machine's enclaves under its own TPM. Clients verify each worker directly, so
// nothing here is trusted: a fault in it can stop an answer, and cannot forge one.
//
// Calls and announcements travel on core NATS, on the subjects below. Whatever
// must outlive a process is in a stream. NATS does all the replication and
// consensus.
package fleet

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/argos/argos/transcript"
)

// The version in the prefix covers every message and everything stored.
const (
	prefix          = "argos.v1."
	subjectPresence = prefix + "presence" // workers announce themselves
	subjectRollCall = prefix + "rollcall" // a new gateway asks them to
	queueWorkers    = "workers"
)

const (
	// heartbeat is how often a worker announces itself, and says that a call is still running.
	heartbeat = time.Second
	// After maxMissedHeartbeats a peer counts as down. Counting heartbeats, not time,
	// spares the others when the counting process itself stalls.
	maxMissedHeartbeats = 5
)

// openSubject has a queue group of the workers that hold one statement.
func openSubject(service string, statement transcript.Digest) string {
	return prefix + "open." + hex.EncodeToString([]byte(service)) + "." + statement.String()
}

func workerSubject(id string) string { return prefix + "worker." + id }

// aliveSubject is answered for as long as a worker runs or a change is under way.
func aliveSubject(id string) string { return prefix + "alive." + id }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
