package keyupload

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

type specs = []lattigocodec.KeySpec

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parameters(logN int, logQ, logP []int) (ckks.Parameters, *lattigocodec.Codec) {
	literal := ckks.ParametersLiteral{LogN: logN, LogQ: logQ, LogP: logP, LogDefaultScale: logQ[1]}
	params := must(ckks.NewParametersFromLiteral(literal))
	return params, must(lattigocodec.New(params))
}

var smallParams, small = parameters(12, []int{38, 30}, []int{39})

func anyKeys(specs) error        { return nil }
func anyMemory(_, _ int64) error { return nil }

func send(u *Upload, messages [][]byte) error {
	for _, m := range messages {
		if err := u.Add(m); err != nil {
			return err
		}
	}
	return nil
}

func upload(c *lattigocodec.Codec, messages [][]byte) (*Set, error) {
	store := NewStore(MaxMemory)
	if err := send(store.Receive(c, anyKeys, anyMemory), messages); err != nil {
		return nil, err
	}
	return store.Find(Digest(messages), c)
}

func TestSeededKeysWorkInLattigosEvaluator(t *testing.T) {
	t.Parallel()
	for _, logP := range [][]int{{46}, {46, 46}, {46, 46, 46}} {
		params, c := parameters(14, []int{45, 35, 35, 35, 35}, logP)
		const level = 3
		secret := c.NewSecret(lattice.Seed{1})
		wanted := specs{c.GaloisKey(params.GaloisElement(1), level-1), c.RelinearizationKey(level), c.PublicKey(level)}
		messages := must(Generate(secret, wanted))
		if size := Size(c, wanted); size != int64(len(slices.Concat(messages...))) {
			t.Errorf("the size is not %d", size)
		}
		set := must(upload(c, messages))

		eval := ckks.NewEvaluator(params, set.Evaluation)
		pt := ckks.NewPlaintext(params, level)
		if err := eval.Encode([]float64{1, 2, 3}, pt); err != nil {
			t.Fatal(err)
		}
		fresh := secret.AppendFresh(nil, pt, lattice.NewStream(lattice.Seed{2}, ""))
		ct, _, err := c.ReadFresh(fresh, level, pt.PlaintextMetaData)
		if err != nil || len(fresh) != c.FreshSize(level) {
			t.Fatalf("%d bytes, and %v", len(fresh), err)
		}
		ct = must(eval.MulRelinNew(ct, ct))
		if err := eval.Rescale(ct, ct); err != nil {
			t.Fatal(err)
		}
		ct = must(eval.RotateNew(ct, 1))
		before := ct.CopyNew()
		c.Rerandomize(ct, set.Public)

		got := make([]float64, 3)
		err = eval.Decode(secret.Decrypt(ct), got)
		if err != nil || math.Abs(got[0]-4)+math.Abs(got[1]-9)+math.Abs(got[2]) > 1e-3 {
			t.Errorf("with %d special primes: %v, %v", len(logP), got, err)
		}
		if ct.Value[1].Equal(&before.Value[1]) {
			t.Error("the mask is as it was")
		}
	}
}

func TestASecretAlwaysGivesTheSameKeys(t *testing.T) {
	t.Parallel()
	a, b := small.GaloisKey(5, 1), small.RelinearizationKey(1)
	generate := func(seed byte, wanted ...lattigocodec.KeySpec) transcript.Digest {
		return Digest(must(Generate(small.NewSecret(lattice.Seed{seed}), wanted)))
	}
	if generate(1, a, b) != generate(1, b, a) || generate(1, a, b) == generate(2, a, b) {
		t.Error("keys do not follow from the seed alone")
	}
}

func TestLattigosKeysArriveAsTheyWere(t *testing.T) {
	t.Parallel()
	zero, none, width := 0, -1, 10
	for _, shape := range []rlwe.EvaluationKeyParameters{
		{}, {LevelQ: &zero}, {BaseTwoDecomposition: &width}, {LevelP: &none, BaseTwoDecomposition: &width},
	} {
		generator := rlwe.NewKeyGenerator(smallParams)
		secret := generator.GenSecretKeyNew()
		keys := rlwe.NewMemEvaluationKeySet(
			generator.GenRelinearizationKeyNew(secret, shape),
			generator.GenGaloisKeysNew([]uint64{25, 5, 8191}, secret, shape)...)
		got := must(upload(small, must(Pack(small, keys)))).Evaluation
		if !slices.Equal(must(got.MarshalBinary()), must(keys.MarshalBinary())) {
			t.Errorf("keys of the shape %+v changed", shape)
		}
	}
}

