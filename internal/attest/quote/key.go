package quote

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Algorithm identifiers, from the TPM 2.0 specification, part 2.
const (
	algRSA    = 0x0001
	algNull   = 0x0010
	algRSASSA = 0x0014
	algRSAPSS = 0x0016
	algECDSA  = 0x0018
	algECC    = 0x0023
)

const minRSABits, maxRSABits = 2048, 4096

// curves maps a TPM_ECC_CURVE to its curve.
var curves = map[uint16]elliptic.Curve{3: elliptic.P256(), 4: elliptic.P384(), 5: elliptic.P521()}

// attributeRules are the TPMA_OBJECT bits that make a signature mean "this TPM
// said so": the key was made inside, cannot leave, and signs no outside data
// that looks like a quote.
var attributeRules = []struct {
	bit   uint
	set   bool
	fault string
}{
	{18, true, "it is not a signing key"},
	{16, true, "it is not restricted, so it would sign a made-up quote"},
	{17, false, "it is a decryption key"},
	{1, true, "it can leave its TPM (fixedTPM is clear)"},
	{4, true, "it can be duplicated (fixedParent is clear)"},
	{5, true, "it was not made by the TPM (sensitiveDataOrigin is clear)"},
}

// A Key is the public half of an attestation key. It is safe for concurrent use.
type Key struct {
	public crypto.PublicKey
	name   []byte // nil for a bare key, as are the two below
	scheme uint16
	hash   Bank
}

// ParseKey reads a TPMT_PUBLIC and checks that it describes an attestation
// key. That the key really is in a TPM is for credential activation to prove.
func ParseKey(area []byte) (*Key, error) {
	in := cryptobyte.String(area)
	var header keyHeader
	if !header.read(&in) {
		return nil, errKeyTruncated
	}
	if err := header.check(); err != nil {
		return nil, err
	}

	var key Key
	if !in.ReadUint16(&key.scheme) || !readBank(&in, &key.hash) {
		return nil, errKeyTruncated
	}
	if !key.hash.canSign() {
		return nil, fmt.Errorf("%w: its signature scheme has no supported hash", ErrKey)
	}
	public, err := readPublic(&in, header.kind, key.scheme)
	if err != nil {
		return nil, err
	}
	if !in.Empty() {
		return nil, fmt.Errorf("%w: %d bytes follow the key", ErrMalformed, len(in))
	}
	if err := checkStrength(public); err != nil {
		return nil, err
	}

	key.public = public
	key.name = binary.BigEndian.AppendUint16(nil, uint16(header.nameHash))
	key.name = append(key.name, header.nameHash.Sum(area)...)
	return &key, nil
}

var errKeyTruncated = fmt.Errorf("%w: the key is truncated", ErrMalformed)

// A keyHeader is a TPMT_PUBLIC up to its signature scheme.
type keyHeader struct {
	kind       uint16
	nameHash   Bank
	attributes uint32
	policy     cryptobyte.String
	symmetric  uint16
}

func (h *keyHeader) read(in *cryptobyte.String) bool {
	return in.ReadUint16(&h.kind) &&
		readBank(in, &h.nameHash) &&
		in.ReadUint32(&h.attributes) &&
		in.ReadUint16LengthPrefixed(&h.policy) &&
		in.ReadUint16(&h.symmetric)
}

// check requires the header of an attestation key.
func (h *keyHeader) check() error {
	if h.kind != algRSA && h.kind != algECC {
		return fmt.Errorf("%w: the key's type 0x%04x is neither RSA nor ECC", ErrMalformed, h.kind)
	}
	if h.nameHash.Size() == 0 {
		return fmt.Errorf("%w: the key's name algorithm 0x%04x is unknown", ErrMalformed, uint16(h.nameHash))
	}
	for _, rule := range attributeRules {
		set := h.attributes>>rule.bit&1 == 1
		if set != rule.set {
			return fmt.Errorf("%w: %s", ErrKey, rule.fault)
		}
	}
	if h.symmetric != algNull {
		return fmt.Errorf("%w: it is a storage key", ErrKey)
	}
	return nil
}

