package lattice

import (
	"bytes"
	"errors"
	"math/big"
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

func TestPackingIsALittleEndianBitString(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for width := 1; width <= 63; width++ {
			for _, n := range []int{0, 1, 7, 8, 9, 64, 203, 1024} {
				checkPacking(t, n, width)
			}
		}
	})
}

func checkPacking(t *testing.T, n, width int) {
	values := vectors(width, n%2*2, 1, n, 1<<width)[0]
	want := new(big.Int)
	for i, v := range values {
		want.Or(want, new(big.Int).Lsh(new(big.Int).SetUint64(v), uint(i*width)))
	}

	spare := bytes.Repeat([]byte{0xAA}, 1+PackedSize(n, width)+64)
	packed := AppendPacked(spare[:1], values, width)
	if packed[0] != 0xAA || bytes.Count(spare[len(packed):], []byte{0xAA}) != 64 {
		t.Fatalf("%d × %d bits: wrote outside the encoding", n, width)
	}
	for i, b := range want.FillBytes(make([]byte, PackedSize(n, width))) {
		if packed[len(packed)-1-i] != b {
			t.Fatalf("%d × %d bits: wrong byte %d from the end", n, width, i)
		}
	}

	got := make([]uint64, n)
	rest, err := Unpack(got, append(packed[1:], 0xFF), width, 1<<width)
	if err != nil || len(rest) != 1 {
		t.Fatalf("%d × %d bits: %v, %d bytes left", n, width, err, len(rest))
	}
	equal(t, "unpacked", got, values)
}

func TestDecodeIsStrict(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for _, q := range testPrimes(256) {
			r, _ := bothRings(t, 256, q)
			poly := vectors(1, 1, 1, 256, q)[0]
			encoded := r.Append(nil, poly)
			if _, err := r.Decode(r.NewPoly(), encoded); err != nil {
				t.Fatal(err)
			}
			if _, err := r.Decode(r.NewPoly(), encoded[:len(encoded)-1]); !errors.Is(err, ErrEncoding) {
				t.Fatalf("one byte short: %v", err)
			}
			for i := range poly {
				poly[i]++
				if _, err := r.Decode(r.NewPoly(), r.Append(nil, poly)); !errors.Is(err, ErrEncoding) {
					t.Fatalf("coefficient %d equal to %d: %v", i, q, err)
				}
				poly[i]--
			}
		}
		if _, err := Unpack(make([]uint64, 3), []byte{0, 0x80}, 5, 32); !errors.Is(err, ErrEncoding) {
			t.Fatalf("padding: %v", err)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte{1, 2, 3}, uint8(5), uint16(4), uint64(30))
	f.Add(bytes.Repeat([]byte{0x55}, 400), uint8(49), uint16(64), uint64(1<<50))
	f.Fuzz(func(t *testing.T, data []byte, w uint8, n uint16, limit uint64) {
		width := int(w%63) + 1
		values := make([]uint64, n%512)
		rest, err := Unpack(values, data, width, limit)
		if err != nil {
			return
		}
		for _, v := range values {
			if v >= limit {
				t.Fatalf("accepted %d under the limit %d", v, limit)
			}
		}
		if again := append(AppendPacked(nil, values, width), rest...); !bytes.Equal(again, data) {
			t.Fatal("accepted bytes do not encode back")
		}
	})
}
