package lattigocodec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"
	"github.com/tuneinsight/lattigo/v5/ring/ringqp"

	"github.com/argos/argos/internal/lattice"
)

// A KeyKind says what a key is for. None switches to another secret: lattigo's
// bootstrapping key of that kind reveals the client's.
type KeyKind uint8

const (
	Public KeyKind = 1 + iota // an encryption of zero, for [Codec.Rerandomize]
	Relinearization
	Galois
)

const (
	noP        = -1 // the level of P in a value that has no special prime
	maxBaseTwo = 60

	// KeySpecSize is the encoded size of a [KeySpec]: one byte for the kind, four for the
	// element, and one each for the number of primes of Q and of P, and for BaseTwo.
	KeySpecSize = 8
)

// A KeySpec names a key and fixes its shape. A key is a list of rows, each a pair (b, a)
// modulo QP: one for each digit of its gadget, or a single one for a public key.
type KeySpec struct {
	Kind           KeyKind
	Element        uint64 // of a Galois key
	LevelQ, LevelP int
	BaseTwo        int // lattigo's BaseTwoDecomposition
}

// PublicKey names the public key for ciphertexts up to a level.
func (c *Codec) PublicKey(level int) KeySpec {
	return KeySpec{Kind: Public, LevelQ: level, LevelP: noP}
}

// RelinearizationKey names the relinearisation key for ciphertexts up to a level.
func (c *Codec) RelinearizationKey(level int) KeySpec {
	return KeySpec{Kind: Relinearization, LevelQ: level, LevelP: len(c.p) - 1}
}

// GaloisKey names an automorphism's key for ciphertexts up to a level.
func (c *Codec) GaloisKey(element uint64, level int) KeySpec {
	return KeySpec{Kind: Galois, Element: element, LevelQ: level, LevelP: len(c.p) - 1}
}

// Compare orders keys by kind and element. Two that compare equal have the same job.
func (k KeySpec) Compare(other KeySpec) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Element, other.Element))
}

func (k KeySpec) String() string {
	switch k.Kind {
	case Public:
		return "the public key"
	case Relinearization:
		return "the relinearisation key"
	case Galois:
		return fmt.Sprintf("the Galois key for element %d", k.Element)
	}
	return fmt.Sprintf("a key of kind %d", k.Kind)
}

// Append appends a spec that has passed [Codec.CheckKey].
func (k KeySpec) Append(dst []byte) []byte {
	dst = append(dst, byte(k.Kind))
	dst = binary.BigEndian.AppendUint32(dst, uint32(k.Element))
	return append(dst, byte(k.LevelQ+1), byte(k.LevelP+1), byte(k.BaseTwo))
}

// ParseKeySpec reads and checks a spec.
func (c *Codec) ParseKeySpec(src [KeySpecSize]byte) (KeySpec, error) {
	k := KeySpec{
		Kind:    KeyKind(src[0]),
		Element: uint64(binary.BigEndian.Uint32(src[1:])),
		LevelQ:  int(src[5]) - 1,
		LevelP:  int(src[6]) - 1,
		BaseTwo: int(src[7]),
	}
	return k, c.CheckKey(k)
}

// CheckKey checks a spec against the parameters. The other methods take only checked specs.
func (c *Codec) CheckKey(k KeySpec) error {
	if err := c.checkLevel(k.LevelQ); err != nil {
		return fmt.Errorf("%v: %w", k, err)
	}
	if k.LevelP < noP || k.LevelP >= len(c.p) || k.BaseTwo < 0 || k.BaseTwo > maxBaseTwo {
		return fmt.Errorf("%v has a decomposition that the parameters do not allow", k)
	}
	if !c.fitsKind(k) {
		return fmt.Errorf("%v is not one that the parameters allow", k)
	}
	return nil
}

func (c *Codec) fitsKind(k KeySpec) bool {
	switch k.Kind {
	case Public:
		return k == c.PublicKey(k.LevelQ)
	case Relinearization:
		return k.Element == 0
	case Galois:
		return k.Element%2 == 1 && k.Element < uint64(c.params.NthRoot())
	}
	return false
}

// digits returns, for each RNS digit of a key, the number of its rows.
func (c *Codec) digits(k KeySpec) []int {
	if k.Kind == Public {
		return []int{1}
	}
	count := c.params.BaseRNSDecompositionVectorSize(k.LevelQ, k.LevelP)
	return c.params.BaseTwoDecompositionVectorSize(k.LevelQ, k.LevelP, k.BaseTwo)[:count]
}

// Rows returns the number of a key's rows.
func (c *Codec) Rows(k KeySpec) (rows int) {
	for _, n := range c.digits(k) {
		rows += n
	}
	return rows
}

