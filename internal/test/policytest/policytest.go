// Package policytest forges a machine, its policy and its receipts, for tests
// of whatever checks them.
package policytest

import (
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Digest is the SHA-256 of a text.
func Digest(text string) transcript.Digest { return sha256.Sum256([]byte(text)) }

// Extend returns a SHA-256 PCR after it has measured the texts.
func Extend(texts ...string) []byte {
	value := make([]byte, sha256.Size)
	for _, text := range texts {
		digest := Digest(text)
		value = quote.SHA256.Sum(value, digest[:])
	}
	return value
}

// Reference returns a release whose monitor and enclave hash from its name.
func Reference(name string) policyfile.Reference {
	return policyfile.Reference{
		Name:     name,
		Monitor:  new(Digest(name)),
		Programs: []policyfile.Program{{Application: "pir", Digest: Digest(name + " enclave"), Args: []string{"pir"}}},
	}
}

// A World is a server, and a policy that accepts it until a test changes either.
type World struct {
	Doc       *policyfile.Document
	Signer    *quotetest.Signer
	Bank      quote.Bank
	PCRs      map[uint8][]byte
	Launch    transcript.Launch
	Statement transcript.Statement
	Dataset   verifier.Dataset
}

// New returns machine "m" running reference "v1" on dataset "oui", at level host.
func New() *World {
	w := &World{
		Signer: quotetest.NewSigner(),
		Bank:   quote.SHA256,
		PCRs: map[uint8][]byte{
			0: Extend("firmware"), 2: Extend("roms"), 4: Extend("linux"), 7: Extend("secure boot"),
			9: Extend(), 11: Extend(), 12: Extend(), 13: Extend(), 23: Extend("v1"),
		},
		Launch: Reference("v1").Programs[0].Launch(),
		Statement: transcript.Statement{
			Application: "pir",
			Scheme:      "test/1",
			Layout:      []byte("layout"),
			Header:      []byte("header"),
			Root:        Digest("rows"),
			Shards:      1,
		},
		Dataset: verifier.Dataset{Name: "oui"},
	}
	w.Doc = &policyfile.Document{
		Version:    policyfile.Version,
		Level:      policyfile.Host,
		References: []policyfile.Reference{Reference("v1")},
		Machines: []policyfile.Machine{{
			Name:        "m",
			AK:          w.Signer.Area(),
			EK:          Digest("ek"),
			TPM:         policyfile.Chip,
			CertifiedBy: "CN=Root",
			Firmware: []policyfile.Firmware{{
				Bank: quote.SHA256,
				PCRs: map[uint8]policyfile.Hex{0: w.PCRs[0], 2: w.PCRs[2], 7: w.PCRs[7]},
			}},
		}},
		Datasets: map[string]policyfile.Pin{"oui": {Commitment: new(w.Statement.Commitment())}},
	}
	return w
}

// Policy compiles the document as it is now.
func (w *World) Policy() *verifier.Policy { return Must(verifier.ParsePolicy(Must(w.Doc.Marshal()))) }

// Receipt attests the call "question" → "answer" as the first of a batch.
func (w *World) Receipt(batchSize int) *transcript.Receipt {
	r := &transcript.Receipt{
		Statement: w.Statement,
		Calls:     []transcript.Call{{Input: Digest("question"), Output: Digest("answer")}},
	}
	r.Launch = w.Launch
	rand.Read(r.Nonce[:])

	leaves := make([]transcript.Digest, batchSize)
	leaves[0] = r.Leaf()
	tree := transcript.NewTree(leaves)
	r.Proof = tree.Prove(0)
	r.Batch.Head = transcript.Head{Size: uint64(batchSize), Root: tree.Root()}
	r.Batch.Quote = w.quote(r.Batch.Head.Digest())
	return r
}

func (w *World) quote(head transcript.Digest) transcript.Quote {
	q := transcript.Quote{Key: sha256.Sum256(w.Signer.Area()), Bank: uint16(w.Bank)}
	for index := range uint8(24) {
		if value, ok := w.PCRs[index]; ok {
			q.PCRs = append(q.PCRs, transcript.PCR{Index: index, Value: value})
		}
	}
	q.Attest, q.Signature = w.Signer.Quote(head[:], quote.PCRsOf(q))
	return q
}

// A Key signs policies and publications.
type Key struct {
	note.Signer
	Public string
}

// NewKey draws a key.
func NewKey() Key {
	private, public, err := note.GenerateKey(rand.Reader, "test")
	if err != nil {
		panic(err)
	}
	return Key{Signer: Must(note.NewSigner(private)), Public: public}
}

// Sign returns the document as it is now, signed with the given serial.
func (w *World) Sign(key Key, serial uint64, expires policyfile.Date) []byte {
	doc := *w.Doc
	doc.Auditor = key.Public
	doc.Serial = serial
	doc.Expires = expires
	return Must(doc.Sign(key))
}
