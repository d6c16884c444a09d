package tpm

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/argos/argos/internal/trusted/tpmid"
)

type endorsementKey struct {
	template tpm2.TPMTPublic
	name     tpm2.TPM2BName
	// saved spares a chip from deriving an RSA key again for each
	// challenge, during which it could not quote.
	saved tpm2.TPMSContext
}

// Identity returns the AK, the endorsement keys (EKs) and the certificates in
// the TPM's NV memory, in the versioned form that enrolment reads.
func (t *TPM) Identity() (identity []byte, err error) {
	err = t.do("reading the endorsement keys", func() error {
		if err := t.identify(); err != nil {
			return err
		}
		identity = bytes.Clone(t.identity)
		return nil
	})
	return identity, err
}

// Activate answers an enrolment challenge, which only a TPM that holds both
// the AK and the challenge's EK can do. The challenge may be hostile.
func (t *TPM) Activate(challenge []byte) (secret []byte, err error) {
	parsed, err := tpmid.ParseChallenge(challenge)
	if err != nil {
		return nil, err
	}
	err = t.do("activating a credential", func() error {
		secret, err = t.activate(parsed)
		return err
	})
	return secret, err
}

// identify sets t.identity and t.eks, unless they are known already.
func (t *TPM) identify() error {
	if t.identity != nil {
		return nil
	}
	nv, chain, err := t.readProfileNV()
	if err != nil {
		return err
	}

	id := tpmid.Identity{Version: tpmid.Version, AK: t.akPublic, Chain: chain}
	var eks []*endorsementKey
	for _, slot := range ekSlots {
		// The low-range keys are offered even without a certificate, which
		// some makers hand out on the web instead.
		certificate, defined := nv[slot.certificate]
		if slot.certificate >= highRange && !defined {
			continue
		}
		ek := &endorsementKey{template: slot.template}
		if override, err := tpm2.Unmarshal[tpm2.TPMTPublic](nv[slot.override]); err == nil {
			ek.template = *override
		}

		key, err := t.createEK(ek)
		if lacksAlgorithm(err) {
			continue
		}
		if err != nil {
			return err
		}
		t.flush(key.ObjectHandle)
		eks = append(eks, ek)
		id.EKs = append(id.EKs, tpmid.EK{Public: key.OutPublic.Bytes(), Certificate: certificate})
	}

	t.eks = eks
	t.identity, err = json.Marshal(id)
	return err
}

// readProfileNV reads every NV index that the TPM defines in the range of the EK
// Credential Profile. One that is unwritten or protected is in nv with no
// content. chain joins those that hold intermediate certificates.
func (t *TPM) readProfileNV() (nv map[tpm2.TPMHandle][]byte, chain []byte, err error) {
	indexes, err := t.link.Handles(tpm2.TPMHTNVIndex)
	if err != nil {
		return nil, nil, err
	}
	nv = map[tpm2.TPMHandle][]byte{}
	for _, index := range indexes {
		if index < ekSlots[0].certificate || index > chainLast {
			continue
		}
		content, err := t.link.ReadNV(index)
		refused := errors.As(err, new(tpm2.TPMRC))
		if err != nil && !refused {
			return nil, nil, err
		}
		nv[index] = content
		if index >= chainFirst {
			chain = append(chain, content...)
		}
	}
	return nv, chain, nil
}

func lacksAlgorithm(err error) bool {
	return errors.Is(err, tpm2.TPMRCType) || errors.Is(err, tpm2.TPMRCCurve) || errors.Is(err, tpm2.TPMRCValue)
}

func (t *TPM) createEK(ek *endorsementKey) (*tpm2.CreatePrimaryResponse, error) {
	key, err := t.createPrimary(ek.template)
	if err != nil {
		return nil, err
	}
	ek.name = key.Name
	saved, err := tpm2.ContextSave{SaveHandle: key.ObjectHandle}.Execute(t.link)
	if err == nil { // without it, loadEK derives the key again
		ek.saved = saved.Context
	}
	return key, nil
}

// loadEK returns a handle that the caller must flush.
func (t *TPM) loadEK(ek *endorsementKey) (tpm2.TPMHandle, error) {
	loaded, err := tpm2.ContextLoad{Context: ek.saved}.Execute(t.link)
	if err == nil {
		return loaded.LoadedHandle, nil
	}
	// A restart voids saved contexts.
	created, err := t.createEK(ek)
	if err != nil {
		return 0, err
	}
	return created.ObjectHandle, nil
}

func (t *TPM) activate(challenge tpmid.Challenge) ([]byte, error) {
	if err := t.identify(); err != nil {
		return nil, err
	}
	if int(challenge.EK) >= len(t.eks) {
		return nil, errors.New("the challenge names an endorsement key that does not exist")
	}
	if !t.loaded() { // or the EK could take the lost AK's handle
		return nil, errors.New("the attestation key is gone")
	}

	ek := t.eks[challenge.EK]
	key := tpm2.AuthHandle{Name: ek.name, Auth: tpm2.PasswordAuth(nil)}
	if !ek.template.ObjectAttributes.UserWithAuth {
		const nonceSize = 16
		key.Auth = tpm2.Policy(ek.template.NameAlg, nonceSize, endorsementPolicy)
	}
	handle, err := t.loadEK(ek)
	if err != nil {
		return nil, err
	}
	defer t.flush(handle)
	key.Handle = handle

	activated, err := tpm2.ActivateCredential{
		ActivateHandle: t.ak,
		KeyHandle:      key,
		CredentialBlob: tpm2.TPM2BIDObject{Buffer: challenge.Credential},
		Secret:         tpm2.TPM2BEncryptedSecret{Buffer: challenge.Seed},
	}.Execute(t.link)
	if err != nil {
		return nil, err
	}
	return activated.CertInfo.Buffer, nil
}

func endorsementPolicy(link transport.TPM, session tpm2.TPMISHPolicy, nonce tpm2.TPM2BNonce) error {
	_, err := tpm2.PolicySecret{
		AuthHandle:    tpm2.TPMRHEndorsement,
		PolicySession: session,
		NonceTPM:      nonce,
	}.Execute(link)
	return err
}
