// Package tpm is the monitor's use of a TPM 2.0. After [Open],
// [TPM.MeasureSelf] records the monitor's digest, [TPM.Quote] quotes batch
// heads, and [TPM.Identity] and [TPM.Activate] answer an auditor's enrolment.
//
// The attestation key (AK) is a restricted ECC P-256 primary key in the
// endorsement hierarchy, so it is the same after every reboot with nothing
// stored, and its quotes show the real reset counter. No function here signs
// anything but a batch head, and none writes to the TPM's NV memory.
package tpm

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/trusted/tpmlink"
	"github.com/argos/argos/transcript"
)

const (
	monitorPCR = 23
	// quoteAttempts bounds how often a quote is repeated because the PCRs changed.
	quoteAttempts = 4
)

// quoted lists the firmware's PCRs (0, 2, 7), the appliance image's (4, 9,
// 11, 12, 13) and the monitor's.
var quoted = []uint{0, 2, 4, 7, 9, 11, 12, 13, monitorPCR}

// A TPM is safe for concurrent use, and runs one operation at a time. It
// recovers by itself when the TPM restarts, and every command has a deadline.
type TPM struct {
	mu       sync.Mutex
	link     *tpmlink.Link
	bank     tpm2.TPMAlgID
	ak       tpm2.NamedHandle
	akPublic []byte
	akSigner []byte // the AK's qualified name, which its quotes carry
	program  *transcript.Digest
	pcrs     []transcript.PCR // as last read
	eks      []*endorsementKey
	identity []byte
}

// Open reaches a TPM and loads the AK. The spec is a device path such as
// /dev/tpmrm0, swtpm:SOCKET, or fd:N for an inherited stream socket.
func Open(spec string) (*TPM, error) {
	link, err := tpmlink.Open(spec)
	if err != nil {
		return nil, fmt.Errorf("opening the TPM: %w", err)
	}
	t := &TPM{link: link}
	if err := t.prepare(); err != nil {
		link.Close()
		return nil, fmt.Errorf("preparing the TPM %s: %w", spec, err)
	}
	return t, nil
}

// Close unloads the AK and releases the TPM.
func (t *TPM) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush(t.ak.Handle)
	return t.link.Close()
}

// MeasureSelf resets PCR 23 and extends it with the monitor's digest, now and
// whenever the TPM has restarted. Anyone who may use the TPM can do the same,
// so this proves nothing against them.
func (t *TPM) MeasureSelf(program transcript.Digest) error {
	return t.do("measuring the monitor", func() error {
		t.program = &program
		return t.refresh()
	})
}

// Quote signs a batch head together with PCRs 0, 2, 4, 7, 9, 11, 12, 13 and 23
// of the SHA-256 bank, or of the SHA-1 bank if there is no other.
func (t *TPM) Quote(head transcript.Head) (quote transcript.Quote, err error) {
	err = t.do("quoting", func() error {
		quote, err = t.quote(head.Digest())
		return err
	})
	return quote, err
}

// do runs an operation alone, and names it in its error.
func (t *TPM) do(doing string, operation func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.withRecovery(operation); err != nil {
		return fmt.Errorf("%s with the TPM: %w", doing, err)
	}
	return nil
}

// withRecovery runs an operation, and once more if it failed because the TPM
// has lost our state or has no free slot.
func (t *TPM) withRecovery(operation func() error) error {
	err := operation()
	if err == nil || errors.Is(err, tpmlink.ErrStalled) {
		return err
	}
	if !outOfSlots(err) && t.loaded() {
		return err
	}
	if err := t.prepare(); err != nil {
		return err
	}
	return operation()
}

func outOfSlots(err error) bool {
	return errors.Is(err, tpm2.TPMRCObjectMemory) || errors.Is(err, tpm2.TPMRCSessionMemory)
}

// loaded reports whether the AK is still at its handle.
func (t *TPM) loaded() bool {
	read, err := tpm2.ReadPublic{ObjectHandle: t.ak.Handle}.Execute(t.link)
	return err == nil && bytes.Equal(read.QualifiedName.Buffer, t.akSigner)
}

// flush is best effort: what it leaves behind, prepare clears.
func (t *TPM) flush(handle tpm2.TPMHandle) {
	_, _ = tpm2.FlushContext{FlushHandle: handle}.Execute(t.link)
}

// prepare brings the TPM from any state to one in which it can quote.
func (t *TPM) prepare() error {
	if err := t.chooseBank(); err != nil {
		return err
	}
	if err := t.clearSlots(); err != nil {
		return err
	}
	if err := t.loadAK(); err != nil {
		return err
	}
	return t.refresh()
}

func (t *TPM) chooseBank() error {
	banks, err := t.banks()
	if err != nil {
		return err
	}
	switch {
	case slices.Contains(banks, tpm2.TPMAlgSHA256):
		t.bank = tpm2.TPMAlgSHA256
	case slices.Contains(banks, tpm2.TPMAlgSHA1):
		t.bank = tpm2.TPMAlgSHA1
	default:
		return errors.New("it has no SHA-256 PCR bank: turn that on in the firmware's settings")
	}
	return nil
}

