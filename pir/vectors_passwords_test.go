package pir

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/internal/test/vectortest"
	"github.com/argos/argos/pir/internal/pirtest"
	scanlayout "github.com/argos/argos/pir/internal/scan/layout"
)

func TestPasswordVectors(t *testing.T) {
	vectortest.Check(t, "passwords.json", map[string]any{
		"details":   detailsVectors(t),
		"hashes":    hashVectors(t),
		"filters":   filterVectors(),
		"layouts":   layoutVectors(t, passwordLayouts()),
		"exchanges": exchangeVectors(t, "passwords.json", passwordExchanges),
	}, *update)
}

func unhex(t *testing.T, text string) hexBytes {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	pirtest.Must(t, err)
	return data
}

func detailsVectors(t *testing.T) (all []any) {
	for _, text := range []string{
		"01 01 00 0000000000000001", "01 02 01 ffffffffffffffff", "", "02 01 00 0000000000000001",
		"01 00 00 0000000000000001", "01 03 00 0000000000000001", "01 01 02 0000000000000001",
		"01 01 00 0000000000000000", "01 01 00 00000000000001", "01 01 00 0000000000000001 00",
	} {
		data := unhex(t, text)
		d, err := passwords.ParseDetails(dataset.Header{Kind: dataset.Hashes, Details: data})
		if err != nil {
			all = append(all, map[string]any{"details": data, "refused": true})
			continue
		}
		all = append(all, map[string]any{
			"details": data, "algorithm": d.Algorithm, "gaps": d.Gaps, "least_count": fmt.Sprint(d.MinCount),
		})
	}
	return all
}

func hashVectors(t *testing.T) (all []any) {
	texts := []string{"", "password", " Password\n", "\u00e9", "e\u0301", "\U0001f511", strings.Repeat("long", 7)}
	for _, algorithm := range []passwords.Algorithm{passwords.SHA1, passwords.NTLM} {
		for _, password := range texts {
			key, err := algorithm.Hash(password)
			pirtest.Must(t, err)
			bucket, tail := dataset.SplitHash(dataset.KeyHash(key))
			all = append(all, map[string]any{
				"algorithm": algorithm, "password": password, "key": hexBytes(key),
				"bucket": bucket, "tail": tailBytes(tail),
			})
		}
	}
	return all
}

func tailBytes(tail uint64) hexBytes { return binary.BigEndian.AppendUint64(nil, tail) }

func filterVectors() (all []any) {
	// The count of so many takes two bytes.
	var many []uint64
	for word := range slices.Chunk(pirtest.Bytes(1, 8*130), 8) {
		many = append(many, binary.BigEndian.Uint64(word))
	}
	slices.Sort(many)

	for _, tails := range [][]uint64{
		{}, {0}, {0x0123456789abcdef, 0xfedcba9876543210}, {1, 2, 1 << 30, math.MaxUint64 - 1, math.MaxUint64}, many,
	} {
		var bucket []byte
		listed := []hexBytes{}
		for _, tail := range tails {
			bucket = append(bucket, tailBytes(tail)...)
			listed = append(listed, tailBytes(tail))
		}
		filter := scanlayout.Filter(scanlayout.AppendFilter(nil, bucket))

		asked := []uint64{0, math.MaxUint64}
		if len(tails) > 0 {
			tail := tails[len(tails)/2]
			asked = append(asked, tail, tail^1, tail^1<<23, tail^1<<63)
		}
		var probes []any
		for _, tail := range asked {
			probes = append(probes, map[string]any{"tail": tailBytes(tail), "match": filter.Match(tail) == 1})
		}
		all = append(all, map[string]any{"tails": listed, "filter": hexBytes(filter), "probes": probes})
	}
	return all
}

func breached(algorithm passwords.Algorithm, records uint64) dataset.Header {
	h := passwords.Details{Algorithm: algorithm, MinCount: 1}.Header()
	h.Records = records
	return h
}

func passwordLayouts() []layoutCase {
	billion := breached(passwords.SHA1, 1_000_000_000)
	return []layoutCase{
		{"a billion hashes", scanned(billion, 32, 21), true},
		{"more bands than blocks", scanned(breached(passwords.SHA1, 1000), 21, 1), true},
		{"a full table", scanned(breached(passwords.SHA1, 1_560_671), 1, 1), true},
		{"too small a table", scanned(breached(passwords.SHA1, 1_560_672), 1, 1), false},
		{"too many bands", scanned(billion, 33, 21), false},
		{"too many blocks", scanned(billion, 32, 257), false},
		{"a shard", shardOf(scanned(billion, 11, 1), 1, 3), true},
		{"too many bands for a shard", shardOf(scanned(billion, 12, 1), 1, 3), false},
		{"no bands", shardOf(scanned(billion, 0, 1), 1, 3), false},
		{"no blocks", shardOf(scanned(billion, 1, 0), 1, 3), false},
	}
}

func passwordExchanges(t *testing.T) []exchangeVector {
	var records []dataset.Record
	for i := range 200_000 {
		key, err := passwords.SHA1.Hash(fmt.Sprint("password", i))
		pirtest.Must(t, err)
		records = append(records, dataset.Record{Key: key})
	}
	return []exchangeVector{
		exchangeVector{Name: "SHA-1", Passwords: []string{"password123", "password123 "}}.
			servedFrom(t, 1, breached(passwords.SHA1, 0), records),
		exchangeVector{Name: "NTLM, in shards", Passwords: []string{"pässword"}}.
			sentTo(shardOf(scanned(breached(passwords.NTLM, 1000), 3, 1), 0, 3)),
	}
}
