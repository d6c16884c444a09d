// Package protocol is what the two halves of PSI share: parameters, tokens and messages. The enclave
// starts with [NewLayout], and a client with [ParseLayout] and [NewReceiver].
//
// docs/spec/psi.md describes the scheme and derives its bounds.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/transcript"
)

const (
	// Application and Scheme are the names that a statement gives.
	Application = "psi"
	Scheme      = "oprf-powers/2"

	// MaxItems is the most client items in an exchange: their OPRF request fills one message.
	MaxItems = 2_000_000
	// MaxLabel is the longest label, as it is stored.
	MaxLabel = 1024

	// maxPowers is the most that the noise bound allows.
	maxPowers = 256
	// spareGroups is how many more groups than planned a crowded table may take.
	spareGroups = 3
	// falseMatchBits leaves half of the project's failure bound to other causes.
	falseMatchBits = lattice.FailureBits + 1

	// minPadded is the least padded size of a set of more than one item.
	minPadded = 16
)

// A Layout is the shape of the tables of one shard. It follows from public counts alone.
//
// Each of the three tables holds every item, in one of its bins. A bin's items are dealt into
// groups, and a group has one polynomial for each plane of 17 bits in an item's value.
type Layout struct {
	Header dataset.Header
	// Items counts the items of this shard.
	Items uint64
	// Powers is the number of coefficients in a polynomial, so the most items in a group.
	Powers int
	// Groups is the fewest groups in a table, and nearly always their number.
	Groups int
	// Planes is the number of polynomials in a group.
	Planes int
}

// NewLayout chooses the layout with the least traffic, or says why the set is too large for one.
// It uses only integers, so that every platform agrees.
func NewLayout(header dataset.Header, items uint64, shards uint32) (Layout, error) {
	if header.Kind != dataset.Set {
		return Layout{}, fmt.Errorf("this is a %v dataset, and PSI needs one from `argos dataset build psi`",
			header.Kind)
	}
	if header.MaxValue > MaxLabel {
		return Layout{}, fmt.Errorf("the longest label takes %d bytes, and the limit is %d", header.MaxValue, MaxLabel)
	}
	items = min(items, dataset.MaxRecords) // far too many already
	mean := (items + cuckoo.Bins - 1) / cuckoo.Bins
	fullest := fullestBin(items, mean)

	var best Layout
	for groups := fewestGroups(mean); ; groups++ {
		l := Layout{Header: header, Items: items, Groups: groups}
		l.Planes = l.planes(shards)
		if l.ReplySize(l.MaxGroups()) > wire.MaxMessage {
			break
		}
		powers := (fullest + uint64(groups) - 1) / uint64(groups)
		if powers > maxPowers {
			continue
		}
		l.Powers = int(powers)
		if best.Powers == 0 || l.traffic() < best.traffic() {
			best = l
		}
	}
	if best.Powers == 0 {
		return Layout{}, fmt.Errorf(
			"a set of %d items with labels of %d bytes is too large for one server: %w",
			items, header.MaxValue, dataset.ErrNeedsShards)
	}
	return best, nil
}

// fullestBin returns the load to plan for, given a bin's mean load. The fullest of 2,048 bins is about
// 3.5 deviations over the mean, and this allows 4.
func fullestBin(items, mean uint64) uint64 {
	fourDeviations := new(big.Int).Sqrt(new(big.Int).SetUint64(16 * mean)).Uint64()
	return max(1, min(items, mean+fourDeviations+4))
}

// fewestGroups allows for items of a bin that share their point, which need different groups. Pairs
// are likely beyond a mean load of 4, and triples beyond 200.
func fewestGroups(mean uint64) int {
	switch {
	case mean > 200:
		return 3
	case mean > 4:
		return 2
	default:
		return 1
	}
}

// planes makes a value long enough that no item of the largest client, tried against every group
// of every shard, passes by chance.
func (l Layout) planes(shards uint32) int {
	if l.Labelled() {
		return (8*l.sealedSize() + planeBits - 1) / planeBits
	}
	trials := uint64(MaxItems) * uint64(l.MaxGroups()) * uint64(shards)
	return (falseMatchBits + bits.Len64(trials) + planeBits - 1) / planeBits
}

func (l Layout) traffic() int { return l.QuerySize() + l.ReplySize(l.Groups) }

// Labelled reports whether items have labels.
func (l Layout) Labelled() bool { return len(l.Header.Columns) > 0 }

// MaxGroups is the most groups in a table.
func (l Layout) MaxGroups() int { return l.Groups + spareGroups }

// Marshal returns a statement's layout: the shard's number of items as eight big-endian bytes, and
// the header's spelling. The client derives the rest for itself.
func (l Layout) Marshal() []byte {
	return append(binary.BigEndian.AppendUint64(nil, l.Items), l.Header.Spelling()...)
}

// ParseLayout returns a statement's layout. The caller checks that the shards' items add up.
func ParseLayout(s transcript.Statement) (Layout, error) {
	if s.Scheme != Scheme {
		return Layout{}, fmt.Errorf("this client does not know the PSI scheme %q", s.Scheme)
	}
	if len(s.Layout) < 8 {
		return Layout{}, errors.New("the layout is too short")
	}
	header, err := dataset.ParseHeader(s.Header, s.Layout[8:])
	if err != nil {
		return Layout{}, err
	}
	items := binary.BigEndian.Uint64(s.Layout)
	if items > header.Records {
		return Layout{}, fmt.Errorf("the layout has %d items, and the header %d", items, header.Records)
	}
	return NewLayout(header, items, max(1, s.Shards))
}

// Padded returns the size that the server sees of a client's set: 1, a power of two from 16 to
// 2,048, or a multiple of 4,000.
func Padded(items int) int {
	if items <= 1 {
		return 1
	}
	if power := max(minPadded, 1<<bits.Len(uint(items-1))); power <= cuckoo.Capacity {
		return power
	}
	return (items + cuckoo.Capacity - 1) / cuckoo.Capacity * cuckoo.Capacity
}

// Queries returns how many queries follow the OPRF round for a padded size. The i-th goes to table
// i mod 3. A single item is looked for in the first table alone.
func Queries(padded int) int {
	if padded == 1 {
		return 1
	}
	return (padded + cuckoo.Capacity - 1) / cuckoo.Capacity * cuckoo.Tables
}

// ServingMemory estimates the most bytes that an enclave takes to load and serve the shard.
func (l Layout) ServingMemory() uint64 {
	const (
		program   = 32 << 20
		polyBytes = 8 * N
		kept      = 76 // what the enclave keeps of an item for deltas
		building  = 40 // an item's row and ranks while tables are built
	)
	perItem := uint64(kept + building + 4*l.Planes)
	if l.Labelled() {
		perItem += 24 + uint64(l.Header.MaxValue)
	}

	group := uint64(l.Planes * l.Powers)        // plaintexts
	answers := uint64(l.MaxGroups() * l.Planes) // ciphertexts
	query := 2*(answers+uint64(l.Powers))*polyBytes + uint64(l.ReplySize(l.Groups))
	heap := l.Items*perItem + group*polyBytes/2 + query
	tables := cuckoo.Tables * uint64(l.Groups) * group * N * queryBits / 8
	return program + tables + heap*3/2 // and garbage
}
