package verifier_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/data/publication"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var (
	now      = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	today    = policyfile.At(now)
	tomorrow = policyfile.At(now.Add(24 * time.Hour))
)

// appliance moves the world to level measured.
func appliance(w *World) {
	w.Doc.Level = policyfile.Measured
	w.PCRs[4] = Extend("odd firmware", "image", "kernel")
	w.PCRs[9] = Extend("initrd")
	w.PCRs[11] = Extend("sections")

	r := &w.Doc.References[0]
	r.Monitor = nil
	r.Image = &policyfile.Image{
		PCRs: map[uint8]policyfile.Hex{
			4:  Extend("usual firmware", "image", "kernel"),
			9:  w.PCRs[9],
			11: w.PCRs[11],
			12: Extend(),
			13: Extend(),
		},
		Applications: []transcript.Digest{Digest("image"), Digest("kernel")},
	}

	m := &w.Doc.Machines[0]
	m.EKConfirmed = true
	m.Firmware[0].BeforeImage = Extend("odd firmware")
}

func sha1Only(w *World) {
	monitor := Digest("v1")
	w.Bank = quote.SHA1
	w.PCRs = map[uint8][]byte{23: quote.SHA1.Sum(make([]byte, 20), monitor[:20])}
	w.Doc.Machines[0].Firmware = []policyfile.Firmware{{Bank: quote.SHA1}}
}

// sha1Key gives an appliance with SHA-256 PCRs a key that signs with SHA-1.
func sha1Key(w *World) {
	appliance(w)
	w.Signer = quotetest.NewSHA1Signer()
	w.Doc.Machines[0].AK = w.Signer.Area()
	w.Doc.AllowSHA1 = true
}

func publish(w *World, change func(*publication.Publication)) {
	key := NewKey()
	p := publication.Publication{}.Next("oui", w.Statement.Commitment(), tomorrow.Time())
	change(&p)
	w.Doc.Datasets["oui"] = policyfile.Pin{Publisher: key.Public}
	w.Dataset.Publication = Must(p.Sign(key))
}

func upgrade(w *World) { w.Doc.References = append(w.Doc.References, Reference("v2")) }

// A verifyCase changes the world before its receipt is made, or the receipt afterwards.
type verifyCase struct {
	world   func(*World)
	receipt func(*transcript.Receipt)
	want    error
	says    string // part of the verdict or of the error
}

func (c verifyCase) run(t *testing.T) {
	w := New()
	if c.world != nil {
		c.world(w)
	}
	policy := w.Policy()
	receipt := w.Receipt(5)
	if c.receipt != nil {
		_, _ = policy.Verify(receipt, w.Dataset, now) // so that a careless cache would pass the change
		c.receipt(receipt)
	}

	for range 2 {
		verdict, err := policy.Verify(receipt, w.Dataset, now)
		failed := errors.Is(err, verifier.ErrFailed)
		if !errors.Is(err, c.want) || failed != (c.want != nil) || (verdict == nil) == (err == nil) {
			t.Fatalf("got %v, %v; want %v", verdict, err, c.want)
		}
		said := fmt.Sprint(err)
		if err == nil {
			said = verdict.String()
		}
		if !strings.Contains(said, c.says) {
			t.Fatalf("%q lacks %q", said, c.says)
		}
	}
}

