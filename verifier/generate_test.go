package verifier_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var (
	auditorKey   = noteKey("auditor", "auditor")
	publisherKey = noteKey("publisher", "publisher")
	nextYear     = policyfile.At(now.AddDate(1, 0, 0))

	verdictLevels = map[string]verifier.Level{
		policyfile.Development: verifier.Development,
		policyfile.Host:        verifier.Host,
		policyfile.Measured:    verifier.Measured,
	}
)

func noteKey(name, seed string) Key {
	random := Digest(seed)
	private, public, err := note.GenerateKey(bytes.NewReader(random[:]), name)
	if err != nil {
		panic(err)
	}
	return Key{Signer: Must(note.NewSigner(private)), Public: public}
}

// A scene is a world that verifies at exactly one level, until a case changes it.
// Its expected result is the case's word, and never the verifier's.
type scene struct {
	*World
	key   softKey
	calls []transcript.Call
	at    time.Time

	policy      draft
	inYAML      bool
	publication *draft

	// These run in this order as the receipt is forged.
	editAttest  func(*attestation)
	editSigner  func(*softKey)
	editReceipt func(*transcript.Receipt)
	editBytes   func([]byte) []byte

	fails   string
	verdict verifier.Verdict
}

// A draft is a note that is not signed yet.
type draft struct {
	text     string
	signer   Key
	edits    [][2]string // of the text: a regular expression and its replacement
	editNote func(string) string
}

func (d *draft) edit(pattern, replacement string) {
	d.edits = append(d.edits, [2]string{pattern, replacement})
}

// sign keeps the repetitions in the text, and signs what they stand for.
func (d *draft) sign() string {
	text := d.text
	for _, edit := range d.edits {
		edited := regexp.MustCompile(edit[0]).ReplaceAllString(text, edit[1])
		if edited == text {
			panic(fmt.Sprintf("%q changes nothing in %s", edit, text))
		}
		text = edited
	}
	whole := expand(text)
	signed := text + string(Must(note.Sign(&note.Note{Text: whole}, d.signer))[len(whole):])
	if d.editNote != nil {
		return d.editNote(signed)
	}
	return signed
}

func newScene(level string) *scene {
	s := &scene{
		World:       New(),
		key:         eccKey(3, "ak"),
		calls:       []transcript.Call{{Input: Digest("question"), Output: Digest("answer")}},
		at:          now,
		policy:      draft{signer: auditorKey},
		editAttest:  func(*attestation) {},
		editSigner:  func(*softKey) {},
		editReceipt: func(*transcript.Receipt) {},
		editBytes:   func(data []byte) []byte { return data },
	}
	s.Doc.Auditor = auditorKey.Public
	s.Doc.Serial = 1
	s.Doc.Expires = nextYear
	s.Doc.Level = level
	s.machine().AK = nil // the key's, unless a case sets it
	s.verdict = verifier.Verdict{
		Level:       verdictLevels[level],
		Machine:     "m",
		Reference:   "v1",
		Application: "pir",
		Dataset:     verifier.Provenance{Name: "oui", Commitment: s.Statement.Commitment()},
	}

	switch level {
	case policyfile.Development:
		s.machine().CertifiedBy = ""
	case policyfile.Measured:
		appliance(s.World)
	}
	return s
}

func (s *scene) machine() *policyfile.Machine     { return &s.Doc.Machines[0] }
func (s *scene) firmware() *policyfile.Firmware   { return &s.machine().Firmware[0] }
func (s *scene) reference() *policyfile.Reference { return &s.Doc.References[0] }

// useImage boots the appliance, and keeps the scene's level.
func (s *scene) useImage() {
	level := s.Doc.Level
	appliance(s.World)
	s.Doc.Level = level
	s.machine().EKConfirmed = level == policyfile.Measured
}

// useTwin boots it under Secure Boot, and returns the twin.
func (s *scene) useTwin() *policyfile.Reference {
	s.useImage()
	s.Doc.AcceptSecureBoot()
	s.PCRs[4] = Extend("odd firmware", "image")
	return &s.Doc.References[1]
}

// copyReference lists the first reference again, as "v2".
func (s *scene) copyReference() *policyfile.Reference {
	second := *s.reference()
	second.Name = "v2"
	s.Doc.References = append(s.Doc.References, second)
	return &s.Doc.References[1]
}

