package receiptfile_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/data/publication"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/verifier"
)

var (
	then  = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	later = then.AddDate(5, 0, 0)
)

func exchange(w *World) receiptfile.Exchange {
	return receiptfile.Exchange{
		Receipt: w.Receipt(3),
		Dataset: w.Dataset,
		Time:    then,
		Inputs:  [][]byte{[]byte("question")},
		Outputs: [][]byte{[]byte("answer")},
		Secret:  []byte("key"),
	}
}

// saved returns the text of a receipt and of its evidence, made under a signed policy.
func saved(t testing.TB, w *World, auditor Key) (receipt, private []byte) {
	file := receiptfile.New(Must(verifier.ParsePolicy(w.Sign(auditor, 1, policyfile.At(then.AddDate(0, 3, 0))))))
	file.Runs = [][]receiptfile.Exchange{{exchange(w)}}

	receiptPath := filepath.Join(t.TempDir(), "receipt")
	if err := file.Save(receiptPath); err != nil {
		t.Fatal(err)
	}
	evidencePath := filepath.Join(t.TempDir(), "evidence")
	if err := file.SaveEvidence(evidencePath); err != nil {
		t.Fatal(err)
	}
	if Must(os.Stat(evidencePath)).Mode().Perm() != 0o600 {
		t.Fatal("the evidence is not private")
	}
	return Must(os.ReadFile(receiptPath)), Must(os.ReadFile(evidencePath))
}

func decode(data []byte) *receiptfile.File { return Must(receiptfile.Decode(bytes.NewReader(data))) }

func TestOldReceipt(t *testing.T) {
	for name, c := range map[string]struct {
		since func(*policyfile.Document)
		want  error
	}{
		"nothing revoked": {func(*policyfile.Document) {}, nil},
		"machine gone":    {func(d *policyfile.Document) { d.Machines = nil }, nil},
		"another revoked": {func(d *policyfile.Document) {
			d.References[0].Name = "v1"
			d.References[0].Revoked = true
		}, nil},
		"machine revoked": {func(d *policyfile.Document) {
			d.Machines[0].Revoked = true
			d.Expires = policyfile.At(then)
		}, verifier.ErrRevoked},
		"firmware revoked": {func(d *policyfile.Document) {
			d.Machines[0].Firmware[0].Revoked = true
		}, verifier.ErrRevoked},
		"renamed and revoked": {func(d *policyfile.Document) {
			old := Reference("v1")
			old.Name = "bad"
			old.Revoked = true
			d.References = append(d.References, old)
			d.Machines = nil
		}, verifier.ErrRevoked},
	} {
		w, auditor, publisher := New(), NewKey(), NewKey()
		w.Doc.Datasets["oui"] = policyfile.Pin{Publisher: publisher.Public}
		published := publication.Publication{}.Next("oui", w.Statement.Commitment(), then.Add(48*time.Hour))
		w.Dataset.Publication = Must(published.Sign(publisher))
		receipt, _ := saved(t, w, auditor)
		file := decode(receipt)

		w.Doc.References = []policyfile.Reference{Reference("v2")}
		w.Doc.Datasets["oui"] = policyfile.Pin{Commitment: new(Digest("new rows"))}
		c.since(w.Doc)
		trust := receiptfile.Trust{Current: w.Policy(), Auditor: auditor.Public}
		if verified, err := file.Verify(trust, then); !errors.Is(err, c.want) || err == nil && !verified.Carried {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := file.Verify(trust, later); !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("%s, years later: %v", name, err)
		}
		for _, trust.Auditor = range []string{"", publisher.Public} {
			if _, err := file.Verify(trust, then); !errors.Is(err, verifier.ErrFailed) {
				t.Errorf("%s, trusting %q: %v", name, trust.Auditor, err)
			}
		}
	}
}

func TestNothingToCheckAgainstOrOpen(t *testing.T) {
	w, auditor := New(), NewKey()
	unsigned := receiptfile.New(w.Policy())
	unsigned.Runs = [][]receiptfile.Exchange{{exchange(w)}}
	trust := receiptfile.Trust{Auditor: auditor.Public}
	if _, err := unsigned.Verify(trust, then); !errors.Is(err, receiptfile.ErrNoPolicy) {
		t.Errorf("verifying with no policy: %v", err)
	}

	receipt, _ := saved(t, w, auditor)
	verified := Must(decode(receipt).Verify(trust, then))
	if _, err := verified.Open(decode(receipt)); !errors.Is(err, receiptfile.ErrNoEvidence) {
		t.Errorf("opening a receipt: %v", err)
	}
}

