package tpm

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	legacy "github.com/google/go-tpm/legacy/tpm2"
	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/tpmlink"
)

// withUnique fills a template's unique field through go-tpm's other encoder.
func withUnique(template tpm2.TPMTPublic, nonce []byte) []byte {
	public := must(legacy.DecodePublic(tpm2.Marshal(template)))
	if public.RSAParameters != nil {
		public.RSAParameters.ModulusRaw = slices.Concat(nonce, make([]byte, 256-len(nonce)))
	} else {
		public.ECCParameters.Point.XRaw = slices.Concat(nonce, make([]byte, 32-len(nonce)))
		public.ECCParameters.Point.YRaw = make([]byte, 32)
	}
	return must(public.Encode())
}

func TestTemplatesAndNonces(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for name, test := range map[string]struct {
		template     bool
		nonce        []byte
		wantedUnique string
	}{
		"a template":  {template: true, wantedUnique: "the maker's own unique"},
		"a nonce":     {nonce: []byte("nonce"), wantedUnique: "nonce"},
		"both":        {template: true, nonce: []byte("nonce"), wantedUnique: "nonce"},
		"a zero byte": {template: true, nonce: []byte{0}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chip := swtpmtest.Start(t, swtpmtest.Options{})
			var wanted [][]byte
			for i, template := range []tpm2.TPMTPublic{tpm2.RSAEKTemplate, tpm2.ECCEKTemplate} {
				nonceIndex := []uint32{0x1c00003, 0x1c0000b}[i]
				if test.template {
					template.ObjectAttributes.NoDA = true
					stored := withUnique(template, []byte("the maker's own unique"))
					chip.WriteNV(t, nonceIndex+1, "authread|no_da", "", stored)
				}
				if test.nonce != nil {
					chip.WriteNV(t, nonceIndex, "authread|no_da", "", test.nonce)
				}
				wanted = append(wanted, withUnique(template, []byte(test.wantedUnique)))
			}

			tpm := open(t, chip)
			for i, ek := range identity(tpm).EKs {
				key := must(tpm.createPrimary(*must(tpm2.Unmarshal[tpm2.TPMTPublic](wanted[i]))))
				tpm.flush(key.ObjectHandle)
				if !bytes.Equal(ek.Public, key.OutPublic.Bytes()) {
					t.Errorf("EK %d is not the key of the profile's template", i)
				}
			}
			checkActivation(t, tpm)
		})
	}
}

func TestDisabledEndorsementHierarchy(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	chip.Tool(t, "tpm2_hierarchycontrol", "--hierarchy", "p", "ehEnable", "clear")
	if _, err := Open(chip.Spec()); err == nil || !strings.Contains(err.Error(), "is disabled: turn it on") {
		t.Errorf("got %v", err)
	}
}

func spentTries(chip *swtpmtest.TPM) uint32 {
	return must(tpmlink.New(tpmlink.Socket(chip.Socket)).Property(tpm2.TPMPTLockoutCounter))
}

func TestProtectedIndexesSpendNoTries(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	chip.WriteNV(t, chainFirst, "authread|no_da", "", []byte("a"))
	chip.WriteNV(t, chainFirst+1, "authread|ownerread", "password", []byte("b"))
	chip.WriteNV(t, chainFirst+2, "authread|ownerread|no_da", "password", []byte("c"))
	chip.WriteNV(t, chainFirst+3, "authread|no_da", "password", []byte("d"))
	chip.WriteNV(t, 0x1c00002, "authread", "password", []byte("certificate"))

	id := identity(open(t, chip))
	if string(id.Chain) != "abc" || !slices.Equal(id.Protected, []tpm2.TPMHandle{0x1c00002, chainFirst + 3}) {
		t.Errorf("read %q, and not %#x", id.Chain, id.Protected)
	}
	chip.Tool(t, "tpm2_changeauth", "-c", "owner", "password")
	if id := identity(open(t, chip)); string(id.Chain) != "a" || len(id.Protected) != 4 {
		t.Errorf("with an owner's password, read %q, and not %#x", id.Chain, id.Protected)
	}
	if tries := spentTries(chip); tries != 0 {
		t.Errorf("%d tries were spent", tries)
	}
}

// A TPM counts a power cut as a failure if any key's password was used since it started.
func TestActivationSpendsNoTries(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	chip.WriteNV(t, 0x1c00014, "authread|no_da", "", []byte("a P-256 certificate"))
	chip.WriteNV(t, 0x1c00016, "authread|no_da", "", []byte("a P-384 certificate"))
	tpm := open(t, chip)
	if eks := identity(tpm).EKs; len(eks) != 4 {
		t.Fatalf("%d keys", len(eks))
	}
	checkActivation(t, tpm)
	chip.Restart(t)
	if tries := spentTries(chip); tries != 0 {
		t.Errorf("%d tries were spent", tries)
	}
}
