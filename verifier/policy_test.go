package verifier_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/data/publication"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/verifier"
)

func TestUnrestrictedKeyCannotBeEnrolled(t *testing.T) {
	w := New()
	w.Signer.Public.ObjectAttributes.Restricted = false
	w.Doc.Machines[0].AK = w.Signer.Area()
	if _, err := verifier.ParsePolicy(Must(w.Doc.Marshal())); !errors.Is(err, quote.ErrKey) {
		t.Errorf("got %v", err)
	}
}

func TestAnchors(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*World)
		same   bool
	}{
		"pin":       {func(w *World) { w.Doc.Datasets = nil }, true},
		"signing":   {func(w *World) { w.Doc.Serial, w.Doc.Expires = 7, tomorrow }, true},
		"level":     {func(w *World) { w.Doc.Level = policyfile.Development }, false},
		"SHA-1":     {func(w *World) { w.Doc.AllowSHA1 = true }, false},
		"machine":   {func(w *World) { w.Doc.Machines[0].AK = quotetest.NewSigner().Area() }, false},
		"reference": {upgrade, false},
		"revoking":  {func(w *World) { w.Doc.Machines[0].Revoked = true }, false},
	} {
		w := New()
		before := w.Policy().Anchors()
		c.change(w)
		if same := w.Policy().Anchors() == before; same != c.same {
			t.Errorf("%s: want the same anchors: %v", name, c.same)
		}
	}
}

func TestOpenPolicy(t *testing.T) {
	w, key := New(), NewKey()
	signed := w.Sign(key, 3, tomorrow)
	policy := Must(verifier.OpenPolicy(signed, key.Public))
	if policy.Serial() != 3 || policy.Auditor() != key.Public || !policy.Expires().Equal(tomorrow.Time()) {
		t.Errorf("read serial %d, auditor %s, expiry %v", policy.Serial(), policy.Auditor(), policy.Expires())
	}
	Must(Must(verifier.ParsePolicy(signed)).Verify(w.Receipt(1), w.Dataset, now))
	weakened := bytes.Replace(signed, []byte(`"level":"host"`), []byte(`"level":"development"`), 1)
	for name, data := range map[string][]byte{
		"another key":   w.Sign(NewKey(), 3, tomorrow),
		"edited":        weakened,
		"not signed":    Must(w.Doc.Marshal()),
		"cut":           signed[:len(signed)/2],
		"a publication": Must(publication.Publication{}.Next("oui", Digest(""), now).Sign(key)),
	} {
		_, err := verifier.OpenPolicy(data, key.Public)
		if !errors.Is(err, verifier.ErrPolicy) || !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := verifier.ParsePolicy(weakened); err == nil {
		t.Error("read an edited signed policy")
	}
}

func TestKeysMayEndInANewline(t *testing.T) {
	w, key := New(), NewKey()
	if _, err := verifier.OpenPolicy(w.Sign(key, 1, tomorrow), key.Public+"\r\n"); err != nil {
		t.Error(err)
	}
	w.Doc.Auditor = key.Public + "\n"
	if got := w.Policy().Auditor(); got != key.Public {
		t.Errorf("got %q", got)
	}
}
