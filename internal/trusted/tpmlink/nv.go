package tpmlink

import (
	"errors"

	"github.com/google/go-tpm/tpm2"
)

// ErrProtected means that an NV index cannot be read without a password or a
// policy, or without the risk of a failure that counts towards lockout.
var ErrProtected = errors.New("the NV index is protected")

// ReadNV returns all of an NV index that has no password. It never spends one
// of the tries that the TPM allows before it locks out.
func (l *Link) ReadNV(index tpm2.TPMHandle) ([]byte, error) {
	read, err := tpm2.NVReadPublic{NVIndex: index}.Execute(l)
	if err != nil {
		return nil, err
	}
	public, err := read.NVPublic.Contents()
	if err != nil {
		return nil, err
	}
	if !public.Attributes.Written {
		return nil, tpm2.TPMRCNVUninitialized
	}

	named := tpm2.NamedHandle{Handle: index, Name: read.NVName}
	for _, auth := range harmlessAuths(named, public.Attributes) {
		data, err := l.readNVAs(auth, named, int(public.DataSize))
		// The owner's hierarchy may have a password, or be disabled.
		if !errors.Is(err, tpm2.TPMRCBadAuth) && !errors.Is(err, tpm2.TPMRCHierarchy) {
			return data, err
		}
	}
	return nil, ErrProtected
}

// harmlessAuths lists the ways to try the empty password at no cost. A TPM does
// not say whether there is a password. It counts a wrong one against an index
// without noDA, and never against the owner.
func harmlessAuths(index tpm2.NamedHandle, attributes tpm2.TPMANV) []tpm2.AuthHandle {
	var auths []tpm2.AuthHandle
	if attributes.AuthRead && attributes.NoDA {
		auths = append(auths, tpm2.AuthHandle{Handle: index.Handle, Name: index.Name, Auth: tpm2.PasswordAuth(nil)})
	}
	if attributes.OwnerRead {
		auths = append(auths, tpm2.AuthHandle{Handle: tpm2.TPMRHOwner, Auth: tpm2.PasswordAuth(nil)})
	}
	return auths
}

// readNVAs makes reads no longer than the TPM allows: Infineon's stop at 768 bytes.
func (l *Link) readNVAs(auth tpm2.AuthHandle, index tpm2.NamedHandle, size int) ([]byte, error) {
	limit, err := l.Property(tpm2.TPMPTNVBufferMax)
	if err != nil || limit == 0 {
		limit = 512 // TPMs older than revision 1.22 do not say
	}

	var data []byte
	for len(data) < size {
		part, err := tpm2.NVRead{
			AuthHandle: auth,
			NVIndex:    index,
			Size:       uint16(min(int(limit), size-len(data))),
			Offset:     uint16(len(data)),
		}.Execute(l)
		if err != nil {
			return nil, err
		}
		if len(part.Data.Buffer) == 0 {
			return nil, errors.New("the TPM returned an empty NV read")
		}
		data = append(data, part.Data.Buffer...)
	}
	return data, nil
}
