package report

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A server is a monitor and its TPM. A copy of one is a clone of both.
type server struct {
	signer  *quotetest.Signer
	monitor transcript.Digest
	head    transcript.Head
	clock   tpm2.TPMSClockInfo
}

func newServer() *server {
	s := &server{
		signer:  quotetest.NewSigner(),
		monitor: transcript.Digest{1},
		clock:   tpm2.TPMSClockInfo{Clock: 1000, ResetCount: 5, RestartCount: 1},
	}
	s.restart()
	return s
}

func (s *server) restart() {
	s.head = transcript.Head{}
	rand.Read(s.head.Start[:])
}

func (s *server) batch() transcript.Batch {
	rand.Read(s.head.Root[:])
	s.head.Size = 1 + uint64(s.head.Root[0]%8)
	s.clock.Clock += 200
	var pcrs []quote.PCR
	key := transcript.Digest(quote.SHA256.Sum(s.signer.Area()))
	b := transcript.Batch{Head: s.head, Quote: transcript.Quote{Key: key, Bank: uint16(quote.SHA256)}}
	for _, index := range []uint8{0, 2, 4, 7, 9, 11, 12, 13, 23} {
		value := make([]byte, 32)
		if index == policyfile.MonitorPCR {
			value = quote.SHA256.Sum(value, s.monitor[:])
		}
		pcrs = append(pcrs, quote.PCR{Bank: quote.SHA256, Index: index, Value: value})
		b.Quote.PCRs = append(b.Quote.PCRs, transcript.PCR{Index: index, Value: value})
	}
	digest := s.head.Digest()
	b.Quote.Attest = quotetest.Attest(digest[:], s.clock, pcrs)
	b.Quote.Signature = s.signer.Sign(b.Quote.Attest)
	s.head.Sequence++
	s.head.Previous = digest
	return b
}

// A world is two enrolled machines, a publisher, and all that the auditor has of them.
type world struct {
	a, b      *server
	publisher note.Signer
	doc       policyfile.Document
	log       []transcript.Batch
	cut       int // bytes missing from the log's end
	Input
}

func newWorld() *world {
	private, public, _ := note.GenerateKey(rand.Reader, "publisher")
	w := &world{a: newServer(), b: newServer(), publisher: must(note.NewSigner(private)), Input: Input{At: now}}
	w.doc = policyfile.Document{
		Version:  policyfile.Version,
		Level:    policyfile.Development,
		Datasets: map[string]policyfile.Pin{"oui": {Publisher: public}},
	}
	w.enrol(w.a, "one", 1)
	w.enrol(w.b, "two", 2)

	var p publication.Publication
	for i := range 3 {
		p = p.Next("oui", transcript.Digest{byte(i + 1)}, now.Add(time.Hour))
		w.Notes = append(w.Notes, must(p.Sign(w.publisher)))
	}
	w.serve(w.a, 4)
	return w
}

// enrol adds a machine to the policy, and a reference whose monitor's digest starts with id.
func (w *world) enrol(s *server, name string, id byte) {
	w.doc.References = append(w.doc.References, policyfile.Reference{
		Name:     name,
		Monitor:  &transcript.Digest{id},
		Programs: []policyfile.Program{{Application: "fhe", Digest: transcript.Digest{9}}},
	})
	w.doc.Machines = append(w.doc.Machines, policyfile.Machine{
		Name:     "machine-" + name,
		AK:       s.signer.Area(),
		EK:       transcript.Digest{id},
		TPM:      policyfile.Virtual,
		Firmware: []policyfile.Firmware{{Bank: quote.SHA256}},
	})
}

func (w *world) serve(s *server, batches int) {
	for range batches {
		w.log = append(w.log, s.batch())
	}
}

func (w *world) receipt(b transcript.Batch) *Receipt {
	r := &transcript.Receipt{Evidence: transcript.Evidence{Batch: b}}
	w.Receipts = append(w.Receipts, Receipt{
		File:     "r.json",
		Exchange: receiptfile.Exchange{Receipt: r, Time: now},
		Verdict:  &verifier.Verdict{Level: verifier.Development, Machine: "machine-one"},
	})
	return &w.Receipts[len(w.Receipts)-1]
}

