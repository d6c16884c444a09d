package quote_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/test/quotetest"
)

type evidence struct {
	area, attest, signature, nonce []byte
	pcrs                           []quote.PCR
	signer                         *quotetest.Signer
}

func newEvidence() *evidence {
	e := &evidence{signer: quotetest.NewSigner(), nonce: []byte("fresh")}
	for _, index := range []uint8{0, 2, 4, 7, 9, 11, 12, 13, 23} {
		e.pcrs = append(e.pcrs, quote.PCR{Bank: quote.SHA256, Index: index, Value: bytes.Repeat([]byte{index}, 32)})
	}
	e.area = e.signer.Area()
	e.requote()
	return e
}

func (e *evidence) requote() {
	clock := tpm2.TPMSClockInfo{Clock: 9, ResetCount: 2, RestartCount: 1, Safe: true}
	e.sign(quotetest.Attest(e.nonce, clock, e.pcrs))
}

func (e *evidence) sign(attest []byte) {
	e.attest = attest
	e.signature = e.signer.Sign(attest)
}

func (e *evidence) check() error {
	key, err := quote.ParseKey(e.area)
	if err != nil {
		return err
	}
	return e.checkWith(key)
}

func (e *evidence) checkWith(key *quote.Key) error {
	q, err := key.Verify(e.attest, e.signature)
	if err != nil {
		return err
	}
	if err := q.CheckPCRs(e.pcrs); err != nil {
		return err
	}
	return q.CheckNonce(e.nonce)
}

