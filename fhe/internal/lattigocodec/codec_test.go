package lattigocodec

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// These are about the smallest secure parameters with two levels.
var (
	exact = must(bgv.NewParametersFromLiteral(
		bgv.ParametersLiteral{LogN: 11, LogQ: []int{30, 22}, PlaintextModulus: 12289}))
	approximate = must(ckks.NewParametersFromLiteral(
		ckks.ParametersLiteral{LogN: 11, LogQ: []int{30, 22}, LogDefaultScale: 22}))
)

func encrypted(params rlwe.ParameterProvider, ct *rlwe.Ciphertext) *rlwe.Ciphertext {
	secret := rlwe.NewKeyGenerator(params).GenSecretKeyNew()
	if err := rlwe.NewEncryptor(params, secret).EncryptZero(ct); err != nil {
		panic(err)
	}
	return ct
}

func TestOnlySecureParametersHaveACodec(t *testing.T) {
	t.Parallel()
	type literal = ckks.ParametersLiteral
	for want, change := range map[string]func(*literal){
		"is insecure":    func(l *literal) { l.LogP = []int{20} },
		"H:192":          func(l *literal) { l.Xs = ring.Ternary{H: 192} },
		"P:0.1":          func(l *literal) { l.Xs = ring.Ternary{P: 0.1} },
		"and ternary":    func(l *literal) { l.Xs = rlwe.DefaultXe },
		"Sigma:3.1":      func(l *literal) { l.Xe = ring.DiscreteGaussian{Sigma: 3.1, Bound: 20} },
		"Bound:2":        func(l *literal) { l.Xe = ring.DiscreteGaussian{Sigma: 3.2, Bound: 2} },
		"be Gaussian":    func(l *literal) { l.Xe = ring.Ternary{P: 0.5} },
		"standard ring":  func(l *literal) { l.RingType = ring.ConjugateInvariant },
		"default scale:": func(l *literal) { l.LogDefaultScale = 60 },
	} {
		l := literal{LogN: 11, LogQ: []int{30, 22}, LogDefaultScale: 22}
		change(&l)
		if _, err := New(must(ckks.NewParametersFromLiteral(l))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, none := range []rlwe.ParameterProvider{nil, ckks.Parameters{}} {
		if _, err := New(none); err == nil {
			t.Error("no parameters have a codec")
		}
	}
	if bytes.Equal(must(New(exact)).Description(), must(New(approximate)).Description()) {
		t.Error("two schemes have one description")
	}
}

func TestCiphertextsComeBackAsTheyWere(t *testing.T) {
	t.Parallel()
	x := encrypted(exact, bgv.NewCiphertext(exact, 1, 1))
	y := encrypted(approximate, ckks.NewCiphertext(approximate, 1, 1))
	rescaledX, rescaledY := x.CopyNew(), y.CopyNew()
	rescaledY.Scale = y.Scale.Mul(y.Scale)
	rescaledY.IsBatched = false
	rescaledY.LogDimensions.Cols = 3
	if bgv.NewEvaluator(exact, nil).Rescale(x, rescaledX) != nil ||
		ckks.NewEvaluator(approximate, nil).Rescale(rescaledY, rescaledY) != nil {
		t.Fatal("lattigo did not rescale")
	}

	for c, cts := range map[*Codec][]*rlwe.Ciphertext{
		must(New(exact)):       {x, rescaledX, must(bgv.NewEvaluator(exact, nil).MulNew(x, x))},
		must(New(approximate)): {y, rescaledY, must(ckks.NewEvaluator(approximate, nil).MulNew(y, y))},
	} {
		for i, ct := range cts {
			encoded := must(c.AppendCiphertext(nil, ct))
			got, rest, err := c.ReadCiphertext(append(encoded, 7))
			if err != nil || len(rest) != 1 || !got.Equal(ct) || (got.Scale.Mod == nil) != (c.t == 0) {
				t.Errorf("ciphertext %d changed, with the error %v", i, err)
			}
			if len(encoded) != c.CiphertextSize(ct.Degree(), ct.Level()) {
				t.Errorf("ciphertext %d takes %d bytes", i, len(encoded))
			}
		}
	}
}

func TestMalformedCiphertextsAreNotRead(t *testing.T) {
	t.Parallel()
	c := must(New(exact))
	good := must(c.AppendCiphertext(nil, encrypted(exact, bgv.NewCiphertext(exact, 1, 1))))
	with := func(at int, patch ...byte) []byte {
		b := slices.Concat(good, good) // long enough for any degree
		copy(b[at:], patch)
		return b
	}
	for _, test := range []struct {
		input []byte
		want  string
	}{
		{good[:headerSize-1], "cut short"},
		{good[:len(good)-1], "are needed"},
		{with(0, 0), "degree 0"},
		{with(0, 3), "degree 3"},
		{with(1, 2), "level 2"},
		{with(2, 2), "flags"},
		{with(3, 2), "no room"},
		{with(4, 11), "no room"},
		{with(5, 0, 0), "below 1"},
		{with(5, 0, 15), "not below the modulus"},
		{with(7, 0x40), "not normalised"},
		{with(7, 0xc0), "not an integer"},
		{with(headerSize, 0xff, 0xff, 0xff, 0xff), "malformed polynomial"},
		{with(len(good)-3, 0xff, 0xff, 0xff), "malformed polynomial"},
	} {
		if _, _, err := c.ReadCiphertext(test.input); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestMisshapenCiphertextsAreNotWritten(t *testing.T) {
	t.Parallel()
	c := must(New(approximate))
	for want, change := range map[string]func(*rlwe.Ciphertext){
		"empty":           func(ct *rlwe.Ciphertext) { ct.Value = nil },
		"NTT form":        func(ct *rlwe.Ciphertext) { ct.IsNTT = false },
		"degree 0":        func(ct *rlwe.Ciphertext) { ct.Value = ct.Value[:1] },
		"differ in level": func(ct *rlwe.Ciphertext) { ct.Value[1].Resize(0) },
		"has degree 8":    func(ct *rlwe.Ciphertext) { ct.Value[1].Coeffs[1] = make([]uint64, 8) },
		"the scale":       func(ct *rlwe.Ciphertext) { ct.Scale.Value.SetFloat64(math.Inf(1)) },
		"no room":         func(ct *rlwe.Ciphertext) { ct.LogDimensions.Rows = 1 },
	} {
		ct := ckks.NewCiphertext(approximate, 1, 1).CopyNew()
		ct.Scale = rlwe.NewScale(4)
		change(ct)
		if _, err := c.AppendCiphertext(nil, ct); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLazyCoefficientsAreReducedOnTheWire(t *testing.T) {
	t.Parallel()
	c := must(New(exact))
	ct := bgv.NewCiphertext(exact, 1, 1)
	zero := must(c.AppendCiphertext(nil, ct))
	ct.Value[0].Coeffs[1][5] = exact.Q()[1]
	if !bytes.Equal(must(c.AppendCiphertext(nil, ct)), zero) {
		t.Error("a coefficient equal to its prime is not written as zero")
	}
}

func FuzzReadCiphertext(f *testing.F) {
	codecs := []*Codec{must(New(exact)), must(New(approximate))}
	f.Add(must(codecs[0].AppendCiphertext(nil, bgv.NewCiphertext(exact, 2, 1)))[:64])
	f.Add(must(codecs[1].AppendCiphertext(nil, ckks.NewCiphertext(approximate, 1, 0)))[:64])
	f.Fuzz(func(t *testing.T, start []byte) {
		// Zeros complete the polynomials, which leaves the fuzzer short inputs.
		input := slices.Concat(start, make([]byte, codecs[0].CiphertextSize(2, 1)))
		for _, c := range codecs {
			_, _, _ = c.ReadCiphertext(start)
			ct, rest, err := c.ReadCiphertext(input)
			if err == nil && !bytes.Equal(append(must(c.AppendCiphertext(nil, ct)), rest...), input) {
				t.Error("a ciphertext has two encodings")
			}
		}
	})
}