func TestShardsMustBeComplete(t *testing.T) {
	w := New()
	w.Statement.Shards = 2
	first := exchange(w)
	w.Statement.Shard = 1
	second := exchange(w)
	w.Statement.Root = Digest("other rows")
	w.Dataset.Name = "other"
	w.Doc.Datasets["other"] = policyfile.Pin{Commitment: new(w.Statement.Commitment())}
	for i, run := range [][]receiptfile.Exchange{{first, second}, {first}, {first, first}, {first, exchange(w)}} {
		file := &receiptfile.File{Runs: [][]receiptfile.Exchange{run}}
		_, err := file.Verify(receiptfile.Trust{Current: w.Policy()}, then)
		if errors.Is(err, verifier.ErrDataset) != (i > 0) {
			t.Errorf("run %d: %v", i, err)
		}
	}
}

func TestEvidenceOpensOnlyWhenItMatches(t *testing.T) {
	opened := 0
	evidence.Register("pir", func(run []evidence.Exchange) (evidence.Account, error) {
		opened++
		return evidence.Account{
			Asked:    string(run[0].Inputs[0]),
			Answered: string(run[0].Outputs[0]) + " under " + string(run[0].Secret),
		}, nil
	})
	w, auditor := New(), NewKey()
	receipt, private := saved(t, w, auditor)
	if x := decode(receipt).Runs[0][0]; x.Inputs != nil || x.Outputs != nil || x.Secret != nil {
		t.Errorf("the receipt holds more than digests:\n%s", receipt)
	}
	verified := Must(decode(receipt).Verify(receiptfile.Trust{Auditor: auditor.Public}, then))
	for name, change := range map[string]func(*receiptfile.Exchange){
		"input":    func(x *receiptfile.Exchange) { x.Inputs[0][0]++ },
		"output":   func(x *receiptfile.Exchange) { x.Outputs[0][0]++ },
		"no reply": func(x *receiptfile.Exchange) { x.Outputs = nil },
		"receipt": func(x *receiptfile.Exchange) {
			x.Outputs[0] = []byte("lie")
			x.Receipt.Calls[0].Output = Digest("lie")
		},
	} {
		file := decode(private)
		change(&file.Runs[0][0])
		if _, err := verified.Open(file); !errors.Is(err, verifier.ErrFailed) || opened > 0 {
			t.Errorf("changed %s: %v, after decrypting %d times", name, err, opened)
		}
	}
	want := evidence.Account{Asked: "question", Answered: "answer under key"}
	if got := Must(verified.Open(decode(private))); got[0] != want {
		t.Errorf("got %v", got)
	}
}

func verifyText(text string, policy *verifier.Policy) error {
	file, err := receiptfile.Decode(strings.NewReader(text))
	if err != nil {
		return err
	}
	_, err = file.Verify(receiptfile.Trust{Current: policy}, then)
	return err
}

func TestDamagedFiles(t *testing.T) {
	w := New()
	receipt, _ := saved(t, w, NewKey())
	good := string(receipt)
	for text, says := range map[string]string{
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"): "",
		"":                 "not a saved receipt",
		"{}":               "names no format",
		good[:len(good)/2]: "not a saved receipt",
		good + good:        "goes on after",
		`{"format": "argos-receipt/1", "runs": []}`:                   "no exchange",
		`{"format": "argos-receipt/1", "runs": [[]]}`:                 "no exchange",
		`{"format": "argos-receipt/2", "novelty": 1}`:                 "this release reads",
		strings.Replace(good, `"QVJHUg`, `"QVJHUw`, 1):                "damaged",
		strings.Replace(good, `\"host\"`, `\"measured\"`, 1):          "not as it was signed",
		strings.Replace(good, `"dataset": "oui"`, `"dataset": ""`, 1): "wrong dataset",
	} {
		err := verifyText(text, w.Policy())
		if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%.50q gave %v, want %q", text, err, says)
		}
	}
}

func FuzzDecode(f *testing.F) {
	w := New()
	receipt, private := saved(f, w, NewKey())
	f.Add(receipt)
	f.Add(private)
	policy := w.Policy()
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := receiptfile.Decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		verified, err := file.Verify(receiptfile.Trust{Current: policy}, then)
		if err == nil && len(verified.Verdicts) == 0 {
			t.Error("verified nothing")
		}
	})
}
