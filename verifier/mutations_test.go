package verifier_test

import (
	"fmt"
	"slices"
)

// A mutation is one edit that helps to remove a check from a copy of the source.
type mutation struct {
	check string
	file  string
	// old occurs once in the file. If it has a part in «», only that is replaced.
	old string
	// In new, @ stands for what is replaced, and $ for whether the check is removed.
	new string
}

// The usual replacements.
const (
	never  = "(!$ && (@))"
	always = "($ || (@))"
)

// instead runs a statement in place of an if statement's test.
func instead(statement string) string { return "if $ { " + statement + " } else @" }

// neverFor is never for the times that a condition holds.
func neverFor(condition string) string { return "(!($ && " + condition + ") && @)" }

const (
	inBatch       = "transcript/batch.go"
	inDigest      = "transcript/digest.go"
	inEncoding    = "transcript/encoding.go"
	inReceipt     = "transcript/receipt.go"
	inStatement   = "transcript/statement.go"
	inKey         = "internal/attest/quote/key.go"
	inAttest      = "internal/attest/quote/quote.go"
	inSignature   = "internal/attest/quote/signature.go"
	inExpect      = "internal/attest/policyfile/expect.go"
	inMachine     = "internal/attest/policyfile/machine.go"
	inParse       = "internal/attest/policyfile/parse.go"
	inSigned      = "internal/attest/policyfile/signed.go"
	inValidate    = "internal/attest/policyfile/validate.go"
	inValues      = "internal/attest/policyfile/values.go"
	inPublication = "internal/data/publication/publication.go"
	inDataset     = "verifier/dataset.go"
	inJudge       = "verifier/judge.go"
	inPolicy      = "verifier/policy.go"
	inQuote       = "verifier/quote.go"
	inVerify      = "verifier/verify.go"
)

var (
	comparedPCRs  = []uint8{0, 2, 7, 23, 4, 9, 11, 12, 13}
	keyAttributes = []struct {
		check string
		bit   int
	}{
		{"ak-fixed-tpm", 1}, {"ak-fixed-parent", 4}, {"ak-origin", 5},
		{"ak-restricted", 16}, {"ak-decrypt", 17}, {"ak-sign", 18},
	}
)

var mutations = slices.Concat(receiptMutations, policyMutations, regularMutations())

const samePCR = "bytes.Equal(Value(quoted, want.Index), want.Value)"

func regularMutations() (all []mutation) {
	for _, index := range comparedPCRs {
		ignored := fmt.Sprintf("($ && want.Index == %d || @)", index)
		all = append(all, mutation{fmt.Sprint("pcr-", index), inExpect, samePCR, ignored})
	}
	for _, a := range keyAttributes {
		all = append(all, mutation{a.check, inKey, "set != rule.set", neverFor(fmt.Sprint("rule.bit == ", a.bit))})
	}
	kinds := [][2]string{{"machine", "kindMachine"}, {"firmware", "kindFirmware"}, {"reference", "kindReference"}}
	for _, kind := range kinds {
		ignored := neverFor("kind == " + kind[1])
		all = append(all,
			mutation{kind[0] + "-revoked", inJudge, "v.Revoked", ignored},
			mutation{kind[0] + "-not-before", inJudge, "v.Early(at)", ignored},
			mutation{kind[0] + "-expires", inJudge, "v.Expires.Passed(at)", ignored})
	}
	return all
}

