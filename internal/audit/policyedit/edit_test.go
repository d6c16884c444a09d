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
		indent := strings.Repeat(" ", len(line)-len(strings.TrimLeft(line, " ")))
		out += indent + above + newline
		out += line + " " + beside + newline
		comments = append(comments, above, beside)
	}
	return out + newline + "# The end." + newline, append(comments, "# The end.")
}

func TestEditsKeepComments(t *testing.T) {
	w := New()
	w.Doc.Machines[0].Expires = Must(policyfile.ParseDate("2030-01-01"))
	full := Must(w.Doc.Marshal())
	fresh := Must(policyedit.New(policyfile.Host, Reference("v1")))
	newPin := policyfile.Pin{Commitment: new(Digest("new"))}
	publisherPin := policyfile.Pin{Publisher: NewKey().Public}
	for name, c := range map[string]struct {
		text   []byte
		change func(*policyfile.Document)
	}{
		"first machine": {fresh, func(d *policyfile.Document) { d.Machines = w.Doc.Machines }},
		"first pin":     {fresh, func(d *policyfile.Document) { d.Datasets = w.Doc.Datasets }},
		"new pin":       {full, func(d *policyfile.Document) { d.Datasets["oui"] = newPin }},
		"publisher":     {full, func(d *policyfile.Document) { d.Datasets["oui"] = publisherPin }},
		"numeric name":  {full, func(d *policyfile.Document) { d.Datasets["2027"] = d.Datasets["oui"] }},
		"reference":     {full, func(d *policyfile.Document) { d.References = append(d.References, Reference("v2")) }},
		"revoke":        {full, func(d *policyfile.Document) { d.References[0].Revoked = true }},
		"no expiry":     {full, func(d *policyfile.Document) { d.Machines[0].Expires = policyfile.Date{} }},
		"serial":        {full, func(d *policyfile.Document) { d.Serial, d.Auditor = 1, NewKey().Public }},
	} {
		t.Run(name, func(t *testing.T) {
			checkEdit(t, c.text, "\n", c.change)
			checkEdit(t, c.text, "\r\n", c.change)
		})
	}
}

// checkEdit requires that an edit of a commented policy has its effect, and keeps each comment once.
func checkEdit(t *testing.T, policy []byte, newline string, change func(*policyfile.Document)) {
	t.Helper()
	text, comments := commented(Must(Must(policyfile.Parse(policy)).Marshal()), newline)
	var want []byte
	edited, err := policyedit.Text([]byte(text), func(d *policyfile.Document) (err error) {
		change(d)
		want, err = d.Marshal()
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := Must(Must(policyfile.Parse(edited)).Marshal()); string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for _, comment := range comments {
		if strings.Count(string(edited), comment) != 1 {
			t.Fatalf("lost or repeated %q:\n%s", comment, edited)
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
	w := New()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, Must(w.Doc.Marshal()), 0o640); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			pin := policyedit.SetPin(fmt.Sprint("set", i), w.Doc.Datasets["oui"])
			if err := policyedit.File(path, pin); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if err := policyedit.File(path, policyedit.SetPin("bad", policyfile.Pin{})); err == nil {
		t.Error("wrote an empty pin")
	}
	doc := Must(policyfile.Parse(Must(os.ReadFile(path))))
	if len(doc.Datasets) != 9 || Must(os.Stat(path)).Mode().Perm() != 0o640 {
		t.Errorf("%d datasets are left, or the mode changed", len(doc.Datasets))
	}
	signed := w.Sign(NewKey(), 1, Must(policyfile.ParseDate("2030-01-01")))
	if _, err := policyedit.Pin(signed, "x", Digest("")); !errors.Is(err, policyedit.ErrSigned) {
		t.Errorf("editing a signed policy gave %v", err)
	}
}
