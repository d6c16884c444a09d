package publisher

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/transcript"
)

func TestVersionsAreNeverReused(t *testing.T) {
	dir := t.TempDir()
	key, err := CreateKey(filepath.Join(dir, "key"), "me")
	if err != nil {
		t.Fatal(err)
	}
	stranger, _ := CreateKey(filepath.Join(dir, "stranger"), "me")
	publish := func(k *Key, name, file string, others []byte, want uint64) []byte {
		t.Helper()
		expires := time.Now().Add(time.Hour)
		p, chain, err := k.Publish(name, filepath.Join(dir, file), transcript.Digest{file[0]}, expires, others)
		verifier, _ := publication.ParseKey(k.Public)
		all, chainErr := publication.OpenChain(chain, verifier)
		if err != nil || chainErr != nil || p.Version != want || len(all) != int(want) {
			t.Fatalf("version %d, want %d: %v, %v", p.Version, want, err, chainErr)
		}
		return chain
	}
	publish(key, "oui", "a", nil, 1)
	served := publish(key, "oui", "b", nil, 2)
	publish(key, "other", "c", served, 1)
	publish(stranger, "oui", "d", served, 1)

	os.Remove(key.ledgerPath("oui"))
	publish(key, "oui", "e", served, 3)
	os.Remove(key.ledgerPath("oui"))
	publish(key, "oui", "f", nil, 1)
	_, _, err = key.Publish("oui", filepath.Join(dir, "g"), transcript.Digest{}, time.Now(), served)
	if !errors.Is(err, publication.ErrFork) {
		t.Errorf("two first versions gave %v", err)
	}
}