var receiptMutations = []mutation{
	{"receipt-magic", inReceipt, "if !ok || len(rest) == 0", instead("rest = data[4:]")},
	{"receipt-version", inReceipt, "version != receiptVersion", never},
	{"receipt-whole", inEncoding, "!v.read(&s)", "(@ && !$)"},
	{"receipt-end", inEncoding, "!s.Empty()", never},
	{"limit-names", inStatement, "!validName(st.Application) || !validName(st.Scheme)", never},
	{"limit-blobs", inStatement, "len(st.Layout) > maxBlobBytes || len(st.Header) > maxBlobBytes", never},
	{"limit-shards", inStatement, "st.Shard >= st.Shards || st.Shards > maxShards", never},
	{"limit-no-dataset", inStatement, "len(st.Header) == 0", never},
	{"limit-calls", inEncoding, "n > limit", never},
	{"limit-calls", inReceipt, "len(r.Calls) <= MaxCalls", always},
	{"limit-args", inEncoding, "n > limit", never},
	{"limit-args", inReceipt, "e.Launch.valid()", always},
	{"limit-proof", inEncoding, "n > limit", never},
	{"limit-proof", inReceipt, "len(e.Proof) <= maxProof", always},
	{"limit-quote", inBatch, "len(q.Attest) <= maxQuoteBytes && len(q.Signature) <= maxQuoteBytes", always},
	{"limit-pcrs", inBatch, "pcr.Index >= maxPCRs || len(pcr.Value) > maxPCRBytes", never},
	{"pcr-order", inBatch, "i > 0 && pcr.Index <= q.PCRs[i-1].Index", never},

	{"policy-expires", inPolicy, "p.doc.Expires.Passed(at)", never},
	{"key", inVerify, "if m == nil", instead("for _, m = range p.machines { break }")},
	{"signature-end", inSignature, "!in.Empty()", never},
	{"signature-scheme", inSignature, "sig.scheme != k.scheme || sig.hash != k.hash", never},
	{"signature-length", inSignature, "len(sig.r) > size || len(sig.s) > size", never},
	{"signature", inSignature, "!valid", never},
	{"attest-magic", inAttest, "magic != generatedValue", never},
	{"attest-type", inAttest, "kind != attestQuote", never},
	{"attest-safe", inAttest, "safe > 1", never},
	{"attest-end", inAttest, "!in.Empty()", never},
	{"selection-size", inAttest, "count > maxBanks", never},
	{"selection-size", inAttest, "len(bitmap) > maxSelectBytes", never},
	{"selection-empty", inAttest, "len(q.Selection) == 0", never},
	{"selection", inAttest, "slices.Contains(q.Selection, register)", never},
	{"selection", inAttest, "case at < 0:", "case at < 0 && $: values = append(values, pcr.Value); continue; @"},
	{"selection", inAttest, "value == nil", never},
	{"pcr-length", inAttest, "len(pcr.Value) != pcr.Bank.Size()", never},
	{"pcr-digest", inAttest, "!bytes.Equal(q.Hash.Sum(values...), q.PCRDigest)", never},
	{"sha1-bank", inQuote, "!p.doc.AllowSHA1", neverFor("signed.Hash != quote.SHA1")},
	{"sha1-signature", inQuote, "!p.doc.AllowSHA1", neverFor("quote.Bank(q.Bank) != quote.SHA1")},

	{"machine-references", inExpect, "!slices.Contains(m.References, r.Name)", never},
	{"firmware-bank", inQuote, "state.Firmware.Bank != bank", never},
	{"pcr-quoted", inExpect, samePCR, "($ && Value(quoted, want.Index) == nil || @)"},
	{"pcr-4-listed", inExpect, "len(f.BeforeImage) == 0", always},

	{"head", inQuote, "signed.CheckNonce(digest[:]) != nil", never},
	{"inclusion", inVerify, "r.CheckInclusion() != nil", never},
	{"program-digest", inExpect, "p.Digest == launch.Program", always},
	{"program-args", inExpect, "slices.Equal(p.Args, launch.Args)", always},
	{"program-application", inExpect, "p.Application == application", always},

	{"twin-governed", inExpect, "original != nil", never},
	{"twin-revoked", inExpect, "!r.Revoked", always},
	{"level", inJudge, "level < p.level", never},
	{"level-certified", inExpect, `m.CertifiedBy == ""`, never},
	{"level-certified", inMachine, `return «m.CertifiedBy != ""»`, always},
	{"level-confirmed", inMachine, "&& «m.EKConfirmed»", always},
	{"level-image", inExpect, "case «r.Image != nil»", always},
	{"level-before-image", inExpect, "len(f.BeforeImage) > 0", always},
	{"level-sha1", inMachine, "!m.UsesSHA1()", always},
	{"strongest-state", inJudge, "levelOf(state.Level) > best.Level", never},
	{"first-state", inJudge, "best == nil ||", "@ $ && levelOf(state.Level) == best.Level ||"},
	{"revoked-first", inJudge, "!errors.Is(refusal, ErrRevoked)", always},

	{"dataset-unasked", inDataset, "len(s.Header) > 0", never},
	{"dataset-listed", inDataset, "if !pinned", instead("return Provenance{}, nil")},
	{"dataset-present", inDataset, "len(s.Header) == 0", never},
	{"dataset-pin", inDataset, "commitment != pinned", never},
	{"publication-present", inDataset, "if len(d.Publication) == 0", instead("return Provenance{}, nil")},
	{"publication-size", inPublication, "len(signed) > maxNote", never},
	{"publication-note", inPublication, "p, err := Parse(signed)", "if $ { signed = mendNote(signed) }; @"},
	{"publication-text", inPublication, "p.text() != text", never},
	{"publication-version", inPublication, "p.Version == 0", never},
	{"publication-previous", inPublication, "hasPrevious != (p.Version > 1)", never},
	{"publication-signature", inPublication, "note.VerifierList(key)); «err != nil»", never},
	{"publication-name", inDataset, "signed.Name != d.Name", never},
	{"publication-commitment", inDataset, "signed.Commitment != commitment", never},
	{"publication-expires", inDataset, "signed.CheckTime(at) != nil", never},

	{"verdict-virtual", inJudge, "m.Kind() != policyfile.Chip", never},
	{"verdict-firmware-note", inMachine, "m.Noted(NoteFirmwareTPM)", never},
	{"verdict-firmware-root", inMachine, "processorRoot.MatchString(m.CertifiedBy)", never},
	{"verdict-allowed-events", inJudge, "len(state.Firmware.AllowedEvents)", "map[bool]int{false: @}[$]"},
	{"verdict-given-ek", inJudge, "m.EKGiven", never},
	{"verdict-early-dma", inJudge, "state.Reference.Image.EarlyDMA", never},
}