func TestChecks(t *testing.T) {
	attributes := func(change func(*tpm2.TPMAObject)) func(*evidence) {
		return func(e *evidence) {
			change(&e.signer.Public.ObjectAttributes)
			e.area = e.signer.Area()
		}
	}
	for name, test := range map[string]struct {
		change func(*evidence)
		want   error
	}{
		"honest":            {func(*evidence) {}, nil},
		"PCRs in any order": {func(e *evidence) { slices.Reverse(e.pcrs) }, nil},
		"two banks": {func(e *evidence) {
			e.pcrs = append(e.pcrs, quote.PCR{Bank: quote.SHA1, Index: 17, Value: make([]byte, 20)})
			e.requote()
		}, nil},
		"unrestricted key": {attributes(func(a *tpm2.TPMAObject) { a.Restricted = false }), quote.ErrKey},
		"exportable key":   {attributes(func(a *tpm2.TPMAObject) { a.FixedTPM = false }), quote.ErrKey},
		"duplicable key":   {attributes(func(a *tpm2.TPMAObject) { a.FixedParent = false }), quote.ErrKey},
		"imported key":     {attributes(func(a *tpm2.TPMAObject) { a.SensitiveDataOrigin = false }), quote.ErrKey},
		"decryption key":   {attributes(func(a *tpm2.TPMAObject) { a.Decrypt = true }), quote.ErrKey},
		"key cannot sign":  {attributes(func(a *tpm2.TPMAObject) { a.SignEncrypt = false }), quote.ErrKey},
		"another key":      {func(e *evidence) { e.area = quotetest.NewSigner().Area() }, quote.ErrSignature},
		"another hash":     {func(e *evidence) { e.area[15] = byte(quote.SHA384) }, quote.ErrSignature},
		"after key":        {func(e *evidence) { e.area = append(e.area, 0) }, quote.ErrMalformed},
		"after signature":  {func(e *evidence) { e.signature = append(e.signature, 0) }, quote.ErrMalformed},
		"after quote":      {func(e *evidence) { e.sign(append(e.attest, 0)) }, quote.ErrMalformed},
		"padded signature": {func(e *evidence) {
			e.signature = slices.Insert(e.signature, 6, 0)
			e.signature[5]++
		}, quote.ErrSignature},
		"wrong magic": {func(e *evidence) {
			e.attest[0] = 0
			e.sign(e.attest)
		}, quote.ErrNotQuote},
		"certification": {func(e *evidence) {
			e.attest[5] = 0x17
			e.sign(e.attest)
		}, quote.ErrNotQuote},
		"no PCRs": {func(e *evidence) {
			e.pcrs = nil
			e.requote()
		}, quote.ErrSelection},
		"selected twice": {func(e *evidence) {
			e.pcrs = append(e.pcrs, e.pcrs[0])
			e.requote()
		}, quote.ErrSelection},
		"given twice":  {func(e *evidence) { e.pcrs = append(e.pcrs, e.pcrs[0]) }, quote.ErrSelection},
		"missing PCR":  {func(e *evidence) { e.pcrs = e.pcrs[1:] }, quote.ErrSelection},
		"unquoted PCR": {func(e *evidence) { e.pcrs[0].Index = 1 }, quote.ErrSelection},
		"another bank": {func(e *evidence) { e.pcrs[0].Bank = quote.SM3 }, quote.ErrSelection},
		"shifted values": {func(e *evidence) {
			e.pcrs[0].Value = slices.Concat(e.pcrs[0].Value, e.pcrs[1].Value)
			e.pcrs[1].Value = e.pcrs[2].Value
			e.pcrs[2].Value = []byte{}
		}, quote.ErrSelection},
		"changed value": {func(e *evidence) { e.pcrs[3].Value[0] ^= 1 }, quote.ErrPCRDigest},
		"stale":         {func(e *evidence) { e.nonce = []byte("other") }, quote.ErrNonce},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEvidence()
			test.change(e)
			if err := e.check(); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestEveryByteAndLengthMatters(t *testing.T) {
	e := newEvidence()
	for _, field := range []*[]byte{&e.attest, &e.signature} {
		for i := range *field {
			(*field)[i] ^= 1
			if e.check() == nil {
				t.Errorf("byte %d of %d may change", i, len(*field))
			}
			(*field)[i] ^= 1
		}
	}
	for n := range e.attest {
		if _, err := quote.Parse(e.attest[:n]); !errors.Is(err, quote.ErrMalformed) {
			t.Errorf("%d bytes of a quote: %v", n, err)
		}
	}
	for n := range e.area {
		if _, err := quote.ParseKey(e.area[:n]); !errors.Is(err, quote.ErrMalformed) {
			t.Errorf("%d bytes of a key: %v", n, err)
		}
	}
}

func TestFields(t *testing.T) {
	e := newEvidence()
	q, err := quote.Parse(e.attest)
	if err != nil || q.Clock != 9 || q.Resets != 2 || q.Restarts != 1 || !q.Safe {
		t.Fatalf("got %+v, %v", q, err)
	}
	if q.CheckPCRs(e.pcrs) == nil {
		t.Error("an unverified quote vouches for PCRs")
	}
	key, _ := quote.ParseKey(e.area)
	if name, _ := tpm2.ObjectName(&e.signer.Public); !bytes.Equal(key.Name(), name.Buffer) {
		t.Errorf("name %x, want %x", key.Name(), name.Buffer)
	}
}

// The vectors are those of the standard's appendix.
func TestSM3(t *testing.T) {
	for message, want := range map[string]string{
		"abc":                      "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0",
		strings.Repeat("abcd", 16): "debe9ff92275b8a138604889c18e5a4d6fdb70e5387e5765293dcba39c0c5732",
	} {
		if got := hex.EncodeToString(quote.SM3.Sum([]byte(message))); got != want {
			t.Errorf("SM3(%q) = %s", message, got)
		}
	}
}

func FuzzQuote(f *testing.F) {
	e := newEvidence()
	f.Add(e.area, e.attest, e.signature)
	f.Fuzz(func(t *testing.T, area, attest, signature []byte) {
		if _, err := quote.Parse(attest); err == nil {
			if _, err := tpm2.Unmarshal[tpm2.TPMSAttest](attest); err != nil && len(attest) < 1024 {
				t.Errorf("accepted what go-tpm refuses: %v", err)
			}
		}
		if key, err := quote.ParseKey(area); err == nil {
			if q, err := key.Verify(attest, signature); err == nil && !bytes.Equal(q.Nonce, e.nonce) {
				t.Error("accepted a quote that nobody signed")
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	e := newEvidence()
	key, _ := quote.ParseKey(e.area)
	for b.Loop() {
		if err := e.checkWith(key); err != nil {
			b.Fatal(err)
		}
	}
}