// readPublic reads what follows the scheme, which must suit the kind of key.
func readPublic(in *cryptobyte.String, kind, scheme uint16) (crypto.PublicKey, error) {
	switch {
	case kind == algRSA && (scheme == algRSASSA || scheme == algRSAPSS):
		return readRSA(in)
	case kind == algECC && scheme == algECDSA:
		return readECC(in)
	}
	return nil, fmt.Errorf("%w: its scheme 0x%04x is not RSASSA, RSAPSS or ECDSA", ErrKey, scheme)
}

func readRSA(in *cryptobyte.String) (*rsa.PublicKey, error) {
	var (
		size     uint16
		exponent uint32
		modulus  cryptobyte.String
	)
	if !in.ReadUint16(&size) || !in.ReadUint32(&exponent) || !in.ReadUint16LengthPrefixed(&modulus) {
		return nil, errKeyTruncated
	}
	if int(size) != 8*len(modulus) {
		return nil, fmt.Errorf("%w: a %d-bit RSA key has a modulus of %d bytes", ErrMalformed, size, len(modulus))
	}
	if exponent == 0 { // a TPM's way to name the default
		exponent = 65537
	}
	return &rsa.PublicKey{N: new(big.Int).SetBytes(modulus), E: int(exponent)}, nil
}

func readECC(in *cryptobyte.String) (*ecdsa.PublicKey, error) {
	var (
		id, kdf uint16
		x, y    cryptobyte.String
	)
	if !in.ReadUint16(&id) || !in.ReadUint16(&kdf) {
		return nil, errKeyTruncated
	}
	curve, ok := curves[id]
	if !ok || kdf != algNull {
		return nil, fmt.Errorf("%w: it is not a plain P-256, P-384 or P-521 key", ErrKey)
	}
	if !in.ReadUint16LengthPrefixed(&x) || !in.ReadUint16LengthPrefixed(&y) {
		return nil, errKeyTruncated
	}

	size := coordinateSize(curve)
	if len(x) > size || len(y) > size {
		return nil, fmt.Errorf("%w: the key's point is too long for its curve", ErrMalformed)
	}
	// SEC 1's uncompressed form pads each coordinate to the curve's size.
	point := slices.Concat([]byte{4}, make([]byte, size-len(x)), x, make([]byte, size-len(y)), y)
	public, err := ecdsa.ParseUncompressedPublicKey(curve, point)
	if err != nil {
		return nil, fmt.Errorf("%w: the key's point is not on its curve", ErrMalformed)
	}
	return public, nil
}

func coordinateSize(curve elliptic.Curve) int { return (curve.Params().BitSize + 7) / 8 }

// BareKey wraps an RSA or ECDSA key that came without its TPM attributes, as
// from a PEM file. Nothing shows that such a key is restricted, so it suits
// other tools' evidence and never a receipt.
func BareKey(public crypto.PublicKey) (*Key, error) {
	if err := checkStrength(public); err != nil {
		return nil, err
	}
	return &Key{public: public}, nil
}

func checkStrength(public crypto.PublicKey) error {
	switch public := public.(type) {
	case *rsa.PublicKey:
		if size := public.N.BitLen(); size < minRSABits || size > maxRSABits {
			return fmt.Errorf("%w: it has %d bits, and RSA keys need %d to %d", ErrKey, size, minRSABits, maxRSABits)
		}
	case *ecdsa.PublicKey:
		if public.Params().BitSize < 256 {
			return fmt.Errorf("%w: its curve is smaller than P-256", ErrKey)
		}
	default:
		return fmt.Errorf("%w: it is neither RSA nor ECDSA", ErrKey)
	}
	return nil
}

// Public is an *rsa.PublicKey or an *ecdsa.PublicKey.
func (k *Key) Public() crypto.PublicKey { return k.public }

// Name is the key's TPM name, which credential activation binds: the name
// algorithm, then the digest of the public area. It is nil for a bare key.
func (k *Key) Name() []byte { return k.name }

// Hash is the hash of the key's signature scheme, or 0 for a bare key.
func (k *Key) Hash() Bank { return k.hash }
