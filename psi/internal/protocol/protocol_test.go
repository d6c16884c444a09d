package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/transcript"
)

func header(items uint64, labelBytes uint32) dataset.Header {
	h := dataset.Header{Kind: dataset.Set, Records: items, MaxValue: labelBytes}
	if labelBytes > 0 {
		h.Columns = []dataset.Column{{Name: "name"}}
	}
	return h
}

func layout(t testing.TB, items uint64, labelBytes uint32) Layout {
	t.Helper()
	l, err := NewLayout(header(items, labelBytes), items, 1)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// The client derives these for itself, so a change to them needs a new scheme name.
func TestLayoutsAreStable(t *testing.T) {
	for _, c := range []struct {
		items                  uint64
		labelBytes             uint32
		powers, groups, planes int
	}{
		{0, 0, 1, 1, 4},
		{1 << 16, 0, 15, 4, 4},
		{1 << 20, 0, 47, 13, 4},
		{10 << 20, 0, 139, 39, 4},
		{1 << 20, 9, 87, 7, 13},
		{1 << 20, 32, 122, 5, 24},
		{100_000, MaxLabel, 41, 2, 490},
	} {
		l := layout(t, c.items, c.labelBytes)
		t.Logf("%d items, labels of %d: %d bytes a query and reply, %d MiB",
			c.items, c.labelBytes, l.traffic(), l.ServingMemory()>>20)
		if l.Powers != c.powers || l.Groups != c.groups || l.Planes != c.planes {
			t.Errorf("%d items, labels of %d: %d, %d, %d", c.items, c.labelBytes, l.Powers, l.Groups, l.Planes)
		}
	}
}

// A client and an enclave that disagree on values find no matches, and nothing else shows it. So a
// change to them needs a new scheme name too.
func TestValuesAreStable(t *testing.T) {
	token := NewToken(&oprf.Output{1, 2, 3, 32: 5, 40: 6, 42: 7, 44: 8})
	value := layout(t, 1, 0).Values(Nonce{4}).Make(&token, "")
	want := []uint64{117496, 84861, 30237, 118304}
	if token.Point != 6 || token.Bins != [...]uint16{6, 7, 8} || !slices.Equal(value, want) {
		t.Errorf("the token %+v has the value %v", token, value)
	}
}

func TestTenTimesTheSet(t *testing.T) {
	for items := uint64(1); items < 1<<23; items += items/2 + 1 {
		small, large := layout(t, items, 0), layout(t, 10*items, 0)
		if large.traffic() > 4*small.traffic() || large.ServingMemory() > 11*small.ServingMemory() {
			t.Errorf("from %d items: traffic %d to %d, memory %d to %d",
				items, small.traffic(), large.traffic(), small.ServingMemory(), large.ServingMemory())
		}
	}
}

// noise returns the variance of a decrypted coefficient's error, for plaintext coefficients of the
// given magnitude and any secret, and the error's limit. The unit is Q/T.
func noise(powers int, magnitude float64) (variance, limit float64) {
	const unit = float64(Q) / T
	fresh := lattice.ErrorVariance + lattice.UniformVariance(1) // and the rounding of Q·m/T
	products := float64(powers) * N * magnitude * magnitude * fresh
	mask := N * lattice.UniformVariance(float64(Q)/(1<<maskBits))
	body := 1.01 * float64(Q) / (1 << (bodyBits + 1)) // with the roundings of decryption itself
	return (products + mask) / unit / unit, 0.5 - body/unit
}

func TestFailureBounds(t *testing.T) {
	queries := float64(Queries(MaxItems))
	if MaxItems*oprf.ElementSize > wire.MaxMessage || Padded(MaxItems) != MaxItems || queries >= transcript.MaxCalls {
		t.Fatal("the largest client does not fit in one exchange")
	}
	variance, limit := noise(maxPowers, T/2)
	decryption := lattice.FailureLog2(variance, limit, queries*float64(wire.MaxMessage/AnswerSize)*N)
	placement := cuckoo.FailureLog2 + math.Log2(queries/cuckoo.Tables)
	worstFalse := math.Inf(-1)
	for items := uint64(0); ; items += items/8 + 1 {
		if _, err := NewLayout(header(items, 0), items, 1); err != nil {
			t.Logf("one server holds fewer than %d items", items)
			break
		}
		for _, shards := range []uint32{1, 4, dataset.MaxShards} {
			if l, err := NewLayout(header(items, 0), items, shards); err == nil {
				trials := float64(MaxItems) * float64(l.MaxGroups()) * float64(shards)
				worstFalse = max(worstFalse, math.Log2(trials)-float64(l.Planes*planeBits))
			}
		}
	}
	t.Logf("at worst: decryption 2^%.1f (deviation %.4f, limit %.3f), placement 2^%.1f, false match 2^%.1f",
		decryption, math.Sqrt(variance), limit, placement, worstFalse)
	if math.Exp2(decryption)+math.Exp2(placement)+math.Exp2(worstFalse) > math.Exp2(-lattice.FailureBits) {
		t.Error("together they exceed the bound")
	}
}

// Every plaintext coefficient is as large as it can be, and there are as many powers as there can be.
func TestMeasuredNoise(t *testing.T) {
	ring, plain := Rings()
	l := Layout{Powers: maxPowers}
	random := rand.New(rand.NewPCG(1, 2))
	variance, limit := noise(l.Powers, T/2)
	for name, sign := range map[string]func() uint64{
		"constant":     func() uint64 { return 0 },
		"random signs": func() uint64 { return random.Uint64N(2) },
	} {
		key := newSecretKey(lattice.Seed{byte(len(name))})
		points := ring.NewPoly()
		for i := range points {
			points[i] = random.Uint64N(T)
		}
		body, mask, sumBody, sumMask := ring.NewPoly(), ring.NewPoly(), ring.NewPoly(), ring.NewPoly()
		slots, want := ring.NewPoly(), ring.NewPoly()
		power := slices.Repeat([]uint64{1}, N)
		err := l.DecodeQuery(key.encryptPowers(l, points), body, mask, func(int) {
			for i := range slots {
				slots[i] = T/2 + sign()
			}
			plain.NTT(slots, slots)
			plain.MulAdd(want, slots, power)
			plain.Mul(power, power, points)
			EncodeSlots(slots)
			ring.MulAdd(sumBody, body, slots)
			ring.MulAdd(sumMask, mask, slots)
		})
		if err != nil {
			t.Fatal(err)
		}
		answer := make([]byte, AnswerSize)
		EncodeAnswer(answer, sumBody, sumMask)
		key.decrypt(slots, mask, answer)
		if !slices.Equal(slots, want) {
			t.Fatalf("%s: wrong decryption", name)
		}
		key.phase(slots, mask, answer)
		var squares, largest float64
		for _, phase := range slots {
			e := math.Remainder(float64(phase)*T/(1<<phaseBits), 1)
			squares += e * e
			largest = max(largest, math.Abs(e))
		}
		// Here the body's rounding counts as noise, where the bound takes its worst case.
		model := variance + lattice.UniformVariance(2*(0.5-limit))
		t.Logf("%s: deviation %.4f against %.4f, largest %.3f of 0.5",
			name, math.Sqrt(squares/N), math.Sqrt(model), largest)
		if measured := squares / N; measured > 1.1*model || measured < model/2 || largest > 0.25 {
			t.Errorf("%s: the noise does not fit the model", name)
		}
	}
}

func TestQueriesAreNoisyAndFresh(t *testing.T) {
	ring, _ := Rings()
	l := Layout{Powers: 2}
	key := newSecretKey(lattice.Seed{1})
	first, second := key.encryptPowers(l, ring.NewPoly()), key.encryptPowers(l, ring.NewPoly())
	if bytes.Equal(first[:lattice.SeedSize], second[:lattice.SeedSize]) {
		t.Error("two queries share their masks")
	}
	body, mask := ring.NewPoly(), ring.NewPoly()
	if err := l.DecodeQuery(first, body, mask, func(int) {}); err != nil {
		t.Fatal(err)
	}
	ring.MulAdd(body, mask, key.ntt) // the last power encrypts zero
	ring.INTT(body, body)
	var squares float64
	for _, e := range body {
		squares += math.Pow(float64(ring.Centered(e)), 2)
	}
	if deviation := math.Sqrt(squares / N); math.Abs(deviation-lattice.Sigma) > 0.3 {
		t.Errorf("the errors' deviation is %.2f", deviation)
	}
}

func TestPadding(t *testing.T) {
	for items, want := range map[int]int{
		0: 1, 1: 1,
		2: 16, 16: 16, 17: 32, 2048: 2048,
		2049: 4000, 4000: 4000, 4001: 8000, 30_000: 32_000,
	} {
		if got := Padded(items); got != want || Padded(got) != got {
			t.Errorf("Padded(%d) = %d, want %d", items, got, want)
		}
	}
	for powers := 1; powers <= maxPowers; powers++ {
		if n := (Layout{Powers: powers}).QuerySize() / oprf.ElementSize; Padded(n) == n {
			t.Errorf("a query of %d powers could start an exchange", powers)
		}
	}
}

func TestOnlyTheHolderOpensALabel(t *testing.T) {
	l := layout(t, 1, 10)
	holder, stranger := NewToken(&oprf.Output{1}), NewToken(&oprf.Output{2})
	value := slices.Clone(l.Values(Nonce{1}).Make(&holder, "\x05Alice"))
	if label, ok := l.Values(Nonce{1}).Recognize(&holder, value); !ok || string(label) != "\x05Alice" {
		t.Fatalf("got %q, %v", label, ok)
	}
	if bytes.Contains(lattice.AppendPacked(nil, value, planeBits), []byte("Alice")) {
		t.Error("the label is in the clear")
	}
	if _, ok := l.Values(Nonce{1}).Recognize(&stranger, value); ok {
		t.Error("another item opened it")
	}
	if _, ok := l.Values(Nonce{2}).Recognize(&holder, value); ok {
		t.Error("the nonce is not used")
	}
}

// Whoever knew the values before a build could choose members that interpolate to a stranger's.
func TestNoPlaneIsKnownBeforeTheNonce(t *testing.T) {
	token := NewToken(&oprf.Output{1, 2, 3})
	for _, labelBytes := range []uint32{0, 10} {
		l := layout(t, 1, labelBytes)
		before := l.Values(Nonce{1}).Make(&token, "")
		for plane, piece := range l.Values(Nonce{2}).Make(&token, "") {
			if piece == before[plane] {
				t.Errorf("labels of %d: plane %d is the same under two nonces", labelBytes, plane)
			}
		}
	}
}

func TestEveryPlaneIsChecked(t *testing.T) {
	token := NewToken(&oprf.Output{1, 2, 3})
	for _, labelBytes := range []uint32{0, 10} {
		values := layout(t, 1, labelBytes).Values(Nonce{})
		value := slices.Clone(values.Make(&token, ""))
		for plane := range value {
			for _, bit := range []uint64{1, 1 << planeBits} {
				changed := slices.Clone(value)
				changed[plane] ^= bit
				if _, ok := values.Recognize(&token, changed); ok {
					t.Errorf("labels of %d: plane %d passed with bit %#x changed", labelBytes, plane, bit)
				}
			}
		}
	}
}

func drain(r *Receiver, evaluated []byte) (sizes []int) {
	for query := range r.Queries(evaluated) {
		sizes = append(sizes, len(query))
	}
	return sizes
}

// blankReplies returns replies of the usual size that are all zeros.
func blankReplies(l Layout, count int) [][]byte {
	return slices.Repeat([][]byte{make([]byte, l.ReplySize(l.Groups))}, count)
}

func TestForgedOPRFRepliesChangeNothingVisible(t *testing.T) {
	l := layout(t, 100, 0)
	inputs := []Input{{1}, {2}, {3}, {4}}
	honest, request := NewReceiver(l, inputs, lattice.NewSeed())
	want := drain(honest, request)
	for name, reply := range map[string][]byte{
		"empty":        nil,
		"short":        request[1:],
		"long":         append(bytes.Clone(request), 0),
		"identities":   make([]byte, len(request)),
		"not elements": bytes.Repeat([]byte{0xff}, len(request)),
	} {
		r, _ := NewReceiver(l, inputs, lattice.NewSeed())
		if got := drain(r, reply); !slices.Equal(got, want) {
			t.Errorf("%s: sent %v, not %v", name, got, want)
		}
		if _, err := r.Open(blankReplies(l, len(want))); !errors.Is(err, oprf.ErrElements) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Equal inputs get equal tokens, as the items of a server's best forgery would.
func TestALostItemIsReportedOnlyAtTheEnd(t *testing.T) {
	l := layout(t, 100, 0)
	r, request := NewReceiver(l, make([]Input, cuckoo.Tables+1), lattice.NewSeed())
	sizes := drain(r, request)
	if !slices.Equal(sizes, slices.Repeat([]int{l.QuerySize()}, cuckoo.Tables)) {
		t.Errorf("sent %v", sizes)
	}
	if _, err := r.Open(blankReplies(l, len(sizes))); !errors.Is(err, ErrUnplaced) {
		t.Errorf("got %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	l := layout(f, 100, 0)
	r, request := NewReceiver(l, []Input{{1}}, lattice.Seed{})
	drain(r, request)
	for _, groups := range []int{0, l.Groups, l.MaxGroups(), l.MaxGroups() + 1} {
		f.Add([]byte{1, 2, 3}, uint32(l.ReplySize(groups)))
		f.Add([]byte{0xff}, uint32(l.ReplySize(groups)+1))
	}
	f.Fuzz(func(t *testing.T, pattern []byte, size uint32) {
		size %= 1 << 20
		reply := bytes.Repeat(slices.Concat(pattern, []byte{0}), int(size)/(len(pattern)+1)+1)[:size]
		fits := false
		for groups := l.Groups; groups <= l.MaxGroups(); groups++ {
			fits = fits || len(reply) == l.ReplySize(groups)
		}
		if labels, err := r.Open([][]byte{reply}); (err == nil) != fits || len(labels) > 0 {
			t.Fatalf("%d bytes gave %d matches, %v", size, len(labels), err)
		}
	})
}

func FuzzParseLayout(f *testing.F) {
	h := header(100, 8).Marshal()
	for _, items := range []uint64{0, 100, 101, math.MaxUint64} {
		f.Add(h, binary.BigEndian.AppendUint64(nil, items), uint32(2))
	}
	f.Add(h, []byte{}, uint32(1))
	f.Fuzz(func(t *testing.T, header, data []byte, shards uint32) {
		l, err := ParseLayout(transcript.Statement{Scheme: Scheme, Header: header, Layout: data, Shards: shards})
		if err != nil {
			return
		}
		encodesBack := bytes.Equal(l.Marshal()[:8], data[:8])
		if !encodesBack || l.Items > l.Header.Records || l.Powers < 1 || l.Powers > maxPowers {
			t.Fatalf("accepted %+v", l)
		}
	})
}
