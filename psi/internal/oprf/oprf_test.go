package oprf

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"testing"

	circl "github.com/cloudflare/circl/oprf"

	"github.com/argos/argos/internal/test/simdtest"
)

func fromHex(text string) []byte {
	b, _ := hex.DecodeString(text)
	return b
}

func numbered(n int) [][]byte {
	inputs := make([][]byte, n)
	for i := range inputs {
		inputs[i] = fmt.Appendf(nil, "%032d", i)
	}
	return inputs
}

func evaluate(k *Key, inputs [][]byte) []Output {
	outputs := make([]Output, len(inputs))
	k.Evaluate(inputs, func(i int, output *Output) { outputs[i] = *output })
	return outputs
}

// The vectors are those of RFC 9497, appendix A.1.1.
func TestRFCVectors(t *testing.T) {
	key := &Key{[32]byte(fromHex("5ebcea5ee37023ccb9fc2d2019f9d7737be85591ae8652ffa9ef0f4d37063b0e"))}
	blind := fromHex("64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706")
	inputs := [][]byte{{0}, bytes.Repeat([]byte{0x5a}, 17)}
	wantRequest := fromHex("609a0ae68c15a3cf6903766461307e5c8bb2f95e7e6550e1ffa2dc99e412803c" +
		"da27ef466870f5f15296299850aa088629945a17d1f5b7f5ff043f76b3c06418")
	wantReply := fromHex("7ec6578ae5120958eb2db1745758ff379e77cb64fe77b0b2d8cc917ea0869c7e" +
		"b4cbf5a4f1eeda5a63ce7b77c7d23f461db3fcab0dd28e4e17cecb5c90d02c25")
	want := []Output{
		Output(fromHex("527759c3d9366f277d8c6020418d96bb393ba2afb20ff90df23fb7708264e2f3" +
			"ab9135e3bd69955851de4b1f9fe8a0973396719b7912ba9ee8aa7d0b5e24bcf6")),
		Output(fromHex("f4a74c9c592497375e796aa837e907b1a045d34306a749db9f34221f7e750cb4" +
			"f2a6413a6bf6fa5e19ba6348eb673934a722a7ede2e7621306d18951e7cf2c73")),
	}
	simdtest.Each(t, func(t *testing.T) {
		state, request := Blind(inputs, bytes.NewReader(bytes.Repeat(blind, 2)))
		if !bytes.Equal(request, wantRequest) {
			t.Fatalf("request %x", request)
		}
		reply, err := key.BlindEvaluate(request)
		if err != nil || !bytes.Equal(reply, wantReply) {
			t.Fatalf("reply %x, %v", reply, err)
		}
		outputs, err := state.Finalize(reply)
		if err != nil {
			t.Fatal(err)
		}
		for i, direct := range evaluate(key, inputs) {
			if outputs[i] != want[i] || direct != want[i] {
				t.Errorf("input %d: blind %x, direct %x", i, outputs[i], direct)
			}
		}
	})
}

func TestAgreesWithCircl(t *testing.T) {
	key := NewKey()
	count := 2*chunk + 3
	if testing.Short() {
		count = 20
	}
	inputs := append(numbered(count), nil, make([]byte, 1<<16-1))
	theirKey := new(circl.PrivateKey)
	if err := theirKey.UnmarshalBinary(circl.SuiteRistretto255, key.scalar[:]); err != nil {
		t.Fatal(err)
	}
	theirs := circl.NewServer(circl.SuiteRistretto255, theirKey)
	simdtest.Each(t, func(t *testing.T) {
		state, request := Blind(inputs, rand.Reader)
		reply, err := key.BlindEvaluate(request)
		if err != nil {
			t.Fatal(err)
		}
		outputs, err := state.Finalize(reply)
		if err != nil {
			t.Fatal(err)
		}
		for i, direct := range evaluate(key, inputs) {
			want, err := theirs.FullEvaluate(inputs[i])
			if err != nil || outputs[i] != Output(want) || direct != Output(want) {
				t.Fatalf("input %d differs from circl (%v)", i, err)
			}
		}
	})
}

func TestBlindsAreFresh(t *testing.T) {
	_, request := Blind([][]byte{{1}, {1}}, rand.Reader)
	if bytes.Equal(request[:ElementSize], request[ElementSize:]) {
		t.Error("equal inputs gave equal elements")
	}
}

func TestMalformedElements(t *testing.T) {
	state, request := Blind(numbered(2), rand.Reader)
	for name, bad := range map[string][]byte{
		"short":         request[:len(request)-1],
		"long":          append(bytes.Clone(request), 0),
		"identity":      append(make([]byte, ElementSize), request[ElementSize:]...),
		"not canonical": append(bytes.Repeat([]byte{0xfe}, ElementSize), request[ElementSize:]...),
	} {
		if _, err := NewKey().BlindEvaluate(bad); !errors.Is(err, ErrElements) {
			t.Errorf("%s request: %v", name, err)
		}
		if outputs, err := state.Finalize(bad); !errors.Is(err, ErrElements) || len(outputs) != 2 {
			t.Errorf("%s reply: %d outputs, %v", name, len(outputs), err)
		}
	}
}

func BenchmarkEvaluate(b *testing.B) {
	key := NewKey()
	inputs := numbered(1024)
	simdtest.Each(b, func(b *testing.B) {
		for b.Loop() {
			evaluate(key, inputs)
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(inputs)), "ns/item")
	})
}

func BenchmarkBlindEvaluate(b *testing.B) {
	const items = 1024
	key := NewKey()
	_, request := Blind(numbered(items), rand.Reader)
	simdtest.Each(b, func(b *testing.B) {
		for b.Loop() {
			if _, err := key.BlindEvaluate(request); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*items), "ns/item")
	})
}
