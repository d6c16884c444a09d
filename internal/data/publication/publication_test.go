package publication

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/transcript"
)

var expiry = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func keys(t testing.TB, seed byte) (func(Publication) []byte, note.Verifier) {
	private, public, _ := note.GenerateKey(rand.NewChaCha8([32]byte{seed}), "publisher")
	signer, _ := note.NewSigner(private)
	verifier, err := ParseKey(public + "\n")
	if err != nil {
		t.Fatal(err)
	}
	return func(p Publication) []byte {
		signed, err := p.Sign(signer)
		if err != nil {
			t.Fatal(err)
		}
		return signed
	}, verifier
}

func next(p Publication, content byte) Publication {
	return p.Next("oui", transcript.Digest{content}, expiry)
}

func TestChains(t *testing.T) {
	sign, key := keys(t, 1)
	forge, _ := keys(t, 2)
	v1 := next(Publication{}, 1)
	v2, other := next(v1, 2), next(v1, 9)
	v3 := next(v2, 3)
	for i, c := range []struct {
		notes [][]byte
		want  error
	}{
		{nil, nil},
		{[][]byte{sign(v1), sign(v2), sign(v3)}, nil},
		{[][]byte{sign(v2), sign(v3)}, nil},
		{[][]byte{sign(v1), forge(v2)}, ErrSignature},
		{[][]byte{sign(v1), sign(v3)}, ErrGap},
		{[][]byte{sign(v2), sign(v1)}, ErrRollback},
		{[][]byte{sign(v2), sign(other)}, ErrFork},
		{[][]byte{sign(other), sign(v3)}, ErrFork},
		{[][]byte{sign(v1), []byte("more\n")}, ErrMalformed},
	} {
		all, err := OpenChain(slices.Concat(c.notes...), key)
		if !errors.Is(err, c.want) || err == nil && len(all) != len(c.notes) {
			t.Errorf("chain %d: %d publications, %v; want %v", i, len(all), err, c.want)
		}
	}
	if v1.CheckTime(expiry.Add(-time.Second)) != nil || !errors.Is(v1.CheckTime(expiry), ErrExpired) {
		t.Error("the publication does not expire at its time")
	}
}

func TestEveryByteCounts(t *testing.T) {
	sign, key := keys(t, 1)
	want := next(Publication{}, 1)
	signed := sign(want)
	if got, err := Open(signed, key); err != nil || got != want {
		t.Fatalf("got %v, %v", got, err)
	}
	for i := range len(want.text()) {
		changed := bytes.Clone(signed)
		changed[i] ^= 1
		if _, err := Open(changed, key); err == nil {
			t.Errorf("byte %d can change", i)
		}
	}
}

func FuzzParse(f *testing.F) {
	sign, _ := keys(f, 1)
	f.Add(sign(next(Publication{}, 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Parse(data); err == nil && !bytes.HasPrefix(data, []byte(p.text())) {
			t.Error("a publication has two encodings")
		}
		if !bytes.Equal(slices.Concat(Split(data)...), data) {
			t.Error("Split lost bytes")
		}
	})
}
