package dataset

import "fmt"

// A Kind says what the records of a dataset are.
type Kind uint8

const (
	Keyed   Kind = 1 + iota // rows of text cells, looked up by key
	Indexed                 // byte strings of one size, looked up by position
	Set                     // private items, each with an optional label of text cells
	Table                   // rows of fixed-point numbers
	Model                   // private byte strings of one size, which the header's details explain
	Vectors                 // public byte strings of one size, which the header's details explain
	Hashes                  // keys without values, of which only the start of each [KeyHash] is kept
)

func (k Kind) String() string {
	switch k {
	case Keyed:
		return "pir-keyed"
	case Indexed:
		return "pir-index"
	case Set:
		return "psi"
	case Table:
		return "table"
	case Model:
		return "model"
	case Vectors:
		return "vectors"
	case Hashes:
		return "pir-hashes"
	}
	return fmt.Sprintf("kind %d", uint8(k))
}

// HasKeys reports whether records are placed by key rather than by position.
func (k Kind) HasKeys() bool { return k == Keyed || k == Set || k == Hashes }

// Salted reports whether the records are private, so that a [Salt] must hide them behind the commitment.
func (k Kind) Salted() bool { return k == Set || k == Model }

// HasShards reports whether a dataset may be split.
func (k Kind) HasShards() bool { return k != Table && k != Model }