func TestKeysOfOtherParametersAreNotPacked(t *testing.T) {
	t.Parallel()
	other, _ := parameters(13, []int{38, 30}, []int{39})
	for want, keys := range map[string]*rlwe.MemEvaluationKeySet{
		"has degree 8192": rlwe.NewMemEvaluationKeySet(rlwe.NewRelinearizationKey(other)),
		"is empty":        rlwe.NewMemEvaluationKeySet(&rlwe.RelinearizationKey{}),
		"is nil":          {GaloisKeys: map[uint64]*rlwe.GaloisKey{5: nil}},
		"not one that":    rlwe.NewMemEvaluationKeySet(nil, rlwe.NewGaloisKey(smallParams)),
		"no keys":         {},
	} {
		if _, err := Pack(small, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func listing(listed ...lattigocodec.KeySpec) []byte {
	return manifest{codec: small, specs: listed}.encode()
}

func TestMalformedUploadsAreRefused(t *testing.T) {
	t.Parallel()
	key := small.GaloisKey(5, 1)
	first := listing(key)
	piece := make([]byte, small.Rows(key)*small.RowSize(key, false))
	_, other := parameters(12, []int{38, 31}, []int{39})
	var many specs
	for element := range uint64(4096) {
		many = append(many, small.GaloisKey(2*element+1, 1))
	}
	changed := func(change func(*lattigocodec.KeySpec)) [][]byte {
		k := key
		change(&k)
		return [][]byte{listing(k)}
	}

	for _, test := range []struct {
		messages [][]byte
		want     string
	}{
		{[][]byte{manifest{codec: other, specs: specs{key}}.encode()}, "other parameters"},
		{[][]byte{first[:len(first)-1]}, "malformed"},
		{[][]byte{listing()}, "no keys"},
		{[][]byte{listing(key, key)}, "repeated"},
		{[][]byte{listing(many...)}, "the limit is 1024 MiB"},
		{changed(func(k *lattigocodec.KeySpec) { k.Kind = 4 }), "kind 4"},
		{changed(func(k *lattigocodec.KeySpec) { k.Element = 4 }), "not one that"},
		{changed(func(k *lattigocodec.KeySpec) { k.Element = 8193 }), "not one that"},
		{changed(func(k *lattigocodec.KeySpec) { k.LevelQ = 2 }), "level 2"},
		{changed(func(k *lattigocodec.KeySpec) { k.LevelP = 1 }), "decomposition"},
		{changed(func(k *lattigocodec.KeySpec) { k.BaseTwo = 61 }), "decomposition"},
		{[][]byte{first, piece[1:]}, "must have"},
		{[][]byte{first, append(slices.Clone(piece), 0)}, "must have"},
		{[][]byte{first, slices.Repeat([]byte{0xff}, len(piece))}, "malformed polynomial"},
		{[][]byte{first, piece, piece}, "follows the last"},
		{[][]byte{first}, "does not hold"},
	} {
		if _, err := upload(small, test.messages); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestAStoreAsksBeforeItKeepsKeys(t *testing.T) {
	t.Parallel()
	wanted := specs{small.RelinearizationKey(1)}
	messages := must(Generate(small.NewSecret(lattice.Seed{}), wanted))
	store := NewStore(MaxMemory)
	noMemory := func(_, _ int64) error { return enclave.ErrBusy }
	if send(store.Receive(small, Exactly(specs{small.RelinearizationKey(0)}), anyMemory), messages) == nil {
		t.Error("it took a key of another level")
	}
	if err := send(store.Receive(small, anyKeys, noMemory), messages); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("with no memory: %v", err)
	}
	if _, err := store.Find(Digest(messages), small); !errors.Is(err, enclave.ErrKeysMissing) {
		t.Errorf("after refused uploads: %v", err)
	}

	if err := send(store.Receive(small, Exactly(wanted), anyMemory), messages); err != nil {
		t.Fatal(err)
	}
	_, other := parameters(12, []int{38, 31}, []int{39})
	if _, err := store.Find(Digest(messages), other); !errors.Is(err, errOtherParameters) {
		t.Errorf("under other parameters: %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(listing(small.PublicKey(0), small.RelinearizationKey(1), small.GaloisKey(5, 0)))
	f.Fuzz(func(t *testing.T, message []byte) {
		m, err := parseManifest(small, message)
		if err == nil && (!slices.Equal(m.encode(), message) || len(m.pieces()) == 0) {
			t.Error("a manifest has two encodings, or no pieces")
		}
	})
}
