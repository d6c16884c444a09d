package verifier_test

import (
	"crypto/rsa"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var receiptCases = []func(*generator){
	honestCases, algorithmCases, framingCases, statementLimitCases, evidenceLimitCases, signatureCases, attestCases,
	selectionCases, stateCases, exchangeCases, programCases, dateCases, twinCases, levelCases, choiceCases,
	datasetCases, publicationCases, verdictCases,
}

func afterQuoting(edit func(*transcript.Receipt)) func(*scene) {
	return func(s *scene) { s.editReceipt = edit }
}

func beforeSigning(edit func(*attestation)) func(*scene) {
	return func(s *scene) { s.editAttest = edit }
}

func afterEncoding(edit func([]byte) []byte) func(*scene) {
	return func(s *scene) { s.editBytes = edit }
}

// failing makes a case expect another error than its check's.
func failing(name string, change func(*scene)) func(*scene) {
	return func(s *scene) {
		change(s)
		s.fails = name
	}
}

func (s *scene) useNoDataset() {
	s.Statement.Header = nil
	s.Statement.Root = transcript.Digest{}
	s.Dataset.Name = ""
	s.verdict.Dataset = verifier.Provenance{}
}

// useAwkwardStrings has what JSON and YAML must quote or escape.
func (s *scene) useAwkwardStrings() {
	s.Launch.Args = []string{"", "true", "012", "a: b, #c", `"\'`, "é😀\u0085\u2028", "x\nauditor: y\n4: z"}
	s.reference().Programs[0].Args = s.Launch.Args
	s.machine().CertifiedBy = "CN=Root #1: 'é'; confirmed by code"
	s.Doc.Datasets["4"] = policyfile.Pin{Commitment: &transcript.Digest{1}}
	s.Doc.Datasets["auditor"] = policyfile.Pin{Publisher: publisherKey.Public}
}

func honestCases(g *generator) {
	for _, level := range policyfile.Levels {
		g.add("", level, "an honest receipt", func(*scene) {})
		g.add("", level, "a policy in YAML", func(s *scene) { s.inYAML = true })
		g.add("", level, "a published dataset", func(s *scene) { s.usePublisher() })
		g.add("", level, "an image", (*scene).useImage)
		g.add("", level, "Secure Boot, under the original's name", func(s *scene) { s.useTwin() })
	}
	g.plain("awkward strings", (*scene).useAwkwardStrings)
	g.plain("awkward strings, a twin, dates and a publisher in YAML", func(s *scene) {
		s.useAwkwardStrings()
		s.reference().Validity = policyfile.Validity{NotBefore: today, Expires: tomorrow}
		s.useTwin()
		s.usePublisher()
		s.machine().References = []string{"v1"}
		s.inYAML = true
	})
	g.plain("no dataset and no calls", func(s *scene) {
		s.useNoDataset()
		s.calls = nil
		s.Doc.Datasets = nil
	})
	g.plain("the last shard, with everything at its limit", func(s *scene) {
		s.Statement.Shard, s.Statement.Shards = 1<<16-1, 1<<16
		s.Statement.Scheme = strings.Repeat("~", 64)
		s.Statement.Layout = make([]byte, 1<<20)
		s.calls = make([]transcript.Call, 1<<14)
	})
	g.plain("no firmware measures into the TPM", func(s *scene) { s.firmware().PCRs = nil })
	g.plain("an image's listed PCR 4", func(s *scene) {
		s.useImage()
		s.firmware().BeforeImage = nil
		s.PCRs[4] = s.reference().Image.PCRs[4]
	})
	g.plain("a machine above the policy's level", func(s *scene) {
		s.useImage()
		s.machine().EKConfirmed = true
		s.verdict.Level = verifier.Measured
	})
}

func algorithmCases(g *generator) {
	g.plain("P-384 with SHA-384", func(s *scene) {
		s.key = eccKey(4, "ak")
		s.key.hash = quote.SHA384
	})
	g.plain("P-521 with SHA-512", func(s *scene) {
		s.key = eccKey(5, "ak")
		s.key.hash = quote.SHA512
	})
	g.plain("a key without its leading zero", func(s *scene) {
		for i := 0; s.key.x[0] != 0; i++ {
			s.key = eccKey(3, fmt.Sprint(i))
		}
		s.key.x = s.key.x[1:]
	})
	g.plain("a signature without its leading zero", func(s *scene) {
		s.editAttest = func(a *attestation) {
			for binary.BigEndian.Uint16(s.key.sign(a.encode(quote.SHA256))[4:]) == 32 {
				a.clock++
			}
		}
	})
	g.plain("RSASSA", func(s *scene) { s.key = rsaKey(g.rsa, algRSASSA) })
	g.plain("RSAPSS with the longest salt", func(s *scene) { s.key = rsaKey(g.rsa, algRSAPSS) })
	g.plain("RSAPSS with a salt as long as the hash", func(s *scene) {
		s.key = rsaKey(g.rsa, algRSAPSS)
		s.key.salt = rsa.PSSSaltLengthEqualsHash
	})
	g.plain("SHA-1, allowed", func(s *scene) {
		sha1Only(s.World)
		s.key.hash = quote.SHA1
		s.Doc.AllowSHA1 = true
	})
	g.each("sha1-bank", "the SHA-1 bank", func(s *scene) { sha1Only(s.World) })
	g.each("sha1-signature", "a key that signs with SHA-1", func(s *scene) { s.key.hash = quote.SHA1 })
}

func framingCases(g *generator) {
	g.each("receipt-magic", "ARGS", afterEncoding(func(b []byte) []byte { return slices.Replace(b, 3, 4, 'S') }))
	g.each("receipt-version", "version 2", afterEncoding(func(b []byte) []byte { return slices.Replace(b, 4, 5, 2) }))
	g.each("receipt-end", "a trailing byte", afterEncoding(func(b []byte) []byte { return append(b, 0) }))
	g.each("receipt-whole", "one PCR fewer than the count", func(s *scene) {
		s.editReceipt = func(r *transcript.Receipt) {
			r.Batch.Quote.PCRs = append(r.Batch.Quote.PCRs, transcript.PCR{})
		}
		s.editBytes = func(b []byte) []byte { return b[:len(b)-5] }
	})
}

func statementLimitCases(g *generator) {
	g.each("limit-names", "a space in the scheme", func(s *scene) { s.Statement.Scheme = "test 1" })
	g.once("limit-names", "a long scheme", func(s *scene) { s.Statement.Scheme = strings.Repeat("s", 65) })
	g.once("limit-names", "no application", func(s *scene) { s.Statement.Application = "" })
	g.each("limit-blobs", "a long layout", func(s *scene) { s.Statement.Layout = make([]byte, 1<<20+1) })
	g.once("limit-blobs", "a long header", func(s *scene) { s.Statement.Header = make([]byte, 1<<20+1) })
	g.each("limit-shards", "shard 1 of 1", func(s *scene) { s.Statement.Shard = 1 })
	g.once("limit-shards", "too many shards", func(s *scene) { s.Statement.Shards = 1<<16 + 1 })
	g.each("limit-no-dataset", "a root without a header", func(s *scene) {
		s.useNoDataset()
		s.Statement.Root = Digest("rows")
	})
	g.once("limit-no-dataset", "shards without a header", func(s *scene) {
		s.useNoDataset()
		s.Statement.Shards = 2
	})
}

func evidenceLimitCases(g *generator) {
	g.each("limit-calls", "too many calls", func(s *scene) { s.calls = make([]transcript.Call, 1<<14+1) })
	g.each("limit-args", "a NUL", func(s *scene) { s.Launch.Args = []string{"pir\x00"} })
	g.once("limit-args", "33 arguments", func(s *scene) { s.Launch.Args = make([]string, 33) })
	g.once("limit-args", "a long argument", func(s *scene) { s.Launch.Args = []string{strings.Repeat("a", 1025)} })
	g.each("limit-proof", "65 digests", afterQuoting(func(r *transcript.Receipt) {
		r.Proof = make([]transcript.Digest, 65)
	}))
	g.each("limit-quote", "a long attest", beforeSigning(func(a *attestation) { a.signer = make([]byte, 1024) }))
	g.once("limit-quote", "a long signature", afterQuoting(func(r *transcript.Receipt) {
		r.Batch.Quote.Signature = make([]byte, 1025)
	}))
	g.each("limit-pcrs", "PCR 24", afterQuoting(func(r *transcript.Receipt) { r.Batch.Quote.PCRs[8].Index = 24 }))
	g.once("limit-pcrs", "a value of 65 bytes", func(s *scene) { s.PCRs[14] = make([]byte, 65) })
	g.each("pcr-order", "falling", afterQuoting(func(r *transcript.Receipt) { slices.Reverse(r.Batch.Quote.PCRs) }))
	g.once("pcr-order", "repeated", afterQuoting(func(r *transcript.Receipt) { r.Batch.Quote.PCRs[1].Index = 0 }))
}

func signatureCases(g *generator) {
	g.each("key", "an unknown key", afterQuoting(func(r *transcript.Receipt) { r.Batch.Quote.Key = Digest("other") }))
	g.each("signature-end", "a trailing byte", afterQuoting(func(r *transcript.Receipt) {
		r.Batch.Quote.Signature = append(r.Batch.Quote.Signature, 0)
	}))
	g.each("signature-scheme", "another hash than the key's", func(s *scene) {
		s.editSigner = func(k *softKey) { k.hash = quote.SHA384 }
	})
	g.once("signature-scheme", "RSAPSS from an RSASSA key", func(s *scene) {
		s.key = rsaKey(g.rsa, algRSASSA)
		s.editSigner = func(k *softKey) { k.scheme = algRSAPSS }
	})
	g.each("signature-length", "r padded with zeros", afterQuoting(func(r *transcript.Receipt) {
		old := r.Batch.Quote.Signature
		size := int(binary.BigEndian.Uint16(old[4:]))
		r.Batch.Quote.Signature = slices.Concat(old[:4], u16(33), make([]byte, 33-size), old[6:])
	}))
	g.each("signature", "another signer", func(s *scene) {
		s.editSigner = func(k *softKey) { *k = eccKey(3, "other") }
	})
	for _, scheme := range []uint16{algRSASSA, algRSAPSS} {
		g.once("signature", fmt.Sprintf("a flipped bit in RSA scheme %#04x", scheme), func(s *scene) {
			s.key = rsaKey(g.rsa, scheme)
			s.editReceipt = func(r *transcript.Receipt) { r.Batch.Quote.Signature[100] ^= 1 }
		})
	}
	g.plain("a signature cut short", failing("quote", afterQuoting(func(r *transcript.Receipt) {
		r.Batch.Quote.Signature = r.Batch.Quote.Signature[:40]
	})))
}

func attestCases(g *generator) {
	g.each("attest-magic", "data from outside the TPM", beforeSigning(func(a *attestation) { a.magic++ }))
	g.each("attest-type", "a certification", beforeSigning(func(a *attestation) { a.kind = 0x8017 }))
	g.each("attest-safe", "a flag of 2", beforeSigning(func(a *attestation) { a.safe = 2 }))
	g.each("attest-end", "a trailing byte", beforeSigning(func(a *attestation) { a.trailer = []byte{0} }))
	g.each("pcr-length", "a byte moved between values", func(s *scene) {
		s.PCRs[14] = make([]byte, 31)
		s.PCRs[15] = make([]byte, 33)
	})
	g.each("pcr-digest", "values other than the signed", beforeSigning(func(a *attestation) {
		a.values[0] = Extend("evil")
	}))
}

func selectionCases(g *generator) {
	g.each("selection-size", "17 entries", beforeSigning(func(a *attestation) {
		a.selections = append(a.selections, make([]selection, 16)...)
	}))
	g.once("selection-size", "a bitmap of 33 bytes", beforeSigning(func(a *attestation) {
		a.selections[0].bitmap = append(a.selections[0].bitmap, make([]byte, 30)...)
	}))
	g.each("selection-empty", "no PCRs", func(s *scene) { s.PCRs = nil })
	g.each("selection", "PCR 16 passed off as PCR 23", beforeSigning(func(a *attestation) {
		a.selections[0].flip(16)
		a.selections[0].flip(23)
	}))
	g.once("selection", "a PCR not selected", beforeSigning(func(a *attestation) { a.selections[0].flip(23) }))
	g.once("selection", "a PCR not given", beforeSigning(func(a *attestation) { a.selections[0].flip(16) }))
	g.once("selection", "another bank", beforeSigning(func(a *attestation) { a.selections[0].bank = quote.SM3 }))
	g.once("selection", "PCRs selected twice", beforeSigning(func(a *attestation) {
		a.selections = append(a.selections, a.selections[0])
	}))
	g.plain("an unknown bank", failing("quote", func(s *scene) { s.Bank = 0x99 }))
	g.plain("PCR 0 selected last, and an empty entry", beforeSigning(func(a *attestation) {
		a.selections[0].flip(0)
		a.selections = append(a.selections, selection{0x99, make([]byte, 3)}, selection{quote.SHA256, []byte{1}})
		a.values = append(a.values[1:], a.values[0])
	}))
}

func stateCases(g *generator) {
	g.each("machine-references", "a release that the machine may not run", func(s *scene) {
		upgrade(s.World)
		s.machine().References = []string{"v2"}
	})
	g.each("firmware-bank", "the same values in SHA3-256", func(s *scene) { s.Bank = quote.SHA3_256 })
	g.each("pcr-quoted", "no PCR 7", func(s *scene) { delete(s.PCRs, 7) })
	g.once("pcr-quoted", "no PCR 12, which would be zero", func(s *scene) { delete(s.PCRs, 12) })
	for _, index := range comparedPCRs {
		g.each(fmt.Sprint("pcr-", index), "another value", func(s *scene) {
			if slices.Contains(policyfile.ImagePCRs, index) {
				s.useImage()
			}
			s.PCRs[index] = Extend("evil")
		})
	}
	g.once("pcr-7", "two firmware entries mixed", func(s *scene) {
		update := policyfile.Firmware{
			Bank: quote.SHA256,
			PCRs: map[uint8]policyfile.Hex{0: Extend("update"), 2: s.PCRs[2], 7: Extend("update")},
		}
		s.machine().Firmware = append(s.machine().Firmware, update)
		s.PCRs[7] = Extend("update")
	})
	g.once("pcr-4", "Secure Boot without a twin", func(s *scene) { s.PCRs[4] = Extend("odd firmware", "image") })
	g.each("pcr-4-listed", "the listed value", func(s *scene) {
		s.useImage()
		s.PCRs[4] = s.reference().Image.PCRs[4]
	})
}

func exchangeCases(g *generator) {
	g.each("head", "another sequence", afterQuoting(func(r *transcript.Receipt) { r.Batch.Head.Sequence++ }))
	g.once("head", "a byte after the digest", beforeSigning(func(a *attestation) { a.nonce = append(a.nonce, 0) }))
	g.each("inclusion", "another output", afterQuoting(func(r *transcript.Receipt) { r.Calls[0].Output[0]++ }))
	g.once("inclusion", "another input", afterQuoting(func(r *transcript.Receipt) { r.Calls[0].Input[0]++ }))
	g.once("inclusion", "another nonce", afterQuoting(func(r *transcript.Receipt) { r.Nonce[0]++ }))
	g.once("inclusion", "another layout", afterQuoting(func(r *transcript.Receipt) { r.Statement.Layout[0]++ }))
	g.once("inclusion", "an index past the size", afterQuoting(func(r *transcript.Receipt) { r.Index += 4 }))
	g.once("inclusion", "an index past 32 bits", afterQuoting(func(r *transcript.Receipt) { r.Index += 1 << 32 }))
	g.once("inclusion", "a short proof", afterQuoting(func(r *transcript.Receipt) { r.Proof = r.Proof[:1] }))
	g.once("inclusion", "a long proof", afterQuoting(func(r *transcript.Receipt) {
		r.Proof = append(r.Proof, r.Batch.Head.Root)
	}))
	g.once("inclusion", "another program ran", func(s *scene) {
		listed := s.Launch.Program
		s.Launch.Program = Digest("evil")
		s.editReceipt = func(r *transcript.Receipt) { r.Launch.Program = listed }
	})
}

func programCases(g *generator) {
	g.each("program-digest", "another program", func(s *scene) { s.Launch.Program = Digest("evil") })
	g.once("program-digest", "the program of a reference that did not match", func(s *scene) {
		upgrade(s.World)
		s.Launch.Program = Digest("v2 enclave")
	})
	g.each("program-args", "one more argument", func(s *scene) { s.Launch.Args = []string{"pir", "debug"} })
	g.once("program-args", "the argument split", func(s *scene) { s.Launch.Args = []string{"p", "ir"} })
	g.each("program-application", "another application", func(s *scene) { s.Statement.Application = "psi" })
	g.once("program-application", "the application of another entry", func(s *scene) {
		psi := policyfile.Program{Application: "psi", Digest: s.Launch.Program, Args: []string{"psi"}}
		s.reference().Programs = append(s.reference().Programs, psi)
		s.Statement.Application = "psi"
	})
}

func dateCases(g *generator) {
	g.each("policy-expires", "at the policy's expiry", func(s *scene) { s.at = nextYear.Time() })
	for _, entry := range []struct {
		kind     string
		validity func(*scene) *policyfile.Validity
	}{
		{"machine", func(s *scene) *policyfile.Validity { return &s.machine().Validity }},
		{"firmware", func(s *scene) *policyfile.Validity { return &s.firmware().Validity }},
		{"reference", func(s *scene) *policyfile.Validity { return &s.reference().Validity }},
	} {
		at := func(t time.Time) func(*scene) {
			return func(s *scene) {
				*entry.validity(s) = policyfile.Validity{NotBefore: today, Expires: tomorrow}
				s.at = t
			}
		}
		g.each(entry.kind+"-revoked", "revoked", func(s *scene) { entry.validity(s).Revoked = true })
		g.each(entry.kind+"-not-before", "a second early", at(now.Add(-time.Second)))
		g.each(entry.kind+"-expires", "at the expiry", at(tomorrow.Time()))
		g.plain("the first second of a "+entry.kind, at(now))
		g.plain("the last second of a "+entry.kind, at(tomorrow.Time().Add(-time.Second)))
	}
}

func twinCases(g *generator) {
	g.each("twin-governed", "only the original is revoked", func(s *scene) {
		s.useTwin()
		s.reference().Revoked = true
	})
	g.once("twin-governed", "only the original has expired", failing("expired", func(s *scene) {
		s.useTwin()
		s.reference().Expires = today
	}))
	g.once("twin-governed", "only the twin lists the program", failing("program", func(s *scene) {
		s.useTwin()
		s.reference().Programs = Reference("v2").Programs
	}))
	g.each("twin-revoked", "only the twin is revoked", func(s *scene) { s.useTwin().Revoked = true })
}

func levelCases(g *generator) {
	g.each("level", "one level too low", func(s *scene) {
		if s.Doc.Level == policyfile.Host {
			s.machine().CertifiedBy = ""
		}
		s.machine().EKConfirmed = false
	})
	g.each("level-certified", "no certificate", func(s *scene) { s.machine().CertifiedBy = "" })
	g.each("level-confirmed", "the EK is not confirmed", func(s *scene) { s.machine().EKConfirmed = false })
	g.each("level-image", "a monitor", func(s *scene) { *s.reference() = Reference("v1") })
	g.each("level-before-image", "the boot was never checked", func(s *scene) {
		s.firmware().BeforeImage = nil
		s.PCRs[4] = s.reference().Image.PCRs[4]
	})
	g.each("level-sha1", "a key that is named with SHA-1", func(s *scene) { s.key.nameHash = quote.SHA1 })
	g.each("level-sha1", "a key that signs with SHA-1", func(s *scene) {
		s.key.hash = quote.SHA1
		s.Doc.AllowSHA1 = true
	})
}

func choiceCases(g *generator) {
	g.each("strongest-state", "a monitor, and then an image", func(s *scene) {
		s.useImage()
		s.copyReference()
		*s.reference() = Reference("v1")
		s.machine().CertifiedBy = "CN=Root"
		s.machine().EKConfirmed = true
		s.verdict.Level = verifier.Measured
		s.verdict.Reference = "v2"
	})
	g.each("first-state", "two equal references", func(s *scene) { s.copyReference() })
	g.each("revoked-first", "one revoked, and then one expired", func(s *scene) {
		s.copyReference().Expires = today
		s.reference().Revoked = true
	})
	g.plain("one revoked, and one in force", func(s *scene) {
		s.copyReference()
		s.reference().Revoked = true
		s.verdict.Reference = "v2"
	})
	g.plain("one expired, and then one too weak", failing("level", func(s *scene) {
		s.copyReference()
		s.reference().Expires = today
		s.machine().CertifiedBy = ""
	}))
	g.plain("a revoked reference on expired firmware", failing("revoked", func(s *scene) {
		s.reference().Revoked = true
		s.firmware().Expires = today
	}))
	g.plain("another program on an expired machine", failing("program", func(s *scene) {
		s.machine().Expires = today
		s.Launch.Program = Digest("evil")
	}))
	g.plain("another program on a revoked machine", failing("revoked", func(s *scene) {
		s.machine().Revoked = true
		s.Launch.Program = Digest("evil")
	}))
}

func datasetCases(g *generator) {
	g.each("dataset-unasked", "a dataset where none was asked for", func(s *scene) { s.Dataset.Name = "" })
	g.each("dataset-listed", "a name that is not pinned", func(s *scene) { s.Dataset.Name = "constructor" })
	g.each("dataset-present", "no dataset, though its commitment is pinned", func(s *scene) {
		s.useNoDataset()
		s.Dataset.Name = "oui"
		s.Doc.Datasets["oui"] = policyfile.Pin{Commitment: new(s.Statement.Commitment())}
	})
	g.each("dataset-pin", "another root", func(s *scene) { s.Statement.Root = Digest("evil") })
	g.once("dataset-pin", "another header", func(s *scene) { s.Statement.Header = []byte("evil") })
}

// strayLine is a well-formed signature line of an unknown key.
const strayLine = "— other AAAAAAAA\n"

func appending(suffix string) func(string) string {
	return func(note string) string { return note + suffix }
}

// badNotes lists ways to break a note's form that leave its signature good.
var badNotes = []struct {
	name string
	edit func(string) string
}{
	{"a line that is no signature", appending("other\n")},
	{"no last newline", func(note string) string { return strings.TrimSuffix(note, "\n") }},
	{"101 signatures", appending("«100×" + strayLine + "»")},
	{"a signature of 4 bytes", appending("— other AAAAAA==\n")},
	{"base64 without its padding", appending("— other AAAAAAA\n")},
	{"a plus in a name", appending("— a+b AAAAAAAA\n")},
	{"a control character", appending("— \x01 AAAAAAAA\n")},
}

func publicationCases(g *generator) {
	edited := func(pattern, replacement string) func(*scene) {
		return func(s *scene) { s.usePublisher().edit(pattern, replacement) }
	}
	g.each("publication-present", "no note", func(s *scene) {
		s.usePublisher()
		s.publication = nil
	})
	g.each("publication-size", "a long signature of another key", func(s *scene) {
		s.usePublisher().editNote = appending("— other «16384×A»\n")
	})
	g.each("publication-note", "an empty last line", func(s *scene) { s.usePublisher().editNote = appending("\n") })
	for _, bad := range badNotes {
		g.once("publication-note", bad.name, func(s *scene) { s.usePublisher().editNote = bad.edit })
	}
	g.plain("99 signatures of other keys", func(s *scene) {
		s.usePublisher().editNote = appending("«99×" + strayLine + "»")
	})
	g.each("publication-text", "a leading zero", edited("version 2", "version 02"))
	g.once("publication-text", "a zone", edited("Z\n", "+00:00\n"))
	g.once("publication-text", "a further line", edited(`\n$`, "\nmore\n"))
	g.once("publication-text", "upper case", edited(`previous \w`, "previous A"))
	g.plain("a publication until February 30", failing("dataset", edited("2027-01-02", "2027-02-30")))
	g.each("publication-version", "version 0", edited(`(?s)version 2(.*previous )\w+`, "version 0${1}«64×0»"))
	g.each("publication-previous", "version 2 after nothing", edited(`previous \w+`, "previous «64×0»"))
	g.once("publication-previous", "version 1 after another", edited("version 2", "version 1"))
	g.each("publication-signature", "signed by the auditor", func(s *scene) { s.usePublisher().signer = auditorKey })
	g.once("publication-signature", "changed after signing", func(s *scene) {
		s.usePublisher().editNote = strings.NewReplacer("version 2", "version 3").Replace
	})
	g.each("publication-name", "another dataset's", edited("name oui", "name other"))
	g.each("publication-commitment", "another root", func(s *scene) {
		s.usePublisher()
		s.Statement.Root = Digest("evil")
	})
	g.each("publication-expires", "at the expiry", func(s *scene) {
		s.usePublisher()
		s.at = tomorrow.Time()
	})
}

func verdictCases(g *generator) {
	g.each("verdict-virtual", "a virtual TPM", func(s *scene) {
		s.machine().TPM = policyfile.Virtual
		s.verdict.Virtual = true
	})
	firmwareTPM := func(tpm, certifiedBy string) func(*scene) {
		return func(s *scene) {
			s.machine().TPM = tpm
			s.machine().CertifiedBy = certifiedBy
			s.verdict.Virtual = true
			s.verdict.FirmwareTPM = true
		}
	}
	g.each("verdict-firmware-note", "a note", firmwareTPM(policyfile.Virtual, "CN=Root; firmware TPM"))
	g.each("verdict-firmware-root", "a processor's root", firmwareTPM(policyfile.Chip, "CN=AMDTPM"))
	g.plain("a root that only resembles both", func(s *scene) { s.machine().CertifiedBy = `CN=Intelli\; firmware TPM` })

	g.each("verdict-allowed-events", "two events", func(s *scene) {
		s.Doc.Version = policyfile.ExceptionsVersion
		s.firmware().AllowedEvents = []policyfile.Event{
			{PCR: 2, Digest: Digest("rom"), Name: "nic.rom"},
			{PCR: 4, Digest: Digest("tool")},
		}
		s.verdict.AllowedEvents = 2
	})
	g.each("verdict-given-ek", "an EK from a provider", func(s *scene) {
		s.Doc.Version = policyfile.ExceptionsVersion
		s.machine().TPM = policyfile.Virtual
		s.machine().EKGiven = true
		s.verdict.Virtual = true
		s.verdict.GivenEK = true
	})
	g.each("verdict-early-dma", "on the original of a twin", func(s *scene) {
		s.useTwin()
		s.Doc.Version = policyfile.ExceptionsVersion
		s.reference().Image.EarlyDMA = true
		s.verdict.EarlyDMA = true
	})
}
