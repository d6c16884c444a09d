package tpmid

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/google/go-tpm/tpm2"
)

func FuzzParseChallenge(f *testing.F) {
	f.Add(Challenge{EK: 1, Credential: []byte("credential"), Seed: []byte("seed")}.Marshal())
	f.Add([]byte{Version, 0, 0xff, 0xff, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := ParseChallenge(data); err == nil && !bytes.Equal(c.Marshal(), data) {
			t.Errorf("%x became %x", data, c.Marshal())
		}
	})
}

func FuzzParse(f *testing.F) {
	seed, err := json.Marshal(Identity{Version: Version, EKs: []EK{{Public: tpm2.Marshal(tpm2.RSAEKTemplate)}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if id, err := Parse(data); err == nil && (id.Version != Version || len(id.EKs) == 0) {
			t.Errorf("accepted %+v", id)
		}
	})
}
