package transcript

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"reflect"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
)

// sample is a receipt at the given place in a batch, with a quote of real size.
func sample(index, size int) *Receipt {
	r := &Receipt{
		Statement: Statement{
			Application: "pir",
			Scheme:      "s/1",
			Layout:      []byte{1},
			Header:      []byte{2},
			Root:        Digest{3},
			Shard:       1,
			Shards:      2,
		},
		Nonce: Nonce{4},
		Calls: []Call{{Digest{5}, Digest{6}}, {Digest{7}, Digest{8}}},
	}
	r.Launch = Launch{Program: Digest{9}, Args: []string{"pir"}}
	leaves := make([]Digest, size)
	for i := range leaves {
		leaves[i] = sha256.Sum256([]byte{byte(i), byte(i >> 8)})
	}
	leaves[index] = r.Leaf()
	tree := NewTree(leaves)
	r.Index = uint64(index)
	r.Proof = tree.Prove(index)
	r.Batch = Batch{
		Head:  Head{Start: [16]byte{1}, Sequence: 2, Previous: Digest{3}, Size: uint64(size), Root: tree.Root()},
		Quote: Quote{Key: Digest{4}, Attest: make([]byte, 145), Signature: make([]byte, 72), Bank: 11},
	}
	for _, i := range []uint8{0, 2, 4, 7, 9, 11, 12, 13, 23} {
		r.Batch.Quote.PCRs = append(r.Batch.Quote.PCRs, PCR{i, make([]byte, 32)})
	}
	return r
}

func TestTreeAgreesWithTheReference(t *testing.T) {
	reference := testonly.New(rfc6962.DefaultHasher)
	var leaves []Digest
	for size := range 70 {
		if root := NewTree(leaves).Root(); !bytes.Equal(root[:], reference.Hash()) {
			t.Fatalf("size %d: wrong root", size)
		}
		for index := range size {
			if err := sample(index, size).CheckInclusion(); err != nil {
				t.Fatalf("leaf %d of %d: %v", index, size, err)
			}
		}
		leaves = append(leaves, Digest{byte(size)})
		reference.AppendData(leaves[size][:])
	}
}

func TestLeafCoversEverything(t *testing.T) {
	for name, change := range map[string]func(*Receipt){
		"program":         func(r *Receipt) { r.Launch.Program[0]++ },
		"argument":        func(r *Receipt) { r.Launch.Args[0] = "psi" },
		"split argument":  func(r *Receipt) { r.Launch.Args = []string{"p", "ir"} },
		"application":     func(r *Receipt) { r.Statement.Application = "psi" },
		"scheme":          func(r *Receipt) { r.Statement.Scheme = "s/2" },
		"moved boundary":  func(r *Receipt) { r.Statement.Layout, r.Statement.Header = nil, []byte{1, 2} },
		"layout":          func(r *Receipt) { r.Statement.Layout[0]++ },
		"header":          func(r *Receipt) { r.Statement.Header[0]++ },
		"root":            func(r *Receipt) { r.Statement.Root[0]++ },
		"shard":           func(r *Receipt) { r.Statement.Shard = 0 },
		"shards":          func(r *Receipt) { r.Statement.Shards++ },
		"nonce":           func(r *Receipt) { r.Nonce[31]++ },
		"input":           func(r *Receipt) { r.Calls[0].Input[0]++ },
		"output":          func(r *Receipt) { r.Calls[0].Output[0]++ },
		"direction":       func(r *Receipt) { r.Calls[0] = Call{r.Calls[0].Output, r.Calls[0].Input} },
		"order":           func(r *Receipt) { r.Calls[0], r.Calls[1] = r.Calls[1], r.Calls[0] },
		"dropped call":    func(r *Receipt) { r.Calls = r.Calls[1:] },
		"index":           func(r *Receipt) { r.Index++ },
		"proof":           func(r *Receipt) { r.Proof[1][0]++ },
		"shortened proof": func(r *Receipt) { r.Proof = r.Proof[:2] },
	} {
		r := sample(2, 7)
		change(r)
		if r.CheckInclusion() == nil {
			t.Errorf("a changed %s passes", name)
		}
	}
}

func TestCommitmentCoversTheHeader(t *testing.T) {
	if Commit([]byte{1}, Digest{}) == Commit([]byte{2}, Digest{}) || Commit(nil, Digest{1}) == Commit(nil, Digest{2}) {
		t.Error("two datasets share a commitment")
	}
}

func TestReceiptRoundTrips(t *testing.T) {
	r := sample(1023, 1024)
	r.Calls = r.Calls[:1]
	encoded, err := r.MarshalBinary()
	var decoded Receipt
	if err != nil || decoded.UnmarshalBinary(encoded) != nil || !reflect.DeepEqual(&decoded, r) {
		t.Fatalf("%v: got %+v", err, decoded)
	}
	if len(encoded) > 1400 {
		t.Errorf("one call's receipt in a batch of 1,024 has %d bytes", len(encoded))
	}
	for n := range encoded {
		if decoded.UnmarshalBinary(encoded[:n]) == nil {
			t.Fatalf("the first %d bytes decode", n)
		}
	}
	if decoded.UnmarshalBinary(append(encoded, 0)) == nil {
		t.Error("a trailing byte decodes")
	}
	encoded[4] = 2
	if err := decoded.UnmarshalBinary(encoded); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version gives %v", err)
	}
}

func TestLimitsHoldBothWays(t *testing.T) {
	for name, change := range map[string]func(*Receipt){
		"NUL in an argument":  func(r *Receipt) { r.Launch.Args[0] = "a\x00b" },
		"many arguments":      func(r *Receipt) { r.Launch.Args = make([]string, maxArgs+1) },
		"escape in a name":    func(r *Receipt) { r.Statement.Application = "\x1b[2J" },
		"no scheme":           func(r *Receipt) { r.Statement.Scheme = "" },
		"shard past the last": func(r *Receipt) { r.Statement.Shard = 2 },
		"root and no header":  func(r *Receipt) { r.Statement.Header = nil },
		"repeated PCR":        func(r *Receipt) { r.Batch.Quote.PCRs[1].Index = 0 },
		"many calls":          func(r *Receipt) { r.Calls = make([]Call, MaxCalls+1) },
	} {
		r := sample(0, 1)
		change(r)
		if _, err := r.MarshalBinary(); err == nil || new(Receipt).UnmarshalBinary(r.append(nil)) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func FuzzDecoders(f *testing.F) {
	r := sample(2, 7)
	for _, v := range []encodable{r, &r.Evidence, &r.Batch, &r.Statement, &r.Launch} {
		f.Add(v.append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, v := range []interface {
			encoding.BinaryMarshaler
			encoding.BinaryUnmarshaler
		}{new(Receipt), new(Evidence), new(Batch), new(Statement), new(Launch)} {
			if v.UnmarshalBinary(data) != nil {
				continue
			}
			if again, err := v.MarshalBinary(); err != nil || !bytes.Equal(again, data) {
				t.Errorf("%T has a second encoding (%v)", v, err)
			}
		}
	})
}
