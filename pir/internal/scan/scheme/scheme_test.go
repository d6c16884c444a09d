package scheme

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/test/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// filledDraft returns a draft of seeded content, and a copy of that.
func filledDraft(bands int) (*Draft, []byte) {
	d := must(NewDraft(bands))
	content := d.memory[:bands*BandSize]
	_, _ = rand.NewChaCha8([32]byte{1}).Read(content)
	return d, bytes.Clone(content)
}

func newSealer(t testing.TB) *Sealer {
	s := must(NewSealer())
	t.Cleanup(s.Close)
	return s
}

func newSecret(number int) *Secret {
	return NewSecret(lattice.NewStream(lattice.Seed{byte(number)}, "test"))
}

// newQuery asks for a row of the last of count tables.
func newQuery(k *Secret, shape Shape, count, row int) *Query {
	lookup := k.AppendLookup(nil, slices.Repeat([]Shape{shape}, count), slices.Repeat([]int{row}, count))
	keys := must(ParseKeys((*[KeysSize]byte)(lookup)))
	return ParseQuery(lookup[len(lookup)-shape.QuerySize():], shape, keys)
}

func answer(b *Block, queries []*Query) [][]byte {
	replies := make([][]byte, len(queries))
	for i := range replies {
		replies[i] = make([]byte, BlockReplySize)
	}
	b.Answer(replies, queries)
	return replies
}

func checkRows(t *testing.T, b *Block, table int, content []byte, rows ...int) {
	t.Helper()
	var queries []*Query
	for i, row := range rows {
		queries = append(queries, newQuery(newSecret(i), Shape{Bands: len(b.cells), Blocks: 1}, table+1, row))
	}
	for i, reply := range answer(b, queries) {
		if !bytes.Equal(newSecret(i).Decrypt(reply, rows[i]), content[rows[i]*BlockRowSize:][:BlockRowSize]) {
			t.Errorf("table %d: row %d is wrong", table, rows[i])
		}
	}
}

func TestRowsComeBack(t *testing.T) {
	t.Parallel()
	sealer := newSealer(t)
	for table := range MaxTables {
		d, content := filledDraft(2)
		b := sealer.Seal(d, table)
		checkRows(t, b, table, content, 0, 1, N-1, N, 2*N-1)

		copied := must(NewDraft(1))
		b.CopyBand(copied, 0, 1)
		if !bytes.Equal(copied.band(0), content[BandSize:]) {
			t.Error("a band reads back wrong")
		}
		copied.Close()
		b.Close()
	}
}

// The limit is lowered to one that about half of all nonces pass.
func TestSealDrawsAgainAfterAnOverflow(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	sealer := newSealer(t)
	sealer.limit = 4_590_000
	for range 4 {
		d, content := filledDraft(1)
		b := sealer.Seal(d, 0)
		for _, high := range b.high {
			for c := range high {
				largest := max(slices.Max(high[c][:]), -slices.Min(high[c][:]))
				if int64(largest) > sealer.limit/256+1 {
					t.Fatalf("an entry of about %d was kept", 256*int(largest))
				}
			}
		}
		checkRows(t, b, 0, content, 77)
		b.Close()
	}
}

func TestEachSealDrawsANonce(t *testing.T) {
	t.Parallel()
	sealer := newSealer(t)
	first, second := sealer.Seal(must(NewDraft(1)), 0), sealer.Seal(must(NewDraft(1)), 0)
	defer first.Close()
	defer second.Close()
	if first.cells[0][0] == second.cells[0][0] {
		t.Error("a publisher can predict the cells")
	}
}

func TestNoMaskIsUsedTwice(t *testing.T) {
	t.Parallel()
	masks := slices.Concat(keyMasks()[rotation], keyMasks()[conjugation])
	for table := range bandMasks {
		for _, mask := range &bandMasks[table] {
			masks = append(masks, mask())
		}
	}
	seen := map[uint64]bool{}
	for _, mask := range masks {
		seen[mask[0]] = true
	}
	if want := 2*digits + MaxTables*MaxBands; len(seen) != want {
		t.Errorf("%d different masks, want %d", len(seen), want)
	}
}

func TestUnreducedKeysAreRefused(t *testing.T) {
	t.Parallel()
	for poly := range 2 * digits {
		var keys [KeysSize]byte
		copy(keys[poly*ring().EncodedSize():], lattice.AppendPacked(nil, []uint64{modulus}, ring().Bits()))
		if _, err := ParseKeys(&keys); !errors.Is(err, lattice.ErrEncoding) {
			t.Errorf("polynomial %d: %v", poly, err)
		}
	}
}