// forgiving drops the YAML library's complaints of one kind.
func forgiving(check, complaint string) mutation {
	forgive := fmt.Sprintf("@; if $ && strings.Contains(fmt.Sprint(err), %q) { err = nil }", complaint)
	return mutation{check, inParse, "err := decoder.Decode(&doc)", forgive}
}

const openNote = "opened, err := note.Open(data, note.VerifierList(key))"

var policyMutations = []mutation{
	{"signed-size", inSigned, "len(data) > MaxSize", never},
	{"signed-header", inSigned, "!bytes.HasPrefix(data, []byte(signedHeader))", never},
	{"signed-note", inSigned, openNote, "if $ { data = mendNote(data) }; @"},
	{"signed-signature", inSigned, openNote, "@; if $ { opened, err = &note.Note{Text: noteText(data)}, nil }"},
	{"signed-auditor", inSigned, "doc.Auditor != auditor", never},
	{"signed-serial", inSigned, "doc.Serial == 0", never},
	{"signed-expires", inSigned, "doc.Expires.IsZero()", never},

	forgiving("field-known", "not found in type"),
	forgiving("field-once", "already defined"),
	{"field-once", inParse, "if «seen[key.Value]»", never},
	forgiving("field-type", "cannot unmarshal"),
	{"field-null", inParse, "needsValue(key.Value)", never},
	{"field-hex", inValues, "hex.DecodeString(digits)", "@; if $ { err = nil }"},
	{"field-digest", inDigest, "if err != nil || len(b) != sha256.Size", instead("b = append(b, 0)")},
	{"field-date", inValues, "ParseDate(string(text))", "@; if $ { err = nil }"},
	{"field-count", inParse, "len(node.Content) > 2*limit", never},
	{"one-document", inParse, "!errors.Is(err, io.EOF)", never},

	{"version", inParse, "doc.Version > ExceptionsVersion", never},
	{"version", inValidate, "d.Version != Version", never},
	{"version-exceptions", inValidate, "d.HasExceptions()", never},
	{"level-name", inValidate, "!slices.Contains(Levels, d.Level)", never},
	{"name-form", inValidate, "!namePattern.MatchString(name)", never},
	{"name-once", inValidate, "if «taken[name]»", never},
	{"date-order", inValidate, "v.Expires.Time().Before(v.NotBefore.Time())", never},
	{"reference-kind", inValidate, "(r.Monitor == nil) == (r.Image == nil)", never},
	{"reference-programs", inValidate, "len(r.Programs) == 0", never},
	{"program-fields", inValidate, `program.Application == "" || program.Digest == (transcript.Digest{})`, never},
	{"image-applications", inValidate, "len(r.Image.Applications) == 0", never},
	{"twin-original", inValidate, "d.TwinOf(r) == nil", never},
	{"pcr-list", inValidate, "if !slices.Equal(slices.Sorted(maps.Keys(pcrs)), want)", instead("return nil")},
	{"pcr-list-size", inValidate, "len(pcrs[index]) != bank.Size()", never},
	{"pcr-initial", inValidate, "Initial(pcrs[index])", never},
	{"machine-tpm", inValidate, "m.TPM != Chip", never},
	{"machine-ek-given", inValidate, "m.EKGiven", never},
	{"machine-reference-names", inValidate, "!references[name]", never},
	{"machine-firmware", inValidate, "len(m.Firmware) == 0", never},
	{"bank-name", inValidate, "f.Bank != quote.SHA1", never},
	{"before-image-size", inValidate, "f.Bank != quote.SHA256 || len(f.BeforeImage) != f.Bank.Size()", never},
	{"pin-kind", inValidate, `(p.Commitment == nil) == (p.Publisher == "")`, never},
	{"pin-key", inValidate, `p.Publisher != ""`, never},

	{"ak-once", inValidate, "owners[string(m.AK)]; «taken»", never},
	{"ak-length", inKey, "!in.Empty()", never},
	{"ak-name-hash", inKey, "h.nameHash.Size() == 0", never},
	{"ak-symmetric", inKey, "h.symmetric != algNull", never},
	{"ak-scheme", inKey, "scheme == algECDSA", always},
	{"ak-hash", inKey, "!key.hash.canSign()", never},
	{"ak-curve", inKey, "if !ok || kdf != algNull", instead("curve = curves[3]")},
	{"ak-point", inKey, "if len(x) > size || len(y) > size", instead("return &ecdsa.PublicKey{Curve: curve}, nil")},
	{"ak-rsa-length", inKey, "int(size) != 8*len(modulus)", never},
	{"ak-rsa-bits", inKey, "size < minRSABits || size > maxRSABits", never},
}

