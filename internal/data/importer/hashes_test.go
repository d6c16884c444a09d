package importer

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/hibp"
)

// hashList returns a list of n hashes in which some repeat, and a record for each that differs.
func hashList(n int) (list []byte, records []dataset.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		hash := sha1.Sum(fmt.Append(nil, i))
		records = append(records, dataset.Record{Key: hash[:]})
		list = fmt.Appendf(list, "%X:%d\r\n", hash, 1+i%100)
		if i%50 == 0 {
			list = fmt.Appendf(list, "%x:1\n", records[random.IntN(i+1)].Key)
		}
	}
	return list, records
}

func TestHashesEqualAPlainSort(t *testing.T) {
	list, records := hashList(30_000)
	for _, runSize := range []int{0, 16 << 10} {
		var file dataset.Buffer
		job := Job{Source: bytes.NewReader(list), Name: "-", Output: &file, TempDir: t.TempDir(), runSize: runSize}
		state, err := job.Hashes(hibp.Options{})
		if err != nil {
			t.Fatal(err)
		}
		want, err := dataset.Encode(state.Header, dataset.Salt{}, records)
		if err != nil || !bytes.Equal(file, want) {
			t.Errorf("runs of %d bytes give another file, with %d hashes: %v", runSize, state.Header.Records, err)
		}
	}
}

func TestARepeatedHashTakesLittleMemory(t *testing.T) {
	var tails []uint64
	for i := range uint64(1 << 21) {
		tails = appendTail(tails, i%3)
	}
	room := cap(tails)
	slices.Sort(tails)
	if room > 1<<18 || !slices.Equal(slices.Compact(tails), []uint64{0, 1, 2}) {
		t.Errorf("three hashes take the room of %d", room)
	}
}

func BenchmarkHashes(b *testing.B) {
	const count = 1 << 22
	list, _ := hashList(count)
	for b.Loop() {
		file, err := NewScratch(b.TempDir())
		if err != nil {
			b.Fatal(err)
		}
		job := Job{Source: bytes.NewReader(list), Name: "-", Output: file, TempDir: b.TempDir()}
		if _, err := job.Hashes(hibp.Options{}); err != nil {
			b.Fatal(err)
		}
		file.Close()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/hash")
}
