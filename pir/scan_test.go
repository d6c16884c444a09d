//go:build linux

package pir_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/transcript"
)

// The operator refuses two attempts as busy, and keeps what each sent.
func TestScanUsesNoSecretTwiceAcrossRetries(t *testing.T) {
	records := make([]dataset.Record, 100)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, "%04d", i)
	}
	path := save(t, dataset.Header{Kind: dataset.Indexed, Scheme: dataset.Scan}, records)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"numbers": path}})

	var inputs [][]byte
	var statement transcript.Statement
	busy := cheat.Response{
		Status: http.StatusServiceUnavailable,
		Header: http.Header{"Retry-After": {"0"}},
		Body:   []byte(`{"type": "urn:argos:problem:busy"}`),
	}
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		if !r.IsCall() {
			return honest(r)
		}
		inputs = append(inputs, r.Body)
		if len(inputs) <= 2 {
			return busy
		}
		return honest(r)
	}).Client(client.OnVerified(func(r []*client.Result) { statement = r[0].Receipt.Statement }))

	for range 2 {
		if got := must(pir.GetIndex(t.Context(), c, "numbers", 7, 7)).Records[1]; string(got) != "0007" {
			t.Fatalf("got %q", got)
		}
	}
	_, l, err := layout.Parse(statement)
	if err != nil || len(inputs) != 4 {
		t.Fatalf("%d calls, %v", len(inputs), err)
	}
	pirtest.CheckFreshSecrets(t, slices.Repeat([]layout.Layout{l}, len(inputs)), inputs)
}