func runCases(t *testing.T, cases map[string]verifyCase) {
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

func TestVerifyLevels(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"host": {says: "verified at level host (TPM chip, machine m): pir on dataset oui (pinned, "},
		"development": {
			world: func(w *World) {
				w.Doc.Level = policyfile.Development
				w.Doc.Machines[0].CertifiedBy = ""
				w.Doc.Machines[0].TPM = policyfile.Virtual
			},
			says: "level development (virtual TPM",
		},
		"measured": {world: appliance, says: "level measured"},
		"early DMA": {
			world: func(w *World) {
				appliance(w)
				w.Doc.References[0].Image.EarlyDMA = true
				w.Doc.Normalize()
			},
			says: "exceptions: early DMA allowed",
		},
		"no certificate": {
			world: func(w *World) {
				appliance(w)
				w.Doc.Machines[0].CertifiedBy = ""
			},
			want: verifier.ErrLevel,
		},
		"no fingerprint": {
			world: func(w *World) {
				appliance(w)
				w.Doc.Machines[0].EKConfirmed = false
			},
			want: verifier.ErrLevel,
			says: "level host",
		},
		"monitor is not enough": {
			world: func(w *World) {
				w.Doc.Level = policyfile.Measured
				w.Doc.Machines[0].EKConfirmed = true
			},
			want: verifier.ErrLevel,
		},
		"boot never checked": {
			world: func(w *World) {
				appliance(w)
				w.PCRs[4] = w.Doc.References[0].Image.PCRs[4]
				w.Doc.Machines[0].Firmware[0].BeforeImage = nil
			},
			want: verifier.ErrLevel,
		},
		"SHA-1 key": {world: sha1Key, want: verifier.ErrLevel, says: "level host"},
		"SHA-1 key at host": {
			world: func(w *World) {
				sha1Key(w)
				w.Doc.Level = policyfile.Host
			},
			says: "verified at level host",
		},
		"SHA-1 key not allowed": {
			world: func(w *World) {
				sha1Key(w)
				w.Doc.Level = policyfile.Host
				w.Doc.AllowSHA1 = false
			},
			want: verifier.ErrLevel,
			says: "allow-sha1",
		},
		"SHA-1": {world: sha1Only, want: verifier.ErrLevel, says: "allow-sha1"},
		"SHA-1 allowed": {
			world: func(w *World) {
				sha1Only(w)
				w.Doc.AllowSHA1 = true
			},
		},
	})
}

func TestVerifyQuote(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"another TPM": {world: func(w *World) { w.Signer = quotetest.NewSigner() }, want: verifier.ErrUnknownAK},
		"another signer": {
			receipt: func(r *transcript.Receipt) {
				r.Batch.Quote.Signature = quotetest.NewSigner().Sign(r.Batch.Quote.Attest)
			},
			want: verifier.ErrQuote,
		},
		"trailing byte": {
			receipt: func(r *transcript.Receipt) { r.Batch.Quote.Signature = append(r.Batch.Quote.Signature, 0) },
			want:    verifier.ErrQuote,
		},
		"repeated PCR": {
			receipt: func(r *transcript.Receipt) { r.Batch.Quote.PCRs[1] = r.Batch.Quote.PCRs[0] },
			want:    verifier.ErrQuote,
		},
		"no PCRs": {world: func(w *World) { w.PCRs = nil }, want: verifier.ErrQuote},
		"claimed PCR value": {
			world:   func(w *World) { w.PCRs[23] = Extend("evil") },
			receipt: func(r *transcript.Receipt) { r.Batch.Quote.PCRs[8].Value = Extend("v1") },
			want:    verifier.ErrQuote,
		},
		"shifted PCR bytes": {
			receipt: func(r *transcript.Receipt) {
				p := r.Batch.Quote.PCRs
				p[4].Value = append(p[4].Value, p[5].Value...)
				p[5].Value = nil
			},
			want: verifier.ErrQuote,
		},
		"another head": {receipt: func(r *transcript.Receipt) { r.Batch.Head.Sequence++ }, want: verifier.ErrHead},
		"another output": {
			receipt: func(r *transcript.Receipt) { r.Calls[0].Output = Digest("lie") },
			want:    verifier.ErrInclusion,
		},
	})
}

