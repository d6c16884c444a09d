package verifier_test

import (
	"bytes"
	"slices"
	"strings"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/transcript"
)

var policyCases = []func(*generator){
	signedCases, fieldCases, documentCases, referenceCases, machineCases, attestationKeyCases,
}

func editPolicy(pattern, replacement string) func(*scene) {
	return func(s *scene) { s.policy.edit(pattern, replacement) }
}

func editYAML(pattern, replacement string) func(*scene) {
	return func(s *scene) {
		s.inYAML = true
		s.policy.edit(pattern, replacement)
	}
}

func addToMachine(members string) func(*scene) { return editPolicy(`"tpm":`, members+`,"tpm":`) }

func signedCases(g *generator) {
	g.each("signed-size", "a long signature of another key", func(s *scene) {
		s.policy.editNote = appending("— other «4194304×A»\n")
	})
	g.each("signed-header", "a later format", editPolicy("policy/1", "policy/2"))
	for _, bad := range badNotes[:2] { // publications have the rest
		g.each("signed-note", bad.name, func(s *scene) { s.policy.editNote = bad.edit })
	}
	g.each("signed-signature", "another key of the same name", func(s *scene) {
		s.policy.signer = noteKey("auditor", "other")
	})
	g.each("signed-signature", "changed after signing", func(s *scene) {
		s.policy.editNote = strings.NewReplacer(`"host"`, `"development"`).Replace
	})
	g.plain("another key's signature before the auditor's", func(s *scene) {
		s.policy.editNote = strings.NewReplacer("\n\n", "\n\n"+strayLine).Replace
	})
	g.each("signed-auditor", "another auditor", func(s *scene) { s.Doc.Auditor = publisherKey.Public })
	g.each("signed-serial", "no serial", func(s *scene) { s.Doc.Serial = 0 })
	g.each("signed-expires", "no expiry", func(s *scene) { s.Doc.Expires = policyfile.Date{} })
}

func fieldCases(g *generator) {
	g.each("field-known", "in a machine", addToMachine(`"revokd":true`))
	g.each("field-known", "in upper case", editPolicy(`"level":`, `"Allow-SHA1":true,"level":`))
	g.each("field-known", "in YAML", editYAML("    tpm:", "    revokd: true\n    tpm:"))
	g.each("field-once", "revoked twice", addToMachine(`"revoked":true,"revoked":false`))
	g.each("field-once", "in YAML", editYAML("    tpm:", "    revoked: true\n    revoked: false\n    tpm:"))
	g.each("field-type", "a number for a boolean", addToMachine(`"revoked":1`))
	g.each("field-type", "a string for a list", addToMachine(`"references":"v1"`))
	g.each("field-null", "revoked", addToMachine(`"revoked":null`))
	g.each("field-null", "expires", addToMachine(`"expires":null`))
	g.each("field-hex", "an odd digit", editPolicy(`"ak":"\w+`, "${0}0"))
	g.each("field-hex", "letters", editPolicy(`"ak":"\w+`, "${0}zz"))
	g.each("field-digest", "62 digits", editPolicy(`"ek":"..`, `"ek":"`))
	g.each("field-date", "a word", addToMachine(`"expires":"soon"`))
	g.each("field-date", "February 30", addToMachine(`"expires":"2027-02-30T00:00:00Z"`))
	g.each("field-count", "4,097 datasets", editPolicy(`"oui":(\{.*?\})`, `«4096×"d#":${1},»${0}`))
	g.each("one-document", "a second document", editPolicy(`\n$`, "\n---\n{}\n"))
}

func documentCases(g *generator) {
	g.each("version", "version 0", func(s *scene) { s.Doc.Version = 0 })
	g.each("version", "version 3", func(s *scene) { s.Doc.Version = 3 })
	g.each("version-exceptions", "allowed-events", func(s *scene) {
		s.firmware().AllowedEvents = []policyfile.Event{{PCR: 2, Digest: Digest("rom")}}
	})
	g.each("version-exceptions", "ek-given", func(s *scene) {
		s.machine().TPM = policyfile.Virtual
		s.machine().EKGiven = true
	})
	g.each("version-exceptions", "early-dma", func(s *scene) {
		s.useImage()
		s.reference().Image.EarlyDMA = true
	})
	g.each("level-name", "an unknown level", func(s *scene) { s.Doc.Level = "high" })
	g.each("name-form", "a machine's", func(s *scene) { s.machine().Name = "m\n" })
	g.each("name-form", "a reference's", func(s *scene) { s.reference().Name = strings.Repeat("v", 129) })
	g.each("name-form", "a dataset's", editPolicy(`"oui"`, `"__proto__"`))
	g.each("name-once", "a machine and a reference", func(s *scene) { s.machine().Name = "v1" })
	g.each("name-once", "two references", func(s *scene) { s.copyReference().Name = "v1" })

	backwards := policyfile.Validity{NotBefore: tomorrow, Expires: today}
	g.each("date-order", "a machine's", func(s *scene) { s.machine().Validity = backwards })
	g.each("date-order", "a firmware's", func(s *scene) { s.firmware().Validity = backwards })
	g.each("date-order", "a reference's", func(s *scene) { s.reference().Validity = backwards })

	pin := func(p policyfile.Pin) func(*scene) { return func(s *scene) { s.Doc.Datasets["oui"] = p } }
	g.each("pin-kind", "neither", pin(policyfile.Pin{}))
	g.each("pin-kind", "both", pin(policyfile.Pin{Commitment: new(Digest("")), Publisher: publisherKey.Public}))
	g.each("pin-key", "a key whose id is another name's", pin(policyfile.Pin{Publisher: "re" + publisherKey.Public}))
}

