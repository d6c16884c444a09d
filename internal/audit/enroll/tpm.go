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

func (t *remoteTPM) listedIn(list []Listed) bool {
	return slices.ContainsFunc(t.fingerprints, func(d transcript.Digest) bool { return lookUp(list, d) != nil })
}

// prove returns the machine's entry, without firmware. One and the same EK must
// have the fingerprint, have the certificate and answer the challenge: the
// server could otherwise pair the auditor's machine with another TPM.
func (t *remoteTPM) prove(ctx context.Context, server *transport.Client, o Options) (policyfile.Machine, error) {
	var fault error
	for i, fingerprint := range t.fingerprints {
		machine := policyfile.Machine{Name: o.Name, AK: t.AK, EK: fingerprint, TPM: policyfile.Virtual}
		if listed := lookUp(o.EKs, fingerprint); listed != nil {
			machine.Name, machine.EKConfirmed = cmp.Or(o.Name, listed.Name), true
		} else if len(o.EKs) > 0 {
			continue
		}
		if !o.Development {
			certificate, root, err := Certify(t.Identity, i, o)
			if err != nil {
				if fault == nil || errors.Is(fault, ErrNoCertificate) {
					fault = err
				}
				continue
			}
			if machine.CertifiedBy = root; !certificate.Virtual() {
				machine.TPM = policyfile.Chip
			}
		}
		return machine, t.activate(ctx, server, i)
	}
	return policyfile.Machine{}, refusal("%v", fault)
}

// ErrNoCertificate means that neither the TPM nor the auditor has an EK's certificate.
var ErrNoCertificate = errors.New("the TPM holds no certificate for its EK: give its maker's with --ek-cert, or enrol it with --development")

// Certify finds the certificate of one of a TPM's EKs, and the name of the root
// that it leads to. A certificate that fails is returned with the error.
func Certify(id *tpmid.Identity, index int, o Options) (found *ekcert.Certificate, root string, fault error) {
	ek, candidates := id.EKs[index], slices.Clone(o.Certificates)
	want, err := ek.Fingerprint()
	if err != nil {
		return nil, "", err
	}
	if fault = ErrNoCertificate; len(ek.Certificate) > 0 {
		stored, err := ekcert.ParseBundle(ek.Certificate)
		candidates = append(candidates, stored...)
		fault = fmt.Errorf("the TPM's EK certificate: %w", cmp.Or(err, errors.New("it is for another key")))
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
		found, fault = certificate, fmt.Errorf("the EK certificate: %w", err)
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
	if wire.CodeOf(err) == wire.Invalid || err == nil && !bytes.Equal(answer, secret) {
		return refusal("credential activation failed, so nothing shows that the attestation key is in the TPM with that EK")
	}
	return err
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
	cipher := key.SymmetricParameters()
	bits, err := cipher.KeyBits.AES()
	if err != nil || *bits != 128 && *bits != 256 || key.NameAlg() != tpm2.TPMAlgSHA256 && key.NameAlg() != tpm2.TPMAlgSHA384 {
		return challenge, errors.New("it must use AES-128 or AES-256, and SHA-256 or SHA-384")
	}
	challenge.Credential, challenge.Seed, err = tpm2.CreateCredential(rand.Reader, key, name, secret)
	return challenge, err
}
