package policyfile_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/verifier"
)

var (
	bareName = regexp.MustCompile(`\n(auditor|\d+): `)
	someDay  = Must(policyfile.ParseDate("2030-01-01"))
)

// asJSON does to a signed policy what the specification tells a client to.
func asJSON(signed []byte) []byte {
	text := signed[bytes.IndexByte(signed, '\n')+1 : bytes.LastIndex(signed, []byte("\n\n"))]
	return bareName.ReplaceAll(text, []byte("\n\"$1\": "))
}

// signAndRead requires that signing changes neither the anchors nor the datasets.
func signAndRead(t *testing.T, w *World, key Key) []byte {
	t.Helper()
	signed := w.Sign(key, 1, someDay)
	if Must(verifier.ParsePolicy(signed)).Anchors() != w.Policy().Anchors() {
		t.Error("signing changed the anchors")
	}
	read := Must(policyfile.Read(signed))
	for name := range w.Doc.Datasets {
		if _, kept := read.Datasets[name]; !kept {
			t.Errorf("dataset %q is gone", name)
		}
	}
	return signed
}

func TestSignedStringsReadAlikeAsJSONAndYAML(t *testing.T) {
	args := []string{
		"", " a  b ", "true", "null", "~", "12", "1e3", "0x1f", "2027-01-01", "<<", "a: b, #c", `"\/'`, "<&>", "é😀",
		"a\n\nauditor: x\n4: y", "\t\r\x1b\x7f", "a \u0085 b\u009f\u00a0", "a \u2028 b\u2029",
		"\ufeff\ufffd\ufffe\uffff", strings.Repeat("long ", 400),
	}
	w := New()
	w.Doc.References[0].Programs[0].Args = args
	for _, name := range []string{"4", "auditor", "true", "1e3", "2027-01-01", strings.Repeat("n", 128)} {
		w.Doc.Datasets[name] = w.Doc.Datasets["oui"]
	}
	signed := signAndRead(t, w, NewKey())

	var read struct {
		Auditor    string
		References []struct{ Programs []struct{ Args []string } }
		Machines   []struct {
			Firmware []struct{ PCRs map[uint8]policyfile.Hex }
		}
	}
	if err := json.Unmarshal(asJSON(signed), &read); err != nil {
		t.Fatalf("%v in %s", err, signed)
	}
	if got := read.References[0].Programs[0].Args; !slices.Equal(got, args) {
		t.Errorf("JSON reads %q", got)
	}
	if got := Must(policyfile.Read(signed)).References[0].Programs[0].Args; !slices.Equal(got, args) {
		t.Errorf("YAML reads %q", got)
	}
	if read.Auditor == "" || !bytes.Equal(read.Machines[0].Firmware[0].PCRs[7], w.PCRs[7]) {
		t.Errorf("JSON reads %+v", read)
	}
}

func TestSignKeepsYAMLWhereJSONCannotServe(t *testing.T) {
	binary := New()
	binary.Doc.References[0].Programs[0].Args = []string{"\xff"}
	private, public, err := note.GenerateKey(rand.Reader, `corp\audit`)
	if err != nil {
		t.Fatal(err)
	}

	for _, signed := range [][]byte{
		signAndRead(t, binary, NewKey()),
		signAndRead(t, New(), Key{Signer: Must(note.NewSigner(private)), Public: public}),
	} {
		if !bytes.Contains(signed, []byte("\nversion: 1\n")) {
			t.Errorf("got %s", signed)
		}
	}
}

func TestSignedFleetIsNoLargerThanItsYAML(t *testing.T) {
	w := New()
	for i := range 200 {
		m := w.Doc.Machines[0]
		m.Name = fmt.Sprint("m", i)
		m.AK = quotetest.NewSigner().Area()
		w.Doc.Machines = append(w.Doc.Machines, m)
	}
	if signed, plain := signAndRead(t, w, NewKey()), Must(w.Doc.Marshal()); len(signed) > len(plain) {
		t.Errorf("%d bytes became %d", len(plain), len(signed))
	}
}
