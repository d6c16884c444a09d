package layout

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

func filterOf(tails ...uint64) Filter {
	var bucket dataset.Tails
	for _, tail := range slices.Sorted(slices.Values(tails)) {
		bucket = binary.BigEndian.AppendUint64(bucket, tail)
	}
	return AppendFilter(nil, bucket)
}

// plainFingerprint is the specification's formula.
func plainFingerprint(tail uint64, n int) uint64 {
	product := new(big.Int).Mul(new(big.Int).SetUint64(tail), big.NewInt(int64(n)))
	return product.Rsh(product, 64-41).Uint64()
}

// The proof of the bound needs exactly this: a filter matches its own fingerprints, and no others.
func TestAFilterMatchesExactlyItsFingerprints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 3, 7, 8, 9, 127, 128, 1000} {
		tails := []uint64{math.MaxUint64, 0, 1}[:min(n, 3)]
		for len(tails) < n {
			tails = append(tails, random.Uint64()>>random.IntN(2))
		}
		held := map[uint64]bool{}
		for _, tail := range tails {
			held[plainFingerprint(tail, n)] = true
		}
		whole := filterOf(tails...)
		f, rest := CutFilter(append(whole, 0xFF))
		if len(f) != FilterSize(n) || len(whole) != len(f) || len(rest) != 1 {
			t.Fatalf("%d tails take %d bytes, of which %d are cut", n, len(whole), len(f))
		}

		for i, tail := range tails {
			for _, asked := range []uint64{tail, tail ^ 1<<(i%64), tail + 1<<23/uint64(n), random.Uint64()} {
				if got, want := f.Match(asked) == 1, held[plainFingerprint(asked, n)]; got != want {
					t.Fatalf("%d tails: %#x matches: %v, want %v", n, asked, got, want)
				}
			}
		}
	}
}

func TestTheFilterOfTheSpecification(t *testing.T) {
	got := hex.EncodeToString(filterOf(0x0123456789ABCDEF, 0xFEDCBA9876543210))
	if want := "0205269e158d04b2c3d4e5f603"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if empty := filterOf(); !bytes.Equal(empty, []byte{0}) || empty.Match(0) != 0 {
		t.Errorf("the empty filter is %x", empty)
	}
}

func TestFalseMatchesStayWithinTheBound(t *testing.T) {
	most := 8 * MaxFilterSize / (lowBits + 2)
	if FilterSize(most+1) <= MaxFilterSize {
		t.Fatalf("a row holds more than %d tails", most)
	}
	if bound := math.Log2(math.Exp2(-lowBits) + float64(most)*math.Exp2(-64)); bound > -40.9 {
		t.Errorf("the bound is 2^%.2f", bound)
	}
}

func FuzzFilter(f *testing.F) {
	f.Add([]byte(filterOf(1, 1<<40, 1<<63)), uint64(1))
	f.Add([]byte{3, 0xFF}, uint64(0))
	f.Fuzz(func(t *testing.T, row []byte, tail uint64) {
		filter, rest := CutFilter(row)
		if filter != nil && !bytes.Equal(slices.Concat(filter, rest), row) {
			t.Fatal("the parts are not the row")
		}
		if found := filter.Match(tail); found != 0 && found != 1 {
			t.Fatalf("got %d", found)
		}
	})
}

// sizesOf returns the filters' sizes for so many random hashes in each bucket, on average.
func sizesOf(buckets int, mean float64) []int {
	random := rand.New(rand.NewPCG(3, 4))
	sizes := make([]int, buckets)
	for i := range sizes {
		sizes[i] = FilterSize(int(max(0, mean+math.Sqrt(mean)*random.NormFloat64())))
	}
	return sizes
}

func TestABillionHashesFitTheirBudget(t *testing.T) {
	l, err := Hashes(sizesOf(1<<16, 1e9/(1<<16)))
	if err != nil || l.Memory() > 6<<30 || l.LookupSize()+l.ReplySize() > 650_000 {
		t.Errorf("got %v, %v", l, err)
	}
}

func TestHashesHaveRoomAndClientsAgree(t *testing.T) {
	for _, shards := range []uint32{1, 3, 33, dataset.MaxShards} {
		for _, mean := range []float64{0, 5, 300, 20_000} {
			h := dataset.Header{Kind: dataset.Hashes, Scheme: dataset.Scan, Records: uint64(0.9 * mean * (1 << 16))}
			first, end := h.Buckets(shards/2, shards)
			sizes := sizesOf(int(end-first), mean)
			l, err := Hashes(sizes)
			if err != nil || !l.suitsHashes(h, shards/2, shards) {
				t.Fatalf("%d shards, mean %v: %v, %v", shards, mean, l, err)
			}
			checkRoom(t, NewFilters(h, shards/2, shards, l[Main]), l[Main], first, sizes)
		}
	}
	if _, err := Hashes([]int{1, MaxFilterSize + 1}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a filter that is longer than any row: %v", err)
	}
}

func checkRoom(t *testing.T, places Filters, shape scheme.Shape, first uint32, sizes []int) {
	t.Helper()
	used, count := make([]int, shape.Rows()), make([]int, shape.Rows())
	for i, size := range sizes {
		row, position := places.Locate(first + uint32(i))
		used[row] += size
		if position != count[row] || used[row] > shape.RowSize() {
			t.Fatalf("%v: filter %d is number %d in a row of %d bytes", shape, i, position, used[row])
		}
		count[row]++
	}
	for _, foreign := range []uint32{0, 1<<16 - 1} {
		if row, _ := places.Locate(foreign); row >= shape.Rows() {
			t.Fatalf("%v: bucket %d has row %d", shape, foreign, row)
		}
	}
}

func TestParseRefusesImpossibleLayoutsOfHashes(t *testing.T) {
	h := dataset.Header{Kind: dataset.Hashes, Scheme: dataset.Scan, Records: 1e9}
	if _, _, err := Parse(statement(h, Layout{{Bands: 32, Blocks: 21}})); err != nil {
		t.Fatal(err)
	}
	for _, shape := range []scheme.Shape{
		{Bands: 0, Blocks: 21}, {Bands: 33, Blocks: 21}, {Bands: 32, Blocks: 20}, {Bands: 32, Blocks: 257},
	} {
		if _, _, err := Parse(statement(h, Layout{shape})); err == nil {
			t.Errorf("%v was accepted", shape)
		}
	}
}
