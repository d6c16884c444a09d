package tpm

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/trusted/tpmlink"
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
	nv, err := t.readProfileNV()
	if err != nil {
		return err
	}

	id := tpmid.Identity{Version: tpmid.Version, AK: t.akPublic, Chain: nv.chain, Protected: nv.protected}
	var eks []*endorsementKey
	for _, slot := range ekSlots {
		// The low-range keys are offered even without a certificate, which
		// some makers hand out on the web instead.
		certificate, defined := nv.content[slot.certificate]
		if slot.certificate >= highRange && !defined {
			continue
		}

		ek := &endorsementKey{template: slot.templateFrom(nv.content)}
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

// profileNV is what the TPM holds in the NV range of the EK Credential Profile.
type profileNV struct {
	content   map[tpm2.TPMHandle][]byte // empty for an index that is unwritten or protected
	chain     []byte                    // the indexes of intermediate certificates, joined
	protected []tpm2.TPMHandle
}

func (t *TPM) readProfileNV() (*profileNV, error) {
	indexes, err := t.link.Handles(tpm2.TPMHTNVIndex)
	if err != nil {
		return nil, err
	}
	nv := &profileNV{content: map[tpm2.TPMHandle][]byte{}}
	for _, index := range indexes {
		if index < ekSlots[0].certificate || index > chainLast {
			continue
		}
		content, err := t.link.ReadNV(index)
		refused := errors.As(err, new(tpm2.TPMRC))
		switch {
		case errors.Is(err, tpmlink.ErrProtected):
			nv.protected = append(nv.protected, index)
		case err != nil && !refused:
			return nil, err
		}
		nv.content[index] = content
		if index >= chainFirst {
			nv.chain = append(nv.chain, content...)
		}
	}
	return nv, nil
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
	key := tpm2.AuthHandle{Name: ek.name, Auth: ekSession(ek.template)}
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

// ekSession authorises the use of an EK. It prefers the key's policy to its empty
// password, since a TPM counts a power cut after any use of that towards lockout.
func ekSession(template tpm2.TPMTPublic) tpm2.Session {
	const nonceSize = 16
	if policyC, ok := policyCOf[hex.EncodeToString(template.AuthPolicy.Buffer)]; ok {
		return tpm2.Policy(template.NameAlg, nonceSize, highRangePolicy(policyC))
	}
	if template.ObjectAttributes.UserWithAuth {
		return tpm2.PasswordAuth(nil)
	}
	return tpm2.Policy(template.NameAlg, nonceSize, endorsementPolicy)
}

// highRangePolicy satisfies PolicyB by its first branch, which is PolicyA.
func highRangePolicy(policyC string) tpm2.PolicyCallback {
	return func(link transport.TPM, session tpm2.TPMISHPolicy, nonce tpm2.TPM2BNonce) error {
		if err := endorsementPolicy(link, session, nonce); err != nil {
			return err
		}
		first, err := tpm2.PolicyGetDigest{PolicySession: session}.Execute(link)
		if err != nil {
			return err
		}
		second, err := hex.DecodeString(policyC)
		if err != nil {
			return err
		}
		branches := tpm2.TPMLDigest{Digests: []tpm2.TPM2BDigest{first.PolicyDigest, {Buffer: second}}}
		_, err = tpm2.PolicyOr{PolicySession: session, PHashList: branches}.Execute(link)
		return err
	}
}

// endorsementPolicy satisfies the profile's PolicyA.
func endorsementPolicy(link transport.TPM, session tpm2.TPMISHPolicy, nonce tpm2.TPM2BNonce) error {
	_, err := tpm2.PolicySecret{
		AuthHandle:    tpm2.TPMRHEndorsement,
		PolicySession: session,
		NonceTPM:      nonce,
	}.Execute(link)
	return err
}
