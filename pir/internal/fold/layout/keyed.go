package layout

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/transcript"
)

const (
	// PublicAttempts is the number of attempts whose hashes anybody can work out ahead, and so defeat with
	// chosen keys. Later ones go through the same sizes again, and hash with the dataset's root, which
	// changes with every key.
	PublicAttempts = 16
	// MaxAttempts bounds [Layout.Attempt].
	MaxAttempts = 2 * PublicAttempts
)

// A Fingerprint is the part of a key's hash that places it. The bytes that choose a shard are left out.
type Fingerprint [2]uint64

// NewFingerprint takes a result of [dataset.KeyHash].
func NewFingerprint(hash [32]byte) Fingerprint {
	return Fingerprint{binary.BigEndian.Uint64(hash[8:]), binary.BigEndian.Uint64(hash[16:])}
}

func (f Fingerprint) salted(salt transcript.Digest) Fingerprint {
	message := append(make([]byte, 0, 64), "argos/pir/salt/1"...)
	message = append(message, salt[:]...)
	message = binary.BigEndian.AppendUint64(message, f[0])
	message = binary.BigEndian.AppendUint64(message, f[1])
	return NewFingerprint(sha256.Sum256(message))
}

// Salted returns the layout for the version with this root. It differs only after the public attempts.
func (l Layout) Salted(root transcript.Digest) Layout {
	if l.Attempt >= PublicAttempts {
		l.salt = root
	}
	return l
}

// Candidate returns the bin of a table that may hold a key. SplitMix64 makes each attempt's choices
// unrelated to the others'.
func (l Layout) Candidate(f Fingerprint, table int) int {
	if l.Attempt >= PublicAttempts {
		f = f.salted(l.salt)
	}
	x := f[table] + uint64(l.Attempt)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	bin, _ := bits.Mul64(x^x>>31, uint64(l.Bins))
	return int(bin)
}

// Sizes counts a shard's entries by their length. No count is zero.
type Sizes map[int]uint64

// Keyed returns the layout to try for entries of these sizes. Each attempt has an eighth more room.
func Keyed(sizes Sizes, attempt int) (Layout, error) {
	longest := 0
	for size := range sizes {
		longest = max(longest, size)
	}
	planes := keyedPlanes(longest)
	var demand uint64
	for size, count := range sizes {
		demand += count * share(capacity(planes)/size)
	}
	return newLayout(2, keyedBins(demand, attempt), planes, attempt)
}

// keyedPlanes adds a plane when entries are too long to pack well without it.
func keyedPlanes(longest int) int {
	if longest <= capacity(1)/8 {
		return 1
	}
	return planesFor(longest) + 1
}

// wholeBin is the unit of a share. With dataset.MaxRecords it keeps a demand within 64 bits.
const wholeBin = 1 << 20

// share returns how much of a bin to set aside for an entry of which k fit in one. With two choices,
// bins of k places fill to at most 50%, 90%, 96% and 98% for k = 1 to 4. These shares aim lower, at
// 42%, 80%, 86% and 89%, rising to 97%, which leaves room for mixed sizes.
func share(k int) uint64 {
	if k == 1 {
		return wholeBin * 100 / 42
	}
	return wholeBin * 100 / uint64(97*k-34)
}

func keyedBins(demand uint64, attempt int) uint64 {
	bins := demand/(2*wholeBin) + 1
	return bins + (bins/8+1)*uint64(attempt%PublicAttempts)
}

// suitsKeyed checks what a header allows. It has neither the lengths of keys nor a shard's counts, so
// it gives lower bounds only when the shard is the whole dataset.
func (l Layout) suitsKeyed(h dataset.Header, whole bool) bool {
	longest := int(h.MaxValue)
	if l.Planes < 1 || l.Planes > keyedPlanes(longest+dataset.MaxEntryOverhead) || l.Attempt >= MaxAttempts {
		return false
	}
	rounded, err := newLayout(2, uint64(l.Bins), l.Planes, l.Attempt)
	if err != nil || rounded != l {
		return false
	}
	// At worst each entry needs a bin of its own. If no layout is that large, any other is within it.
	largest, err := newLayout(2, keyedBins(h.Records*share(1), l.Attempt), l.Planes, l.Attempt)
	if err == nil && l.Bins > largest.Bins {
		return false
	}
	if !whole {
		return true
	}

	room := 2 * uint64(l.Bins) * uint64(l.Capacity())
	return l.Planes >= keyedPlanes(longest+dataset.MinEntryOverhead) &&
		room >= h.Bytes+dataset.MinEntryOverhead*h.Records
}
