package enroll

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

// A remoteTPM is a server's unproved claim about its TPM.
type remoteTPM struct {
	*tpmid.Identity
	ak           *quote.Key
	fingerprints []transcript.Digest // of each EK
}

// readTPM fetches a server's claim.
func readTPM(ctx context.Context, server *transport.Client) (*remoteTPM, error) {
	data, err := server.Identity(ctx)
	if err != nil {
		return nil, err
	}
	id, err := tpmid.Parse(data)
	if err != nil {
		return nil, refusal("%v", err)
	}
	return newRemoteTPM(id)
}

func newRemoteTPM(id *tpmid.Identity) (*remoteTPM, error) {
	ak, err := quote.ParseKey(id.AK)
	if err != nil {
		return nil, refusal("the server's attestation key: %v", err)
	}
	t := &remoteTPM{Identity: id, ak: ak}
	for _, ek := range id.EKs {
		fingerprint, err := ek.Fingerprint()
		if err != nil {
			return nil, refusal("%v", err)
		}
		t.fingerprints = append(t.fingerprints, fingerprint)
	}
	return t, nil
}

// prove returns the machine's entry, without firmware. One and the same EK must
// have the fingerprint, have the certificate and answer the challenge: the
// server could otherwise pair the auditor's machine with another TPM. A code
// covers all the keys, so with a code alone any of them will do.
func (t *remoteTPM) prove(
	ctx context.Context, server *transport.Client, listed listing, o Options,
) (policyfile.Machine, error) {
	var fault error
	for i, fingerprint := range t.fingerprints {
		if len(listed.eks) > 0 && !slices.Contains(listed.eks, fingerprint) {
			continue
		}
		machine, err := t.entry(i, listed, o)
		if err == nil {
			return machine, t.activate(ctx, server, i)
		}
		// A certificate that fails says more than one that is missing.
		if fault == nil || errors.Is(fault, ErrNoCertificate) {
			fault = err
		}
	}
	if errors.Is(fault, ErrNoCertificate) && len(t.Protected) > 0 {
		fault = fmt.Errorf("%w that can be read: it says that NV index %#x is behind a password", fault, t.Protected[0])
	}
	return policyfile.Machine{}, refusal("%w", fault)
}

// givenBy stands for the root of an EK that has no certificate.
const givenBy = "the auditor's own copy of the EK"

// entry describes the machine by one of its EKs, whose certificate it checks.
func (t *remoteTPM) entry(ek int, listed listing, o Options) (policyfile.Machine, error) {
	machine := policyfile.Machine{
		Name:        cmp.Or(o.Name, listed.name),
		AK:          t.AK,
		EK:          t.fingerprints[ek],
		TPM:         policyfile.Virtual,
		EKConfirmed: !listed.isEmpty(),
	}
	if o.Development {
		return machine, nil
	}

	certificate, root, err := Certify(t.Identity, ek, o)
	if err != nil && slices.Contains(o.GivenEKs, machine.EK) {
		machine.CertifiedBy = givenBy
		machine.EKGiven = true
		return machine, nil
	}
	if err != nil && len(o.Roots) == 0 && len(o.GivenEKs) > 0 {
		return policyfile.Machine{}, errors.New("its TPM's EK is not among the public keys that you gave")
	}
	if err != nil {
		return policyfile.Machine{}, err
	}
	machine.CertifiedBy = root
	switch certificate.Kind() {
	case policyfile.Chip:
		machine.TPM = policyfile.Chip
	case policyfile.FirmwareTPM:
		machine.AddNote(policyfile.NoteFirmwareTPM)
	}
	return machine, nil
}

// Certify finds the certificate of one of a TPM's EKs, and the name of the root
// that it leads to. A certificate that fails is returned with the error.
func Certify(id *tpmid.Identity, index int, o Options) (found *ekcert.Certificate, root string, err error) {
	ek := id.EKs[index]
	want, err := ek.Fingerprint()
	if err != nil {
		return nil, "", err
	}

	candidates := slices.Clone(o.Certificates)
	fault := ErrNoCertificate // what to report if no candidate passes
	if len(ek.Certificate) > 0 {
		stored, err := ekcert.ParseBundle(ek.Certificate)
		candidates = append(candidates, stored...)
		fault = errors.New("the TPM's EK certificate: it is for another key")
		if err != nil {
			fault = fmt.Errorf("the TPM's EK certificate: %w", err)
		}
	}
	chain, _ := ekcert.ParseBundle(id.Chain) // whatever is missing shows when the chain is built
	intermediates := slices.Concat(candidates, chain)

	for _, certificate := range candidates {
		if fingerprint, err := ekcert.Fingerprint(certificate.PublicKey); err != nil || fingerprint != want {
			continue
		}
		path, err := ekcert.Verify(certificate, o.Roots, intermediates, o.Now)
		if err == nil {
			return certificate, cmp.Or(path[len(path)-1].Subject.String(), "a root without a name"), nil
		}
		found = certificate
		fault = fmt.Errorf("the EK certificate: %w", err)
	}
	return found, "", fault
}

// activate encrypts a secret to the EK, bound to the AK's name. A TPM releases
// it only while it holds a key of that name, which covers the key's attributes.
func (t *remoteTPM) activate(ctx context.Context, server *transport.Client, ek int) error {
	secret := make([]byte, 32)
	rand.Read(secret)
	challenge, err := makeChallenge(t.EKs[ek].Public, t.ak.Name(), secret)
	if err != nil {
		return refusal("the server's endorsement key: %v", err)
	}
	challenge.EK = uint8(ek)

	answer, err := server.Activate(ctx, challenge.Marshal())
	if err != nil && wire.CodeOf(err) != wire.Invalid {
		return err
	}
	if err != nil || !bytes.Equal(answer, secret) {
		return refusal("credential activation failed, " +
			"so nothing shows that the attestation key is in the TPM with that EK")
	}
	return nil
}

func makeChallenge(ek, name, secret []byte) (challenge tpmid.Challenge, err error) {
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](ek)
	if err != nil {
		return challenge, err
	}
	if a := public.ObjectAttributes; !a.Restricted || !a.Decrypt || !a.FixedTPM || a.SignEncrypt {
		return challenge, errors.New("it is not a restricted decryption key")
	}
	key, err := tpm2.ImportEncapsulationKey(public)
	if err != nil {
		return challenge, err
	}

	// The server chose these parameters, and a short key would let it guess the secret.
	bits, err := key.SymmetricParameters().KeyBits.AES()
	strongCipher := err == nil && (*bits == 128 || *bits == 256)
	strongHash := key.NameAlg() == tpm2.TPMAlgSHA256 || key.NameAlg() == tpm2.TPMAlgSHA384
	if !strongCipher || !strongHash {
		return challenge, errors.New("it must use AES-128 or AES-256, and SHA-256 or SHA-384")
	}
	challenge.Credential, challenge.Seed, err = tpm2.CreateCredential(rand.Reader, key, name, secret)
	return challenge, err
}