// rival is another version 2 of the dataset.
func (w *world) rival(signer note.Signer) []byte {
	first := must(publication.Parse(w.Notes[0]))
	return must(first.Next("oui", transcript.Digest{7}, now.Add(time.Hour)).Sign(signer))
}

func (w *world) encode() []byte {
	file := must(batchlog.EncodePage([16]byte{}, 0, w.log))
	return file[:len(file)-w.cut]
}

func (w *world) audit(t testing.TB) *Report {
	w.Log = bytes.NewReader(w.encode())
	return must(Audit(t.Context(), must(verifier.ParsePolicy(must(w.doc.Marshal()))), w.Input))
}

func TestFindings(t *testing.T) {
	yesterday := policyfile.Validity{Expires: must(policyfile.ParseDate("2029-12-31"))}
	for name, test := range map[string]struct {
		change func(*world)
		want   string // kinds in order, with ! after a failure
	}{
		"honest": {func(w *world) { w.receipt(w.log[2]) }, ""},
		"fleet": {func(w *world) {
			w.serve(w.b, 2)
			w.serve(w.a, 1)
			w.serve(w.b, 1)
		}, ""},
		"copied again": {func(w *world) {
			w.log = slices.Concat(w.log, w.log)
			w.Notes = slices.Concat(w.Notes, w.Notes)
		}, ""},
		"late": {func(w *world) { w.log = w.log[2:] }, "late-start"},
		"gap":  {func(w *world) { w.log = slices.Delete(w.log, 1, 3) }, "gap!"},
		"headless run": {func(w *world) {
			w.a.restart()
			w.a.batch()
			w.serve(w.a, 1)
		}, "gap! restart"},
		"fork": {func(w *world) {
			clone := *w.a
			w.serve(w.a, 3)
			w.serve(&clone, 3)
		}, "fork!"},
		"spliced fork": {func(w *world) {
			clone := *w.a
			w.serve(w.a, 1)
			clone.batch()
			w.serve(&clone, 2)
		}, "fork!"},
		"false first": {func(w *world) {
			w.b.head.Previous[0] = 1
			w.serve(w.b, 1)
		}, "fork!"},
		"restart": {func(w *world) {
			w.a.restart()
			w.serve(w.a, 2)
		}, "restart"},
		"reboot": {func(w *world) {
			w.a.restart()
			w.a.clock = tpm2.TPMSClockInfo{ResetCount: 6}
			w.serve(w.a, 2)
		}, "reboot"},
		"TPM reset": {func(w *world) {
			w.a.clock.ResetCount++
			w.serve(w.a, 2)
		}, "reboot"},
		"resumed": {func(w *world) {
			w.a.clock.RestartCount++
			w.serve(w.a, 2)
		}, "restart"},
		"clock back": {func(w *world) {
			w.a.clock.Clock -= 500
			w.serve(w.a, 2)
		}, "counters!"},
		"resets back": {func(w *world) {
			w.a.restart()
			w.a.clock.ResetCount--
			w.serve(w.a, 2)
		}, "counters!"},
		"restarts back": {func(w *world) {
			w.a.clock.RestartCount--
			w.serve(w.a, 2)
		}, "counters!"},
		"changed head": {func(w *world) { w.log[1].Head.Size++ }, "quote! gap!"},
		"changed PCR":  {func(w *world) { w.log[3].Quote.PCRs[0].Value[0]++ }, "quote!"},
		"forged fork": {func(w *world) {
			forged := w.log[3]
			forged.Head.Root[0]++
			w.log = append(w.log, forged)
		}, "quote!"},
		"forged signature": {func(w *world) { w.log[3].Quote.Signature[9]++ }, "quote!"},
		"stranger":         {func(w *world) { w.serve(newServer(), 2) }, "policy!"},
		"other monitor": {func(w *world) {
			w.a.monitor[0] = 3
			w.serve(w.a, 2)
			w.a.monitor[0] = 1
			w.serve(w.a, 1)
		}, "policy!"},
		"upgrade": {func(w *world) {
			w.doc.References[0].Validity = yesterday
			w.a.monitor[0] = 2
			w.serve(w.a, 1)
		}, "retired"},
		"all retired": {func(w *world) { w.doc.Machines[0].Validity = yesterday }, "policy! retired"},
		"retired and wrong": {func(w *world) {
			w.doc.Machines[1].Validity = yesterday
			w.b.monitor[0] = 3
			w.serve(w.b, 1)
		}, "policy!"},
		"revoked": {func(w *world) {
			w.doc.References[1].Revoked = true
			w.a.monitor[0] = 2
			w.serve(w.a, 1)
		}, "policy!"},
		"old policy":   {func(w *world) { w.doc.Expires = yesterday.Expires }, "policy! retired"},
		"truncated":    {func(w *world) { w.cut = 9 }, "log!"},
		"bad receipt":  {func(w *world) { w.receipt(w.log[0]).Err = errors.New("no") }, "receipt!"},
		"withheld end": {func(w *world) { w.receipt(w.a.batch()) }, "receipt!"},
		"withheld run": {func(w *world) {
			w.a.restart()
			w.receipt(w.a.batch())
		}, "receipt!"},
		"split view": {func(w *world) {
			clone := *w.a
			w.serve(w.a, 1)
			w.receipt(clone.batch())
		}, "fork!"},
		"missing version": {func(w *world) { w.Notes = slices.Delete(w.Notes, 1, 2) }, "gap!"},
		"two versions":    {func(w *world) { w.Notes = append(w.Notes, w.rival(w.publisher)) }, "fork!"},
		"spliced version": {func(w *world) { w.Notes[1] = w.rival(w.publisher) }, "fork!"},
		"other publisher": {func(w *world) {
			w.Notes = append(w.Notes, w.rival(newWorld().publisher))
		}, "publication!"},
		"no statements": {func(w *world) { w.Notes = nil }, "skipped"},
		"client's version": {func(w *world) {
			r := w.receipt(w.log[0])
			r.Dataset = verifier.Dataset{Name: "oui", Publication: w.rival(w.publisher)}
			r.Verdict.Dataset.Publisher = w.doc.Datasets["oui"].Publisher
		}, "fork!"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			test.change(w)
			r := w.audit(t)
			var kinds []string
			for _, f := range r.Findings {
				kind := string(f.Kind)
				if f.Failure {
					kind += "!"
				}
				kinds = append(kinds, kind)
			}
			if got := strings.Join(kinds, " "); got != test.want || r.Passed == strings.Contains(got, "!") {
				t.Errorf("passed %v with %+v, want %q", r.Passed, r.Findings, test.want)
			}
			render(t, r.WriteHTML)
			render(t, r.WriteText)
			render(t, r.WriteJSON)
		})
	}
}