// banks lists the PCR banks. It first starts a software TPM that no firmware has started.
func (t *TPM) banks() ([]tpm2.TPMAlgID, error) {
	banks, err := t.link.Banks()
	if !errors.Is(err, tpm2.TPMRCInitialize) {
		return banks, err
	}
	if _, err := (tpm2.Startup{StartupType: tpm2.TPMSUClear}).Execute(t.link); err != nil {
		return nil, err
	}
	return t.link.Banks()
}

// clearSlots unloads every key and session, since a TPM may have just three
// slots. Without a resource manager, those of a killed process stay taken; with
// one, these lists hold only our own.
func (t *TPM) clearSlots() error {
	for _, kind := range []tpm2.TPMHT{tpm2.TPMHTTransient, tpm2.TPMHTHMACSession} {
		handles, err := t.link.Handles(kind)
		if err != nil {
			return err
		}
		for _, handle := range handles {
			t.flush(handle)
		}
	}
	return nil
}

func (t *TPM) loadAK() error {
	key, err := t.createPrimary(akTemplate)
	if err != nil {
		return err
	}
	read, err := tpm2.ReadPublic{ObjectHandle: key.ObjectHandle}.Execute(t.link)
	if err != nil {
		return err
	}

	public := key.OutPublic.Bytes()
	if !bytes.Equal(t.akPublic, public) { // what we knew is of another TPM, or of other seeds
		t.eks = nil
		t.identity = nil
	}
	t.ak = tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name}
	t.akPublic = public
	t.akSigner = read.QualifiedName.Buffer
	return nil
}

func (t *TPM) createPrimary(template tpm2.TPMTPublic) (*tpm2.CreatePrimaryResponse, error) {
	key, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(template)}.Execute(t.link)
	if errors.Is(err, tpm2.TPMRCBadAuth) {
		return nil, fmt.Errorf("the endorsement hierarchy has a password, which Argos cannot give: %w", err)
	}
	if errors.Is(err, tpm2.TPMRCHierarchy) {
		return nil, fmt.Errorf("the endorsement hierarchy, which holds the keys that Argos needs, is disabled: "+
			"turn it on in the firmware's TPM settings, and restart the machine: %w", err)
	}
	return key, err
}

func (t *TPM) measure() error {
	if t.program == nil {
		return nil
	}
	digest := tpm2.TPMTHA{HashAlg: t.bank, Digest: t.program[:]}
	if t.bank == tpm2.TPMAlgSHA1 {
		digest.Digest = digest.Digest[:sha1.Size]
	}

	pcr := tpm2.AuthHandle{Handle: monitorPCR, Auth: tpm2.PasswordAuth(nil)}
	if _, err := (tpm2.PCRReset{PCRHandle: pcr}).Execute(t.link); err != nil {
		return err
	}
	_, err := tpm2.PCRExtend{
		PCRHandle: pcr,
		Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{digest}},
	}.Execute(t.link)
	return err
}

// quote costs one TPM command while the PCRs stay as they were last read.
// When they have changed, the TPM may have resumed from sleep, which keeps
// the AK and clears PCR 23, so it measures the monitor again.
func (t *TPM) quote(head transcript.Digest) (transcript.Quote, error) {
	for range quoteAttempts {
		signed, err := tpm2.Quote{
			SignHandle:     t.ak,
			QualifyingData: tpm2.TPM2BData{Buffer: head[:]},
			PCRSelect:      tpmlink.Select(t.bank, quoted...),
		}.Execute(t.link)
		if err != nil {
			return transcript.Quote{}, err
		}
		pcrDigest, err := t.quotedPCRDigest(signed)
		if err != nil {
			return transcript.Quote{}, err
		}

		if bytes.Equal(pcrDigest, hashPCRs(t.pcrs)) {
			return transcript.Quote{
				Key:       sha256.Sum256(t.akPublic),
				Attest:    signed.Quoted.Bytes(),
				Signature: tpm2.Marshal(signed.Signature),
				Bank:      uint16(t.bank),
				PCRs:      slices.Clone(t.pcrs),
			}, nil
		}
		if err := t.refresh(); err != nil {
			return transcript.Quote{}, err
		}
	}
	return transcript.Quote{}, errors.New("the PCRs keep changing")
}

// quotedPCRDigest returns the PCR digest of an answer, if that is the AK's quote.
func (t *TPM) quotedPCRDigest(signed *tpm2.QuoteResponse) ([]byte, error) {
	attest, err := signed.Quoted.Contents()
	if err != nil {
		return nil, err
	}
	info, err := attest.Attested.Quote()
	if err != nil || !bytes.Equal(attest.QualifiedSigner.Buffer, t.akSigner) {
		return nil, errors.New("the answer is not the attestation key's quote")
	}
	return info.PCRDigest.Buffer, nil
}

func hashPCRs(pcrs []transcript.PCR) []byte {
	h := sha256.New()
	for _, pcr := range pcrs {
		h.Write(pcr.Value)
	}
	return h.Sum(nil)
}

// refresh measures the monitor and reads the PCRs.
func (t *TPM) refresh() error {
	if err := t.measure(); err != nil {
		return err
	}
	pcrs := make([]transcript.PCR, len(quoted))
	for i, index := range quoted {
		value, err := t.link.ReadPCR(t.bank, index)
		if err != nil {
			return err
		}
		pcrs[i] = transcript.PCR{Index: uint8(index), Value: value}
	}
	t.pcrs = pcrs
	return nil
}
