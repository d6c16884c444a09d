package ristretto

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cloudflare/circl/group"

	"github.com/argos/argos/internal/test/simdtest"
)

const domain = "argos/test"

func fromHex(text string) [32]byte {
	b, _ := hex.DecodeString(text)
	return [32]byte(b)
}

// scalars starts with the extremes of the signed digits, and goes on at random.
func scalars(n int) func(int) *Scalar {
	all := []Scalar{
		{1}, {8}, {0, 1},
		fromHex("ecd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010"), // the order less one
	}
	for _, fill := range []byte{0x77, 0x88, 0xff} {
		s := Scalar(bytes.Repeat([]byte{fill}, 32))
		s[31] &= 0x0f
		all = append(all, s)
	}
	random := rand.NewChaCha8([32]byte{1})
	for len(all) < n {
		var s Scalar
		_, _ = random.Read(s[:])
		s[31] &= 0x0f
		all = append(all, s)
	}
	return func(i int) *Scalar { return &all[i] }
}

func messages(n int) [][]byte {
	random := rand.NewChaCha8([32]byte{2})
	all := make([][]byte, n)
	for i := range all {
		all[i] = make([]byte, i%300)
		_, _ = random.Read(all[i])
	}
	return all
}

func TestHashAndMultiplyAgreesWithCircl(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		counts := []int{0, 1, Lanes - 1, Lanes, Lanes + 1, 700}
		if testing.Short() {
			counts = counts[:5]
		}
		for _, n := range counts {
			in, scalar := messages(n), scalars(n)
			got := make([]Element, n)
			HashAndMultiply(got, in, domain, scalar)
			for i := range got {
				want := multiply(group.Ristretto255.HashToElement(in[i], []byte(domain)), scalar(i))
				if got[i] != want {
					t.Fatalf("message %d of %d: got %x, want %x", i, n, got[i], want)
				}
			}
		}
	})
}

func checkMultiply(t *testing.T, src []Element) {
	t.Helper()
	scalar := scalars(len(src))
	got := make([]Element, len(src))
	wantValid := true
	valid := Multiply(got, src, scalar)
	for i := range src {
		var want Element
		element := group.Ristretto255.NewElement()
		if element.UnmarshalBinary(src[i][:]) == nil && !element.IsIdentity() {
			want = multiply(element, scalar(i))
		} else {
			wantValid = false
		}
		if got[i] != want {
			t.Fatalf("element %d, %x: got %x, want %x", i, src[i], got[i], want)
		}
	}
	if valid != wantValid {
		t.Fatalf("valid = %v, want %v", valid, wantValid)
	}
}

func TestMultiplyAgreesWithCircl(t *testing.T) {
	valid := make([]Element, 100)
	HashAndMultiply(valid, messages(len(valid)), domain, scalars(len(valid)))
	// Random bytes meet every reason for refusal, and one in sixteen is an element.
	arbitrary := make([]Element, 800)
	random := rand.NewChaCha8([32]byte{3})
	for i := range arbitrary {
		_, _ = random.Read(arbitrary[i][:])
	}
	// So do the numbers around 0, p and 2^255.
	for low := range 256 {
		nearP := Element(bytes.Repeat([]byte{0xff}, 32))
		nearP[0], nearP[31] = byte(low), 0x7f
		arbitrary = append(arbitrary, Element{byte(low)}, nearP, Element{0: byte(low), 31: 0x80})
	}
	simdtest.Each(t, func(t *testing.T) {
		checkMultiply(t, valid)
		checkMultiply(t, arbitrary)
		checkMultiply(t, append(valid[:Lanes:Lanes], Element{}))
		// Elements in one lane share an inversion, which a refused one must not spoil.
		checkMultiply(t, slices.Concat(valid[:Lanes], make([]Element, Lanes), valid[:Lanes]))
	})
}

func FuzzMultiply(f *testing.F) {
	generator, _ := group.Ristretto255.Generator().MarshalBinary()
	f.Add(generator)
	f.Add(bytes.Repeat([]byte{0xff}, 32))
	f.Fuzz(func(t *testing.T, data []byte) {
		var element Element
		copy(element[:], data)
		checkMultiply(t, []Element{element})
	})
}

func BenchmarkMultiply(b *testing.B) {
	const n = 8 * Lanes
	in, scalar := messages(n), scalars(n)
	elements := make([]Element, n)
	perElement := func(name string, multiply func()) {
		b.Run(name, func(b *testing.B) {
			simdtest.Each(b, func(b *testing.B) {
				for b.Loop() {
					multiply()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/element")
			})
		})
	}
	HashAndMultiply(elements, in, domain, scalar)
	perElement("hashed", func() { HashAndMultiply(elements, in, domain, scalar) })
	perElement("decoded", func() { Multiply(elements, elements, scalar) })
}