func render(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFindingsOfTheDateHaveACause(t *testing.T) {
	yesterday := must(policyfile.ParseDate("2029-12-31"))
	w := newWorld()
	w.doc.Machines[0].Expires = yesterday
	if f := w.audit(t).Findings[0]; !errors.Is(f.Cause, ErrNoneInForce) {
		t.Errorf("a retired machine gave %+v", f)
	}
	w.doc.Expires = yesterday
	if f := w.audit(t).Findings[0]; !errors.Is(f.Cause, ErrPolicyExpired) {
		t.Errorf("an old policy gave %+v", f)
	}
}

func TestChangeOfPublisher(t *testing.T) {
	w := newWorld()
	before := newWorld().Notes
	for name, test := range map[string]struct {
		logged [][]byte
		want   Kind
	}{
		"earlier key":       {slices.Concat(before, w.Notes), Skipped},
		"later key":         {slices.Concat(w.Notes, before), Publication},
		"never the new key": {before, Publication},
	} {
		path := filepath.Join(t.TempDir(), "mirror")
		if err := os.WriteFile(path, w.encode(), 0o600); err != nil {
			t.Fatal(err)
		}
		mirror := must(batchlog.OpenMirror(path))
		must(mirror.AddNotes(test.logged))
		mirror.Close()
		w.Log = bytes.NewReader(must(os.ReadFile(path)))
		r := must(Audit(t.Context(), must(verifier.ParsePolicy(must(w.doc.Marshal()))), w.Input))
		if len(r.Findings) == 0 || r.Findings[0].Kind != test.want || r.Passed != (test.want == Skipped) {
			t.Errorf("%s: %+v", name, r.Findings)
		}
	}
}

func TestContent(t *testing.T) {
	const hostile = "<script>\x1b[2J\u202e"
	w := newWorld()
	w.serve(w.a, chunkSize)
	w.receipt(w.log[2]).File = hostile
	var exchanges uint64
	for _, b := range w.log {
		exchanges += b.Head.Size
	}
	w.a.monitor[0] = 3
	w.serve(w.a, 1)
	r := w.audit(t)
	counted := r.Batches == len(w.log) && r.Verified == len(w.log)-1 && r.Exchanges == exchanges
	if !counted || r.Receipts[0].Entry != 3 || r.Level != verifier.Development {
		t.Errorf("got %+v", r)
	}
	m := r.Machines[0].Measurements
	if len(m) != 2 || !m[0].Matches || m[1].Matches || !m[1].PCRs[8].Differs() || m[1].PCRs[0].Differs() {
		t.Errorf("got %+v", m)
	}

	if data := render(t, r.WriteJSON); !json.Valid([]byte(data)) {
		t.Fatalf("not JSON: %s", data)
	}
	page := render(t, r.WriteHTML)
	for _, unwanted := range []string{"<script", "\x1b", "\u202e", "ZgotmplZ", "src=", "href=", "url("} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
	text := render(t, r.WriteText)
	difference := fmt.Sprintf(`PCR 23 is "%x"`, w.log[len(w.log)-1].Quote.PCRs[8].Value)
	if strings.ContainsAny(text, "\x1b\u202e") || !strings.Contains(text, difference) {
		t.Errorf("got %s", text)
	}
}

func TestPageClaimsNoMoreThanTheLevel(t *testing.T) {
	r := newWorld().audit(t)
	r.Machines[0].Measurements[0].PCRs = []PCRComparison{
		{Index: 0, Value: "0000"}, {Index: 2, Value: "0000"}, {Index: 4, Value: "000000", Reference: "000000"},
	}
	page := render(t, r.WriteHTML)
	for _, want := range []string{
		`"notice">consistent, but only at level development`, "into PCRs 0 and 2,", "<code>000000</code>",
		"Exchanges in each batch", fmt.Sprintf("<span>%d</span><span>0</span>", slices.Max(r.activity)),
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(page, "passed") || strings.Contains(page, "<code>0000</code>") {
		t.Errorf("got %s", page)
	}

	r.Level = verifier.Measured
	if !strings.Contains(render(t, r.WriteHTML), `"good">passed at level measured<`) {
		t.Error("level measured is not green")
	}
	r.Exceptions = []string{"1 allowed boot event"}
	if page := render(t, r.WriteHTML); !strings.Contains(page, `"notice">passed at level measured, with exceptions`) {
		t.Error("an exception is hidden")
	}
}

func TestSummaryShowsFirmwareTPMsAndExceptions(t *testing.T) {
	a := &audit{Report: &Report{Passed: true}}
	for range 2 {
		a.accept(&verifier.Verdict{Level: verifier.Measured, Virtual: true, FirmwareTPM: true, AllowedEvents: 2})
	}
	if got := a.Summary(); !strings.HasSuffix(got, "(firmware TPM); exceptions: 2 allowed boot events") {
		t.Errorf("got %q", got)
	}
}

func BenchmarkAudit100000(b *testing.B) {
	w := newWorld()
	w.serve(w.a, 100_000-len(w.log))
	file := w.encode()
	policy := must(verifier.ParsePolicy(must(w.doc.Marshal())))
	for b.Loop() {
		w.Log = bytes.NewReader(file)
		if r := must(Audit(b.Context(), policy, w.Input)); !r.Passed {
			b.Fatal(r.Summary())
		}
	}
}