// unmutated lists the guards that need no mutation, as a function's name for all of
// its own, or as that and a condition.
var unmutated = []string{
	// No verifier runs these.
	"marshal", "Read", "Sign", "CheckAfter", "openNext", "Matches",

	// These report, or carry out, a check that is removed elsewhere.
	"unmarshal: !v.valid()",
	"readField: !s.ReadUint32(&n) || uint64(n) > uint64(len(*s))",
	"readList: !read(&element)",
	"CheckInclusion", "CheckNonce", "CheckTime",
	"checkMeasurements: fewest == nil",
	"checkProgram: len(running) == 0",
	"decode: errors.As(err, &mismatch)",
	"Open: errors.As(err, new(*note.UnverifiedNoteError))",
	"Parse: !ok",

	// Without one of these, the check that is named refuses the same inputs.
	`parseSignature: schemeNames[sig.scheme] == ""`,                      // signature-scheme
	"parseSignature: !sig.hash.canSign()",                                // signature-scheme
	"readBankSelection: bank.Size() == 0",                                // pcr-length
	"CheckPCRs: values[at] != nil",                                       // pcr-order
	"check: h.kind != algRSA && h.kind != algECC",                        // ak-scheme
	"checkStrength: public.Params().BitSize < 256",                       // ak-curve
	"Parse: len(data) > MaxSize",                                         // signed-size
	"decode: errors.Is(err, io.EOF)",                                     // version
	`ParseKey: strings.HasPrefix(strings.TrimSpace(public), "PRIVATE+")`, // pin-key
}
