// This test runs in a module of its own, so it can import only public packages.
package library_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/argos/argos/argostest"
	"github.com/argos/argos/client"
	"github.com/argos/argos/dataset"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/receipt"
	"github.com/argos/argos/verifier"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A shop publishes prices. In version n, tea costs n.
type shop struct {
	path      string
	key       *dataset.Key
	publisher *dataset.Publisher
}

func (s *shop) publish(t *testing.T, version int) *dataset.Published {
	var csv strings.Builder
	fmt.Fprintf(&csv, "item,price\ntea,%d\n", version)
	for n := range 500 {
		fmt.Fprintf(&csv, "part-%d,9\n", n)
	}
	source := dataset.Source{Reader: strings.NewReader(csv.String())}
	must(dataset.Build(t.Context(), s.path, source, dataset.Lookup{Key: "item", Scheme: "scan"}))
	return must(s.publisher.Publish(t.Context(), "prices", s.path, dataset.PublishOptions{Key: s.key}))
}

// askUntil asks until it is answered from a version under a policy. No query may fail or go back.
func askUntil(t *testing.T, c *client.Client, version, serial uint64) {
	var sawVersion, sawSerial uint64
	ctx := client.Observe(t.Context(), func(results []*client.Result) { sawSerial = results[0].Policy.Serial() })
	for sawVersion < version || sawSerial < serial {
		answer, err := pir.Get(ctx, c, "prices", "tea")
		if err != nil {
			t.Error(err)
			return
		}
		now := answer.Verdicts[0].Dataset.Version
		if now < sawVersion || answer.Entries[0].Rows[0][0] != fmt.Sprint(now) {
			t.Errorf("after version %d, version %d answers %v", sawVersion, now, answer.Entries)
		}
		sawVersion = now
		time.Sleep(100 * time.Millisecond)
	}
}

func TestAcrossAnUpdateAndARenewal(t *testing.T) {
	dir := t.TempDir()
	key := must(dataset.CreateKey(filepath.Join(dir, "publisher.key"), "shop"))
	server := argostest.Start(t, argostest.Published("prices", key.Public()))
	s := &shop{filepath.Join(dir, "prices.argos"), key, must(dataset.NewPublisher(server.Invitation, server.AdminToken))}
	first := s.publish(t, 1)

	c := must(client.Connect(t.Context(), server.Invitation))
	var recorder receipt.Recorder
	must(pir.Get(client.Observe(t.Context(), recorder.Add), c, "prices", "tea"))
	saved := filepath.Join(dir, "receipt.json")
	if err := must(recorder.File()).Save(saved); err != nil {
		t.Fatal(err)
	}

	var users sync.WaitGroup
	renewed := c.Policy().Serial() + 1
	for range 3 {
		users.Go(func() { askUntil(t, c, 2, renewed) })
	}
	if update := s.publish(t, 2); !update.Delta || update.Number != 2 {
		t.Errorf("the update: %+v", update)
	}
	server.RenewPolicy(72 * time.Hour)
	users.Wait()

	server.Stop()
	file := must(receipt.Load(saved))
	verdicts := must(file.Verify(receipt.Trust{Auditor: server.Invitation.Auditor}))
	if len(verdicts) != 1 || verdicts[0].Dataset.Commitment != first.Commitment {
		t.Errorf("the receipt shows %v", verdicts)
	}
	// By then its own policy has expired, and the client's has not.
	later := receipt.Trust{Auditor: server.Invitation.Auditor, At: time.Now().Add(36 * time.Hour)}
	if _, err := file.Verify(later); !errors.Is(err, verifier.ErrExpired) {
		t.Errorf("under its own policy, later: got %v", err)
	}
	later.Policy = c.Policy()
	must(file.Verify(later))
}