// RowSize returns the encoded size of a row: b and a or, if it is seeded, a's seed and b.
func (c *Codec) RowSize(k KeySpec, seeded bool) int {
	size := c.limbsSize(c.primesAt(k.LevelQ, k.LevelP))
	if seeded {
		return lattice.SeedSize + size
	}
	return 2 * size
}

// KeyMemory returns the size of a decoded key, with the table that an evaluator makes for it.
func (c *Codec) KeyMemory(k KeySpec) int64 {
	table := int64(8) << c.params.LogN()
	return int64(c.Rows(k))*c.pairMemory(k.LevelQ+1+k.LevelP+1) + table
}

// Disassemble checks the shape of a key that lattigo made, and returns its spec and rows.
func (c *Codec) Disassemble(kind KeyKind, element uint64, key rlwe.GadgetCiphertext) (KeySpec, []rlwe.VectorQP, error) {
	k := KeySpec{Kind: kind, Element: element, BaseTwo: key.BaseTwoDecomposition}
	rows := slices.Concat(key.Value...)
	if len(rows) == 0 {
		return k, nil, fmt.Errorf("%v is empty", k)
	}
	k.LevelQ = rows[0].LevelQ()
	k.LevelP = rows[0].LevelP()
	if err := c.CheckKey(k); err != nil {
		return k, nil, err
	}
	if !slices.Equal(key.BaseTwoDecompositionVectorSize(), c.digits(k)) {
		return k, nil, fmt.Errorf("%v was made for other parameters", k)
	}
	for _, row := range rows {
		if err := c.checkRow(k, row); err != nil {
			return k, nil, fmt.Errorf("%v: %w", k, err)
		}
	}
	return k, rows, nil
}

func (c *Codec) checkRow(k KeySpec, row rlwe.VectorQP) error {
	if len(row) != 2 {
		return errors.New("a row is not a pair")
	}
	for _, p := range row {
		if err := cmp.Or(c.checkLimbs(p.Q.Coeffs, k.LevelQ+1), c.checkLimbs(p.P.Coeffs, k.LevelP+1)); err != nil {
			return err
		}
	}
	return nil
}

// AppendRow appends a row from [Codec.Disassemble], which is not seeded.
func (c *Codec) AppendRow(dst []byte, row rlwe.VectorQP) []byte {
	for _, p := range row {
		dst = appendLimbs(dst, p.Q.Coeffs, c.q)
		dst = appendLimbs(dst, p.P.Coeffs, c.p)
	}
	return dst
}

// ReadRow reads one row of a key, and returns what follows.
func (c *Codec) ReadRow(src []byte, k KeySpec, seeded bool) (row rlwe.VectorQP, rest []byte, err error) {
	read := c.readPair
	if seeded {
		read = c.readSeeded
	}
	b, a, rest, err := read(src, k.LevelQ, k.LevelP)
	if err != nil {
		return nil, nil, fmt.Errorf("%v: %w", k, err)
	}
	return rlwe.VectorQP{splitQP(b, k.LevelQ), splitQP(a, k.LevelQ)}, rest, nil
}

func (c *Codec) readPair(src []byte, levelQ, levelP int) (b, a [][]uint64, rest []byte, err error) {
	primes := c.primesAt(levelQ, levelP)
	b, rest, err = c.readLimbs(src, primes)
	if err != nil {
		return nil, nil, nil, err
	}
	a, rest, err = c.readLimbs(rest, primes)
	return b, a, rest, err
}

func splitQP(limbs [][]uint64, levelQ int) ringqp.Poly {
	return ringqp.Poly{Q: ring.Poly{Coeffs: slices.Clip(limbs[:levelQ+1])}, P: ring.Poly{Coeffs: limbs[levelQ+1:]}}
}

// Keys are a client's decoded keys. They are shared, so nothing may change them.
type Keys struct {
	Evaluation *rlwe.MemEvaluationKeySet
	Public     *rlwe.Ciphertext
}

// Assemble makes a key of all its rows, and adds it to keys.
func (c *Codec) Assemble(keys *Keys, k KeySpec, rows []rlwe.VectorQP) {
	if k.Kind == Public {
		keys.Public = newCiphertext(rlwe.PlaintextMetaData{}, rows[0][0].Q, rows[0][1].Q)
		return
	}

	var key rlwe.EvaluationKey
	key.BaseTwoDecomposition = k.BaseTwo
	for _, n := range c.digits(k) {
		key.Value = append(key.Value, rows[:n:n])
		rows = rows[n:]
	}
	if k.Kind == Relinearization {
		keys.Evaluation.RelinearizationKey = &rlwe.RelinearizationKey{EvaluationKey: key}
		return
	}
	keys.Evaluation.GaloisKeys[k.Element] = &rlwe.GaloisKey{
		GaloisElement: k.Element,
		NthRoot:       uint64(c.params.NthRoot()),
		EvaluationKey: key,
	}
}