// usePublisher follows a publisher, who has signed version 2 until tomorrow.
func (s *scene) usePublisher() *draft {
	s.Doc.Datasets["oui"] = policyfile.Pin{Publisher: publisherKey.Public}
	s.verdict.Dataset.Publisher = publisherKey.Public
	s.verdict.Dataset.Version = 2
	s.verdict.Dataset.Expires = tomorrow.Time()

	const format = "argos publication v1\nname oui\nversion 2\ncommitment %v\nexpires %v\nprevious %v\n"
	text := fmt.Sprintf(format, s.Statement.Commitment(), tomorrow, Digest("version 1"))
	s.publication = &draft{text: text, signer: publisherKey}
	return s.publication
}

// A recorder keeps the text that it signs.
type recorder struct {
	Key
	text string
}

func (r *recorder) Sign(text []byte) ([]byte, error) {
	r.text = string(text)
	return r.Key.Sign(text)
}

func (s *scene) signPolicy() string {
	if s.machine().AK == nil {
		s.machine().AK = s.key.area()
	}
	if s.inYAML {
		s.policy.text = "# argos signed policy/1\n" + string(Must(s.Doc.Marshal()))
		return s.policy.sign()
	}
	signer := &recorder{Key: auditorKey}
	_, _ = s.Doc.Sign(signer) // it refuses an invalid policy only after signing it
	s.policy.text = signer.text
	return s.policy.sign()
}

type generator struct {
	checks map[string]check
	rsa    *rsa.PrivateKey
	file   vectorFile
}

// each aims a case at a check, at each of its levels. It expects the check's error.
func (g *generator) each(check, name string, change func(*scene)) {
	for _, level := range g.checks[check].levels {
		g.add(check, level, name, change)
	}
}

// once is each for the check's highest level alone.
func (g *generator) once(check, name string, change func(*scene)) {
	levels := g.checks[check].levels
	g.add(check, levels[len(levels)-1], name, change)
}

// plain adds a case that aims at no one check. It expects a verdict.
func (g *generator) plain(name string, change func(*scene)) {
	g.add("", policyfile.Host, name, change)
}

func (g *generator) add(check, level, name string, change func(*scene)) {
	s := newScene(policyfile.Host)
	if level != "" {
		s = newScene(level)
	}
	s.fails = g.checks[check].fails
	change(s)

	v := vector{Name: name, Check: check, Level: level, Error: s.fails}
	v.Policy = share(g.file.Policies, "p", s.signPolicy())
	if level != "" {
		v.Receipt = share(g.file.Receipts, "r", shorten(base64.StdEncoding.EncodeToString(s.forgeReceipt())))
		v.Dataset = s.Dataset.Name
		v.Time = s.at
	}
	if s.publication != nil {
		v.Publication = share(g.file.Publications, "n", s.publication.sign())
	}
	if level != "" && s.fails == "" {
		v.Verdict = Must(json.Marshal(s.verdict))
	}
	g.file.Cases = append(g.file.Cases, v)
}

// share returns the name of a text in a table, to which it adds the text if need be.
func share(table map[string]string, prefix, text string) string {
	for name, known := range table {
		if known == text {
			return name
		}
	}
	name := fmt.Sprintf("%s%03d", prefix, len(table))
	table[name] = text
	return name
}

var zeroRun = regexp.MustCompile(`A{24,}`)

func shorten(encoded string) string {
	return zeroRun.ReplaceAllStringFunc(encoded, func(run string) string { return fmt.Sprintf("«%d×A»", len(run)) })
}

func writeVectors(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	g := &generator{
		checks: readChecks(t),
		rsa:    Must(rsa.GenerateKey(rand.Reader, 2048)),
		file: vectorFile{
			Auditor:      auditorKey.Public,
			Policies:     map[string]string{},
			Publications: map[string]string{},
			Receipts:     map[string]string{},
		},
	}
	for _, addCases := range slices.Concat(receiptCases, policyCases) {
		addCases(g)
	}
	if err := os.WriteFile(vectorsPath, g.file.encode(), 0o644); err != nil {
		t.Fatal(err)
	}
}

// encode gives each case, note and receipt one line.
func (f *vectorFile) encode() []byte {
	var cases []string
	for _, v := range f.Cases {
		cases = append(cases, string(Must(json.Marshal(v))))
	}
	table := func(texts map[string]string) []byte { return Must(json.MarshalIndent(texts, "", "")) }
	const format = "{\"auditor\": %q,\n\"cases\": [\n%s\n],\n" +
		"\"policies\": %s,\n\"publications\": %s,\n\"receipts\": %s}\n"
	return fmt.Appendf(nil, format,
		f.Auditor, strings.Join(cases, ",\n"), table(f.Policies), table(f.Publications), table(f.Receipts))
}
