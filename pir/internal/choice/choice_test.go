package choice

import (
	"testing"

	"github.com/argos/argos/internal/data/dataset"
)

func indexed(count, size, shards uint64) Data {
	h := dataset.Header{Kind: dataset.Indexed, Records: count, Bytes: count * size, MaxValue: uint32(size)}
	return Data{Header: h, Size: h.Bytes, Shards: shards}
}

func keyed(count, size uint64, longest uint32) Data {
	h := dataset.Header{Kind: dataset.Keyed, Records: count, Bytes: count * size, MaxValue: longest}
	return Data{Header: h, Size: h.Bytes + 16*count, Shards: 1}
}

func TestBest(t *testing.T) {
	for name, c := range map[string]struct {
		Data
		want dataset.Scheme
	}{
		"nothing":               {indexed(0, 128, 1), dataset.Fold},
		"4 MiB":                 {indexed(1<<15, 128, 1), dataset.Fold},
		"8 MiB":                 {indexed(1<<16, 128, 1), dataset.Scan},
		"8 MiB in four shards":  {indexed(1<<16, 128, 4), dataset.Fold},
		"few long records":      {indexed(200, 1<<16, 1), dataset.Fold},
		"many long records":     {indexed(20000, 1<<16, 1), dataset.Scan},
		"no keys":               {keyed(0, 0, 0), dataset.Fold},
		"a small directory":     {keyed(30000, 100, 300), dataset.Fold},
		"a million keys":        {keyed(1<<20, 128, 128), dataset.Scan},
		"keys alone":            {keyed(1<<20, 0, 0), dataset.Scan},
		"one long value":        {keyed(1<<18, 128, 60000), dataset.Fold},
		"values of 4 kilobytes": {keyed(1<<20, 4000, 4000), dataset.Fold},
	} {
		if got := c.Best(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTraffic(t *testing.T) {
	for scheme, want := range map[dataset.Scheme]Traffic{
		dataset.Fold: {Lookup: 2 * 18208, Keys: 2 * 665632},
		dataset.Scan: {Lookup: 2 * 234512},
	} {
		if got, err := indexed(1<<21, 128, 2).Traffic(scheme); err != nil || got != want {
			t.Errorf("%v: got %+v, %v", scheme, got, err)
		}
	}
}
