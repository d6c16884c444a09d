package dataset_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/dataset"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
)

func buildNumbers(t *testing.T, path, seventh string) *dataset.Built {
	var csv strings.Builder
	csv.WriteString("n,word\n7," + seventh + "\n")
	for n := 100; n < 400; n++ {
		fmt.Fprintf(&csv, "%d,many\n", n)
	}
	return Must(dataset.Build(t.Context(), path, textOf(csv.String()), dataset.Lookup{Key: "n", Scheme: "scan"}))
}

func TestPublish(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "numbers.argos")
	key := Must(dataset.CreateKey(filepath.Join(dir, "publisher.key"), "numbers"))
	s := testenv.Start(t, testenv.Options{})
	s.Argos("policy", "pin", "numbers", "--publisher", key.Public()).Must(t)
	server := client.Invitation{Server: s.URL}
	publisher := Must(dataset.NewPublisher(server, s.Argos("token", "create", "--admin", "--state", s.State).Must(t)))

	signed := dataset.PublishOptions{Key: key}
	publish := func(options dataset.PublishOptions, number uint64, seventh string) *dataset.Published {
		t.Helper()
		published := Must(publisher.Publish(t.Context(), "numbers", path, options))
		answer := Must(pir.Get(t.Context(), s.Client(), "numbers", "7"))
		served := answer.Verdicts[0].Dataset
		want := dataset.Version{Commitment: served.Commitment, Number: number, Expires: published.Expires}
		if published.Version != want || served.Version != number || answer.Entries[0].Rows[0][0] != seventh {
			t.Fatalf("want version %d: published %+v, and got %+v from %v", number, published, answer.Entries, served)
		}
		return published
	}

	buildNumbers(t, path, "seven")
	stranger := Must(dataset.NewPublisher(server, "argos_"+strings.Repeat("A", 26)))
	if _, err := stranger.Publish(t.Context(), "numbers", path, signed); !errors.Is(err, client.ErrUnauthorized) {
		t.Errorf("with a wrong token: got %v", err)
	}
	whole := publish(signed, 1, "seven")
	if whole.Delta || time.Until(whole.Expires).Round(time.Hour) != 48*time.Hour {
		t.Errorf("the first version: %+v", whole)
	}

	buildNumbers(t, path, "sept!")
	if update := publish(signed, 2, "sept!"); !update.Delta || update.Sent > whole.Sent/4 {
		t.Errorf("after %d bytes, an update: %+v", whole.Sent, update)
	}
	if renewal := publish(dataset.PublishOptions{Key: key, Lifetime: time.Hour}, 3, "sept!"); renewal.Sent != 0 {
		t.Errorf("a renewal: %+v", renewal)
	}

	buildNumbers(t, path, "sette")
	Must(Must(dataset.LoadKey(filepath.Join(dir, "publisher.key"))).Sign("numbers", path, time.Hour))
	if full := publish(dataset.PublishOptions{Full: true}, 4, "sette"); full.Sent != whole.Sent {
		t.Errorf("the whole file again: %+v", full)
	}

	if err := publisher.Remove(t.Context(), "numbers"); err != nil {
		t.Fatal(err)
	}
	if _, err := pir.Get(t.Context(), s.Client(), "numbers", "7"); !errors.Is(err, client.ErrUnknownDataset) {
		t.Errorf("after its removal: got %v", err)
	}
}

func TestAKeySignsNoNumberTwice(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "numbers.argos")
	buildNumbers(t, path, "seven")
	key := Must(dataset.CreateKey(filepath.Join(dir, "key"), "me"))

	numbers := make([]uint64, 6)
	var signers sync.WaitGroup
	for i := range numbers {
		signers.Go(func() {
			version, err := key.Sign("numbers", path, time.Hour)
			if err != nil {
				t.Error(err)
			}
			numbers[i] = version.Number
		})
	}
	signers.Wait()
	if slices.Sort(numbers); fmt.Sprint(numbers) != "[1 2 3 4 5 6]" {
		t.Errorf("signed the versions %v", numbers)
	}
}

func TestAKeyRefuses(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "numbers.argos")
	buildNumbers(t, path, "seven")
	key := Must(dataset.CreateKey(filepath.Join(dir, "key"), "me"))
	changed := writeFile(t, "changed", strings.Replace(string(Must(os.ReadFile(path))), "seven", "eight", 1))

	if _, err := key.Sign("numbers", changed, time.Hour); err == nil {
		t.Error("signed a file whose content is not that of its commitment")
	}
	if _, err := key.Sign("numbers", path, 0); err == nil {
		t.Error("signed for no time")
	}
	if _, err := key.Sign("../numbers", path, time.Hour); err == nil {
		t.Error("signed a name that no server takes")
	}
	if _, err := dataset.CreateKey(filepath.Join(dir, "key"), "me"); err == nil {
		t.Error("replaced a key")
	}
}