func TestVerifyMeasurements(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"another monitor": {
			world: func(w *World) { w.PCRs[23] = Extend("evil") },
			want:  verifier.ErrPCRs,
			says:  "PCR 23 (monitor)",
		},
		"monitor unquoted": {world: func(w *World) { delete(w.PCRs, 23) }, want: verifier.ErrPCRs, says: "not quoted"},
		"other firmware": {
			world: func(w *World) { w.PCRs[0] = Extend("evil") },
			want:  verifier.ErrPCRs,
			says:  "PCR 0 ",
		},
		"command line": {
			world: func(w *World) {
				appliance(w)
				w.PCRs[9] = Extend("evil")
				w.PCRs[12] = Extend("evil")
			},
			want: verifier.ErrPCRs,
			says: "; PCR 12 ",
		},
		"earlier program": {
			world: func(w *World) {
				appliance(w)
				w.PCRs[4] = Extend("odd firmware", "evil", "image", "kernel")
			},
			want: verifier.ErrPCRs,
			says: "PCR 4 ",
		},
		"not this machine's": {
			world: func(w *World) {
				upgrade(w)
				w.Doc.Machines[0].References = []string{"v2"}
			},
			want: verifier.ErrPCRs,
		},
		"mixed firmware": {
			world: func(w *World) {
				w.PCRs[0] = Extend("update")
				m := &w.Doc.Machines[0]
				m.Firmware = append(m.Firmware, policyfile.Firmware{
					Bank: quote.SHA256,
					PCRs: map[uint8]policyfile.Hex{0: w.PCRs[0], 2: w.PCRs[2], 7: Extend("update")},
				})
			},
			want: verifier.ErrPCRs,
		},
	})
}

func TestVerifyProgram(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"another program":     {world: func(w *World) { w.Launch.Program = Digest("evil") }, want: verifier.ErrProgram},
		"another application": {world: func(w *World) { w.Statement.Application = "psi" }, want: verifier.ErrProgram},
		"other arguments": {
			world: func(w *World) { w.Launch.Args = []string{"pir", "debug"} },
			want:  verifier.ErrProgram,
		},
		"upgraded": {
			world: func(w *World) {
				upgrade(w)
				w.PCRs[23] = Extend("v2")
				w.Launch.Program = Digest("v2 enclave")
			},
		},
		"half upgraded": {
			world: func(w *World) {
				upgrade(w)
				w.PCRs[23] = Extend("v2")
			},
			want: verifier.ErrProgram,
		},
	})
}

func TestVerifyValidity(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"within dates": {
			world: func(w *World) {
				w.Doc.References[0].Validity = policyfile.Validity{NotBefore: today, Expires: tomorrow}
			},
		},
		"policy expired":  {world: func(w *World) { w.Doc.Expires = today }, want: verifier.ErrExpired},
		"machine expired": {world: func(w *World) { w.Doc.Machines[0].Expires = today }, want: verifier.ErrExpired},
		"firmware expired": {
			world: func(w *World) { w.Doc.Machines[0].Firmware[0].Expires = today },
			want:  verifier.ErrExpired,
		},
		"reference early": {
			world: func(w *World) { w.Doc.References[0].NotBefore = tomorrow },
			want:  verifier.ErrExpired,
		},
		"machine revoked":   {world: func(w *World) { w.Doc.Machines[0].Revoked = true }, want: verifier.ErrRevoked},
		"reference revoked": {world: func(w *World) { w.Doc.References[0].Revoked = true }, want: verifier.ErrRevoked},
		"firmware revoked": {
			world: func(w *World) { w.Doc.Machines[0].Firmware[0].Revoked = true },
			want:  verifier.ErrRevoked,
		},
		"revoked on a retired machine": {
			world: func(w *World) {
				w.Doc.Machines[0].Expires = today
				w.Doc.References[0].Revoked = true
			},
			want: verifier.ErrRevoked,
		},
		"revoked firmware under an expired reference": {
			world: func(w *World) {
				w.Doc.References[0].Expires = today
				w.Doc.Machines[0].Firmware[0].Revoked = true
			},
			want: verifier.ErrRevoked,
		},
		"revoked reference on expired firmware": {
			world: func(w *World) {
				w.Doc.Machines[0].Firmware[0].Expires = today
				w.Doc.References[0].Revoked = true
			},
			want: verifier.ErrRevoked,
		},
	})
}