func referenceCases(g *generator) {
	g.each("reference-kind", "neither", func(s *scene) { s.reference().Monitor = nil })
	g.each("reference-kind", "both", func(s *scene) {
		s.useImage()
		s.reference().Monitor = new(Digest("v1"))
	})
	g.each("reference-programs", "none", func(s *scene) { s.reference().Programs = nil })
	g.each("program-fields", "no application", func(s *scene) { s.reference().Programs[0].Application = "" })
	g.each("program-fields", "a zero digest", func(s *scene) { s.reference().Programs[0].Digest = transcript.Digest{} })
	g.each("image-applications", "none", func(s *scene) {
		s.useImage()
		s.reference().Image.Applications = nil
	})
	g.each("twin-original", "a twin alone", func(s *scene) {
		s.useTwin()
		s.Doc.References = s.Doc.References[1:]
	})
	g.each("twin-original", "a twin of another image", func(s *scene) {
		s.useTwin().Image.Applications = []transcript.Digest{Digest("evil")}
	})
	g.each("pcr-list", "an image without PCR 12", func(s *scene) {
		s.useImage()
		delete(s.reference().Image.PCRs, 12)
	})
	g.each("pcr-initial", "an image's PCR 4", func(s *scene) {
		s.useImage()
		s.reference().Image.PCRs[4] = Extend()
	})
}

func machineCases(g *generator) {
	g.each("machine-tpm", "firmware", func(s *scene) { s.machine().TPM = policyfile.FirmwareTPM })
	g.each("machine-ek-given", "on a chip", func(s *scene) {
		s.Doc.Version = policyfile.ExceptionsVersion
		s.machine().EKGiven = true
	})
	g.each("machine-reference-names", "an unknown one", func(s *scene) { s.machine().References = []string{"v9"} })
	g.each("machine-firmware", "none", func(s *scene) { s.machine().Firmware = nil })
	g.each("bank-name", "sha384", func(s *scene) { *s.firmware() = policyfile.Firmware{Bank: quote.SHA384} })
	g.each("before-image-size", "31 bytes", func(s *scene) { s.firmware().BeforeImage = Extend("odd firmware")[1:] })
	g.each("pcr-list", "a firmware with PCR 1", func(s *scene) { s.firmware().PCRs[1] = Extend("settings") })
	g.each("pcr-list", "pcr4-before-image alone", func(s *scene) {
		s.useImage()
		s.firmware().PCRs = nil
	})
	g.each("pcr-list-size", "31 bytes", func(s *scene) { s.firmware().PCRs[2] = s.PCRs[2][1:] })
	g.each("pcr-initial", "locality 4", func(s *scene) { s.firmware().PCRs[0] = append(make([]byte, 31), 4) })
	g.each("pcr-initial", "all ones", func(s *scene) { s.firmware().PCRs[0] = bytes.Repeat([]byte{0xff}, 32) })
}

func attestationKeyCases(g *generator) {
	g.each("ak-once", "two machines", func(s *scene) {
		s.machine().AK = s.key.area()
		s.Doc.Machines = append(s.Doc.Machines, *s.machine())
		s.machine().Name = "other"
	})
	g.each("ak-length", "a trailing byte", func(s *scene) { s.machine().AK = append(s.key.area(), 0) })
	g.plain("a key cut short", failing("policy", func(s *scene) { s.machine().AK = s.key.area()[:60] }))
	for _, attribute := range keyAttributes {
		g.each(attribute.check, "the bit flipped", func(s *scene) { s.key.attributes ^= 1 << attribute.bit })
	}
	g.each("ak-name-hash", "none", func(s *scene) { s.key.nameHash = algNull })
	g.each("ak-symmetric", "AES", func(s *scene) { s.key.symmetric = 0x0006 })
	g.each("ak-scheme", "an ECC key with RSASSA", func(s *scene) { s.key.scheme = algRSASSA })
	g.each("ak-hash", "SM3", func(s *scene) { s.key.hash = quote.SM3 })
	g.each("ak-curve", "BN P-256", func(s *scene) { s.key.curve = 0x0010 })
	g.each("ak-curve", "a KDF", func(s *scene) { s.key.kdf = 0x0020 })
	g.each("ak-point", "off the curve", func(s *scene) { s.key.y[0]++ })
	g.each("ak-point", "x padded with a zero", func(s *scene) { s.key.x = slices.Insert(s.key.x, 0, 0) })

	rsaOf := func(bits int, modulus []byte) func(*scene) {
		return func(s *scene) {
			s.key = rsaKey(g.rsa, algRSASSA)
			s.key.bits = bits
			s.key.modulus = modulus
		}
	}
	modulus := g.rsa.N.Bytes()
	g.each("ak-rsa-length", "3,072 bits in 256 bytes", rsaOf(3072, modulus))
	g.each("ak-rsa-bits", "2,047 bits", rsaOf(2048, slices.Concat([]byte{0x7f}, modulus[1:])))
	g.each("ak-rsa-bits", "4,097 bits", rsaOf(4104, slices.Concat([]byte{1}, modulus, modulus)))
}
