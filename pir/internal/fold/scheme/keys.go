package scheme

import (
	"fmt"

	"github.com/argos/argos/internal/lattice"
)

// A gadgetCiphertext encrypts some message times each weight of a gadget. Its dot product with the
// digits of x encrypts x times that message.
type gadgetCiphertext struct{ a, b [][]uint64 }

// Keys are one client's evaluation keys, expanded from their seed. Queries only read them.
type Keys struct {
	all    gadgetCiphertext
	levels [levels]gadgetCiphertext
	square gadgetCiphertext
}

func keyCount() int {
	count := squareGadget.Digits
	for _, g := range levelGadgets {
		count += g.Digits
	}
	return count
}

// KeysSize returns the length of encoded keys.
func KeysSize() int { return lattice.SeedSize + keyCount()*PolySize }

// NewKeys returns room for [Keys.Parse] to fill, any number of times.
func NewKeys() *Keys {
	a, b := Ring().NewPolys(keyCount()), Ring().NewPolys(keyCount())
	k := &Keys{all: gadgetCiphertext{a, b}}
	for j, g := range levelGadgets {
		k.levels[j] = gadgetCiphertext{a[:g.Digits], b[:g.Digits]}
		a, b = a[g.Digits:], b[g.Digits:]
	}
	k.square = gadgetCiphertext{a, b}
	return k
}

// Parse reads the result of [Secret.PublicKeys]. After an error k is of no use until it parses again.
func (k *Keys) Parse(data []byte) (err error) {
	if len(data) != KeysSize() {
		return fmt.Errorf("evaluation keys have %d bytes where %d are needed", len(data), KeysSize())
	}
	uniform := lattice.NewStream(lattice.Seed(data), keysLabel)
	data = data[lattice.SeedSize:]
	for i, b := range k.all.b {
		data, err = Ring().Decode(b, data)
		if err != nil {
			return fmt.Errorf("evaluation keys: %w", err)
		}
		uniform.Uniform(Ring(), k.all.a[i])
	}
	return nil
}
