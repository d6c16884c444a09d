package layout

import (
	"fmt"

	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

// A call's first byte says what follows.
const (
	// CallKeys is followed by evaluation keys. Its output is the digest that names them.
	CallKeys = 1
	// CallLookups is followed by that digest and 1 to MaxLookups lookups, each a query for every
	// table. Its output is their replies, in the same order.
	CallLookups = 2
)

// MaxLookups is the most lookups in one call, and in one pass over memory.
const MaxLookups = request.MaxLookups

// StartLookups returns the beginning of a call, to which queries are appended.
func StartLookups(keys transcript.Digest) []byte { return append([]byte{CallLookups}, keys[:]...) }

// ParseLookups reads what follows CallLookups.
func (l Layout) ParseLookups(body []byte) (keys transcript.Digest, queries []*[scheme.QuerySize]byte, err error) {
	size := len(body) - len(keys)
	each := l.Tables * scheme.QuerySize
	if size < each || size > MaxLookups*each || size%each != 0 {
		return keys, nil, fmt.Errorf(
			"a call needs a digest of keys and 1 to %d lookups of %d bytes each, and has %d bytes",
			MaxLookups, each, len(body))
	}
	for rest := body[len(keys):]; len(rest) > 0; rest = rest[scheme.QuerySize:] {
		queries = append(queries, (*[scheme.QuerySize]byte)(rest))
	}
	return transcript.Digest(body), queries, nil
}
