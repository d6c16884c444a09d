package receipt_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/policyfile"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/receipt"
	"github.com/argos/argos/verifier"
)

func sign(w *World, key Key, serial uint64) *verifier.Policy {
	return Must(verifier.ParsePolicy(w.Sign(key, serial, policyfile.At(time.Now().Add(time.Hour)))))
}

// ask returns what a client would have after one query under the policy.
func ask(w *World, policy *verifier.Policy) []*client.Result {
	result := &client.Result{Receipt: w.Receipt(1), Policy: policy, Dataset: w.Dataset, Time: time.Now()}
	result.Outputs = [][]byte{[]byte("answer")}
	result.Verdict = Must(policy.Verify(result.Receipt, result.Dataset, result.Time))
	return []*client.Result{result}
}

// update gives the world's dataset other content, and pins that.
func update(w *World) {
	w.Statement.Root = Digest("other rows")
	w.Doc.Datasets["oui"] = policyfile.Pin{Commitment: new(w.Statement.Commitment())}
}

func TestWhichPoliciesCount(t *testing.T) {
	w, key := New(), NewKey()
	first := sign(w, key, 1)
	var recorder receipt.Recorder
	recorder.Add(ask(w, first))
	path := filepath.Join(t.TempDir(), "receipt.json")
	if err := Must(recorder.File()).Save(path); err != nil {
		t.Fatal(err)
	}
	file := Must(receipt.Load(path))

	strangers := sign(w, NewKey(), 1)
	update(w)
	movedOn := sign(w, key, 2)
	w.Doc.Machines[0].Revoked = true
	revoking := sign(w, key, 3)
	for name, c := range map[string]struct {
		trust receipt.Trust
		want  error
	}{
		"its policy":            {receipt.Trust{Policy: first}, nil},
		"its auditor":           {receipt.Trust{Auditor: key.Public + "\n"}, nil},
		"another auditor":       {receipt.Trust{Auditor: NewKey().Public}, verifier.ErrPolicy},
		"a stranger's policy":   {receipt.Trust{Policy: strangers, Auditor: key.Public}, verifier.ErrPolicy},
		"a later pin":           {receipt.Trust{Policy: movedOn}, verifier.ErrDataset},
		"that, and the auditor": {receipt.Trust{Policy: movedOn, Auditor: key.Public}, nil},
		"a revocation":          {receipt.Trust{Policy: revoking, Auditor: key.Public}, verifier.ErrRevoked},
		"a later time":          {receipt.Trust{Policy: first, At: time.Now().Add(2 * time.Hour)}, verifier.ErrExpired},
	} {
		verdicts, err := file.Verify(c.trust)
		if !errors.Is(err, c.want) || (len(verdicts) == 1) != (c.want == nil) {
			t.Errorf("%s: got %v, %v", name, verdicts, err)
		}
	}
	if _, err := file.Verify(receipt.Trust{}); err == nil {
		t.Error("the file vouched for itself")
	}
}

func TestTheDefaultTimeIsNow(t *testing.T) {
	w, key := New(), NewKey()
	var recorder receipt.Recorder
	recorder.Add(ask(w, w.Policy()))
	expired := Must(verifier.ParsePolicy(w.Sign(key, 1, policyfile.At(time.Now().Add(-time.Hour)))))
	if _, err := Must(recorder.File()).Verify(receipt.Trust{Policy: expired}); !errors.Is(err, verifier.ErrExpired) {
		t.Errorf("got %v", err)
	}
}

func TestReceiptsAcrossRenewals(t *testing.T) {
	w, key := New(), NewKey()
	var recorder receipt.Recorder
	if _, err := recorder.File(); err == nil {
		t.Error("made a file of no receipts")
	}
	recorder.Add(ask(w, sign(w, key, 1)))
	recorder.Add(ask(w, sign(w, key, 2)))

	var saved bytes.Buffer
	Must(Must(recorder.File()).WriteTo(&saved))
	if !strings.Contains(saved.String(), `\"serial\":2`) {
		t.Errorf("want the newer policy in:\n%s", &saved)
	}
	if verdicts, err := Must(receipt.Read(&saved)).Verify(receipt.Trust{Auditor: key.Public}); len(verdicts) != 2 {
		t.Errorf("got %v, %v", verdicts, err)
	}

	update(w)
	recorder.Add(ask(w, sign(w, key, 3)))
	if _, err := recorder.File(); err == nil || errors.Is(err, verifier.ErrFailed) {
		t.Errorf("with no policy that all pass: got %v", err)
	}
}

func TestOnlyEvidenceHoldsMessages(t *testing.T) {
	w := New()
	path := filepath.Join(t.TempDir(), "saved.json")
	var plain, keeping receipt.Recorder
	plain.Add(ask(w, w.Policy()))
	if Must(plain.File()).SaveEvidence(path) == nil {
		t.Error("saved evidence without the inputs")
	}

	results := ask(w, w.Policy())
	results[0].Inputs = [][]byte{[]byte("question")}
	results[0].Secret = []byte("key")
	keeping.Add(results)
	file := Must(keeping.File())
	for want, save := range map[int]func(string) error{0: file.Save, 3: file.SaveEvidence} {
		if err := save(path); err != nil {
			t.Fatal(err)
		}
		text := string(Must(os.ReadFile(path)))
		if strings.Count(text, `puts"`)+strings.Count(text, `"secret"`) != want {
			t.Errorf("want %d private members in:\n%s", want, text)
		}
	}
}
