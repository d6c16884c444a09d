package kernel

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

// checkMulAdd compares two rounds of MulAdd with plain 64-bit arithmetic. Its 11 columns leave a rest
// after every size of tile.
func checkMulAdd[C Cell](t *testing.T, count int, cell func() C, value func() uint64) {
	t.Helper()
	columns := make([][N]C, 11)
	for c := range columns {
		for i := range N {
			columns[c][i] = cell()
		}
	}
	values := make([][N]uint64, count)
	vectors := make([]*Vector, count)
	sums := make([][]Sum, count)
	for v := range values {
		for i := range N {
			values[v][i] = value()
		}
		vectors[v] = new(Vector)
		vectors[v].Set(values[v][:], v%2)
		sums[v] = make([]Sum, len(columns))
	}

	MulAdd(sums, columns, vectors)
	MulAdd(sums, columns, vectors)
	for v := range values {
		for c := range columns {
			var want uint64
			for i, x := range columns[c] {
				want += 2 * uint64(x) * (values[v][i] << (v % 2))
			}
			if got := sums[v][c].Value(); got != want%(1<<Bits) {
				t.Fatalf("vector %d of %d, column %d: got %#x, want %#x", v, count, c, got, want%(1<<Bits))
			}
		}
	}
}

func TestKernelsAreExact(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		value := func() uint64 { return random.Uint64N(1 << Bits) }
		for count := 1; count <= 8; count++ {
			checkMulAdd(t, count, func() int16 { return int16(random.Int()) }, value)
			checkMulAdd(t, count, func() int8 { return int8(random.Int()) }, value)
		}
	})
}

func TestKernelsAreExactAtTheLimbsExtremes(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for _, low := range []int64{-1024, -1023, 0, 1023, 1024} {
			for _, upper := range []int64{0, 0x7fff7fff, -0x80008000, -1} {
				value := func() uint64 { return uint64(low+upper<<lowBits) % (1 << Bits) }
				for _, cell := range []int16{-1 << 15, 1<<15 - 1} {
					checkMulAdd(t, 3, func() int16 { return cell }, value)
					checkMulAdd(t, 3, func() int8 { return int8(cell >> 8) }, value)
				}
			}
		}
	})
}

// avo hands out AVX-512's extra registers when AVX2's sixteen run out, and a processor with AVX-512
// would run the result without complaint.
func TestAVX2KernelsNeedNoAVX512(t *testing.T) {
	source, err := os.ReadFile("kernels_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	needsAVX512 := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b|Requires:.*AVX512`)
	checked := 0
	for _, kernel := range strings.Split(string(source), "\n// func ")[1:] {
		name, _, _ := strings.Cut(kernel, "(")
		if !strings.HasSuffix(name, "AVX2") {
			continue
		}
		checked++
		if found := needsAVX512.FindString(kernel); found != "" {
			t.Errorf("%s uses %s", name, found)
		}
	}
	if checked == 0 {
		t.Error("no AVX2 kernel was found")
	}
}
