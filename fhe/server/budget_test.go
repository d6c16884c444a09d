package server

import (
	"errors"
	"testing"
	"time"

	"github.com/argos/argos/enclave"
)

// Had it gone on, a run that lost its sums would take its next ciphertexts for a new request.
func TestARevokedExchangeIsRefusedForGood(t *testing.T) {
	must(call(bare, relinearization))
	x := bare.Open().(*exchange)
	defer x.Close()
	must(x.Call(t.Context(), square(nil)))

	heldMemory.Now = func() time.Time { return time.Now().Add(time.Hour) }
	defer func() { heldMemory.Now = time.Now }()
	whole := heldMemory.Lease(func() {})
	if err := whole.Reserve(heldMemory.Size, heldMemory.Size); err != nil {
		t.Fatal(err)
	}
	whole.End()
	if _, err := x.Call(t.Context(), square(nil)); !errors.Is(err, enclave.ErrBusy) || x.run != nil {
		t.Errorf("got %v, and the run %v", err, x.run)
	}
}