func TestVerifyDataset(t *testing.T) {
	runCases(t, map[string]verifyCase{
		"other rows": {
			world: func(w *World) { w.Statement.Root = Digest("evil") },
			want:  verifier.ErrDataset,
			says:  "not the pinned",
		},
		"another header":  {world: func(w *World) { w.Statement.Header = []byte("evil") }, want: verifier.ErrDataset},
		"unasked dataset": {world: func(w *World) { w.Dataset.Name = "" }, want: verifier.ErrDataset},
		"not pinned": {
			world: func(w *World) { w.Dataset.Name = "other" },
			want:  verifier.ErrDataset,
			says:  "policy pin",
		},
		"published": {
			world: func(w *World) { publish(w, func(*publication.Publication) {}) },
			says:  "(signed, version 1, ",
		},
		"published as another": {
			world: func(w *World) { publish(w, func(p *publication.Publication) { p.Name = "test" }) },
			want:  verifier.ErrDataset,
		},
		"published other rows": {
			world: func(w *World) { publish(w, func(p *publication.Publication) { p.Commitment = Digest("evil") }) },
			want:  verifier.ErrDataset,
		},
		"publication expired": {
			world: func(w *World) {
				publish(w, func(p *publication.Publication) { p.Expires = now.Add(-time.Second) })
			},
			want: verifier.ErrExpired,
		},
		"another publisher": {
			world: func(w *World) {
				publish(w, func(*publication.Publication) {})
				w.Doc.Datasets["oui"] = policyfile.Pin{Publisher: NewKey().Public}
			},
			want: verifier.ErrDataset,
		},
	})
}

func TestEveryByteOfAReceiptMatters(t *testing.T) {
	w := New()
	policy, good := w.Policy(), w.Receipt(8)
	Must(policy.Verify(good, w.Dataset, now))
	encoded := Must(good.MarshalBinary())
	for i := range encoded {
		for _, bit := range []byte{1, 0x80} {
			changed := bytes.Clone(encoded)
			changed[i] ^= bit
			var r transcript.Receipt
			if r.UnmarshalBinary(changed) != nil {
				continue
			}
			if _, err := policy.Verify(&r, w.Dataset, now); !errors.Is(err, verifier.ErrFailed) {
				t.Errorf("byte %d: %v", i, err)
			}
		}
	}
}

func TestRememberedChecksStillExpire(t *testing.T) {
	for _, expire := range []func(*World){
		func(w *World) { w.Doc.References[0].Expires = tomorrow },
		func(w *World) { publish(w, func(*publication.Publication) {}) },
	} {
		w := New()
		expire(w)
		policy, receipt := w.Policy(), w.Receipt(1)
		Must(policy.Verify(receipt, w.Dataset, now))
		if _, err := policy.Verify(receipt, w.Dataset, now.Add(48*time.Hour)); !errors.Is(err, verifier.ErrExpired) {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkVerify decodes and checks one call's receipt from a batch of 1,024.
func BenchmarkVerify(b *testing.B) {
	for name, batches := range map[string]int{"new-quote": 1000, "known-quote": 1} {
		b.Run(name, func(b *testing.B) {
			w := New()
			appliance(w)
			policy := w.Policy()
			receipts := make([][]byte, batches)
			for i := range receipts {
				receipts[i] = Must(w.Receipt(1024).MarshalBinary())
			}
			for i := 0; b.Loop(); i++ {
				var r transcript.Receipt
				if err := r.UnmarshalBinary(receipts[i%batches]); err != nil {
					b.Fatal(err)
				}
				Must(policy.Verify(&r, w.Dataset, now))
			}
			b.ReportMetric(float64(len(receipts[0])), "bytes/receipt")
		})
	}
}
