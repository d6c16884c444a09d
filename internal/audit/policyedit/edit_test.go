package policyedit_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	. "github.com/argos/argos/internal/test/policytest"
)

// commented puts a comment above and beside every line.
func commented(text []byte, newline string) (out string, comments []string) {
	for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		above, beside := fmt.Sprintf("# above %d.", i), fmt.Sprintf("# beside %d.", i)
		out += strings.Repeat(" ", len(line)-len(strings.TrimLeft(line, " "))) + above + newline + line + " " + beside + newline
		comments = append(comments, above, beside)
	}
	return out + newline + "# The end." + newline, append(comments, "# The end.")
}

func TestEditsKeepComments(t *testing.T) {
	w := New()
	w.Doc.Machines[0].Expires = Must(policyfile.ParseDate("2030-01-01"))
	full, fresh := Must(w.Doc.Marshal()), Must(policyedit.New(policyfile.Host, Reference("v1")))
	for name, c := range map[string]struct {
		text   []byte
		change func(*policyfile.Document)
	}{
		"first machine": {fresh, func(d *policyfile.Document) { d.Machines = w.Doc.Machines }},
		"first pin":     {fresh, func(d *policyfile.Document) { d.Datasets = w.Doc.Datasets }},
		"new pin":       {full, func(d *policyfile.Document) { d.Datasets["oui"] = policyfile.Pin{Commitment: new(Digest("new"))} }},
		"publisher":     {full, func(d *policyfile.Document) { d.Datasets["oui"] = policyfile.Pin{Publisher: NewKey().Public} }},
		"numeric name":  {full, func(d *policyfile.Document) { d.Datasets["2027"] = d.Datasets["oui"] }},
		"reference":     {full, func(d *policyfile.Document) { d.References = append(d.References, Reference("v2")) }},
		"revoke":        {full, func(d *policyfile.Document) { d.References[0].Revoked = true }},
		"no expiry":     {full, func(d *policyfile.Document) { d.Machines[0].Expires = policyfile.Date{} }},
		"serial":        {full, func(d *policyfile.Document) { d.Serial, d.Auditor = 1, NewKey().Public }},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			text, comments := commented(Must(Must(policyfile.Parse(c.text)).Marshal()), newline)
			var want []byte
			edited, err := policyedit.Text([]byte(text), func(d *policyfile.Document) (err error) {
				c.change(d)
				want, err = d.Marshal()
				return err
			})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if got := Must(Must(policyfile.Parse(edited)).Marshal()); string(got) != string(want) {
				t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
			}
			for _, comment := range comments {
				if strings.Count(string(edited), comment) != 1 {
					t.Fatalf("%s: lost or repeated %q:\n%s", name, comment, edited)
				}
			}
		}
	}
}

func TestEditDoesNotFollowAliases(t *testing.T) {
	text := strings.Replace(string(Must(New().Doc.Marshal())), "  oui:\n", "  oui: &pin\n", 1) + "  copy: *pin\n"
	if edited, err := policyedit.Pin([]byte(text), "oui", Digest("new")); err == nil {
		t.Errorf("pinning one dataset changed two:\n%s", edited)
	}
}

func TestConcurrentAndFailedEdits(t *testing.T) {
	w, path := New(), filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, Must(w.Doc.Marshal()), 0o640); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if err := policyedit.File(path, policyedit.SetPin(fmt.Sprint("set", i), w.Doc.Datasets["oui"])); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if err := policyedit.File(path, policyedit.SetPin("bad", policyfile.Pin{})); err == nil {
		t.Error("wrote an empty pin")
	}
	if doc := Must(policyfile.Parse(Must(os.ReadFile(path)))); len(doc.Datasets) != 9 || Must(os.Stat(path)).Mode().Perm() != 0o640 {
		t.Errorf("%d datasets are left, or the mode changed", len(doc.Datasets))
	}
	if _, err := policyedit.Pin(w.Sign(NewKey(), 1, Must(policyfile.ParseDate("2030-01-01"))), "x", Digest("")); !errors.Is(err, policyedit.ErrSigned) {
		t.Errorf("editing a signed policy gave %v", err)
	}
}
