package layout

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

var (
	indexedHeader = dataset.Header{Kind: dataset.Indexed, Records: 1 << 20, Bytes: 128 << 20, MaxValue: 128}
	keyedHeader   = dataset.Header{
		Kind:     dataset.Keyed,
		Records:  10000,
		Bytes:    4_000_000,
		MaxValue: 400,
		Key:      "K",
		Columns:  []dataset.Column{{Name: "V"}},
	}
)

func statement(h dataset.Header, l Layout) transcript.Statement {
	return transcript.Statement{
		Application: request.Application,
		Scheme:      scheme.Name,
		Layout:      l.Marshal(h),
		Header:      h.Marshal(),
		Shards:      1,
	}
}

func TestParseRefusesLayoutsThatTheHeaderRulesOut(t *testing.T) {
	indexed, _ := Indexed(indexedHeader.Records, 128)
	keyed, _ := Keyed(Sizes{410: 10000}, 0)
	for _, honest := range []struct {
		dataset.Header
		Layout
	}{{indexedHeader, indexed}, {keyedHeader, keyed}} {
		h, l, err := Parse(statement(honest.Header, honest.Layout))
		if err != nil || l != honest.Layout || h.Key != honest.Key {
			t.Fatalf("%+v came back as %+v, %v", honest.Layout, l, err)
		}
		for name, lie := range map[string]func(*Layout){
			"no bins":        func(l *Layout) { l.Bins = 0 },
			"half the bins":  func(l *Layout) { l.Bins /= 2 },
			"unrounded bins": func(l *Layout) { l.Bins++ },
			"far more bins":  func(l *Layout) { l.Bins *= 32 },
			"endless bins":   func(l *Layout) { l.Bins = math.MaxInt32 },
			"no planes":      func(l *Layout) { l.Planes = 0 },
			"too few planes": func(l *Layout) { l.Planes, l.Bins = l.Planes-1, 4*l.Bins },
			"huge replies":   func(l *Layout) { l.Planes = 200 },
			"attempt":        func(l *Layout) { l.Attempt = MaxAttempts },
		} {
			l := honest.Layout
			lie(&l)
			if _, _, err := Parse(statement(honest.Header, l)); err == nil {
				t.Errorf("%v, %s: accepted", honest.Kind, name)
			}
		}
		for name, lie := range map[string]func(*transcript.Statement){
			"scheme":   func(s *transcript.Statement) { s.Scheme = "rlwe-fold/2" },
			"short":    func(s *transcript.Statement) { s.Layout = s.Layout[:fixedSize-1] },
			"trailing": func(s *transcript.Statement) { s.Layout = append(s.Layout, 0) },
			"for scan": func(s *transcript.Statement) { s.Header[0], s.Header[22] = 2, 2 },
			"shard":    func(s *transcript.Statement) { s.Shard = 1 },
			"kind":     func(s *transcript.Statement) { s.Header = dataset.Header{Kind: dataset.Set}.Marshal() },
		} {
			s := statement(honest.Header, honest.Layout)
			lie(&s)
			if _, _, err := Parse(s); err == nil {
				t.Errorf("%v, %s: accepted", honest.Kind, name)
			}
		}
	}
}

func TestTrafficStaysWithinItsLimits(t *testing.T) {
	const receipt = 2000 // with the call's own bytes
	traffic := func(l Layout) int { return l.Tables*(scheme.QuerySize+l.Shape().ReplySize()) + receipt }
	for size := 1; size <= dataset.MaxValue; size++ {
		extra := 0
		if size > 2048 {
			extra = 9 * size
		}
		indexed, _ := Indexed(1000, size)
		keyed, _ := Keyed(Sizes{size + 24: 1000}, 0)
		if traffic(indexed) > 32000+extra || traffic(keyed) > 64000+extra || indexed.PerBin(size) < 1 {
			t.Fatalf("records of %d bytes: %d bytes by index, %d by keyword", size, traffic(indexed), traffic(keyed))
		}
	}
	if size := scheme.KeysSize(); size > 1_000_000 {
		t.Errorf("keys take %d bytes", size)
	}
}

func TestTooMuchDataIsRefused(t *testing.T) {
	if _, err := Indexed(dataset.MaxRecords, 128); !errors.Is(err, ErrTooLarge) {
		t.Errorf("by index: %v", err)
	}
	if _, err := Keyed(Sizes{60000: dataset.MaxRecords}, MaxAttempts-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("by keyword: %v", err)
	}
}

// The failure bound takes a bin's 9-bit pieces as uniform, whatever it holds.
func TestMaskMakesAnyContentLookRandom(t *testing.T) {
	l := Layout{Planes: 8}
	r := scheme.Ring()
	for _, fill := range []byte{0, 0xFF, 0x80} {
		content := bytes.Repeat([]byte{fill}, l.Capacity())
		bin := l.Mask(nil, content)
		if bytes.Equal(bin[nonceSize:], l.Mask(nil, content)[nonceSize:]) {
			t.Error("the mask is predictable")
		}
		poly, square := r.NewPoly(), 0.0
		for plane := range l.Planes {
			scheme.EncodePlane(poly, bin[plane*scheme.PlaneSize:])
			r.INTT(poly, poly)
			for _, x := range poly {
				square += math.Pow(float64(r.Centered(x)), 2) / float64(l.Planes*scheme.N)
			}
		}
		if want := 512.0 * 512 / 12; math.Abs(square/want-1) > 0.1 { // 14 deviations
			t.Errorf("bytes %#x have the mean square %.0f, want %.0f", fill, square, want)
		}
		if !bytes.Equal(Unmask(bin), content) {
			t.Error("the content did not come back")
		}
	}
}

// Clients and enclaves of different releases must agree on these.
func TestPlacementIsStable(t *testing.T) {
	f := NewFingerprint(dataset.KeyHash([]byte("002272")))
	first, later := Layout{Bins: 1 << 20}, Layout{Bins: 1 << 20, Attempt: 3}
	got := [3]int{first.Candidate(f, 0), first.Candidate(f, 1), later.Candidate(f, 0)}
	if got != [3]int{695283, 763318, 438208} {
		t.Errorf("candidates are %v", got)
	}
	l, _ := Indexed(1<<20, 128)
	want := Layout{Tables: 1, Bins: 62464, Planes: 1}
	wantShape := scheme.Shape{Rows: 248, Columns: 252, Planes: 1}
	if l != want || l.Shape() != wantShape {
		t.Errorf("the layout is %+v, %+v", l, l.Shape())
	}
}

func TestOnlyLateAttemptsDependOnTheRoot(t *testing.T) {
	f := NewFingerprint(dataset.KeyHash([]byte("002272")))
	for attempt := range MaxAttempts {
		l := Layout{Bins: 1 << 20, Attempt: attempt}
		moved := l.Salted(transcript.Digest{1}).Candidate(f, 0) != l.Salted(transcript.Digest{2}).Candidate(f, 0)
		if moved != (attempt >= PublicAttempts) {
			t.Errorf("attempt %d depends on the root: %v", attempt, moved)
		}
	}
}

func FuzzParse(f *testing.F) {
	indexed, _ := Indexed(indexedHeader.Records, 128)
	keyed, _ := Keyed(Sizes{410: 10000}, 2)
	f.Add(indexedHeader.Marshal(), indexed.Marshal(indexedHeader), uint32(0), uint32(1))
	f.Add(keyedHeader.Marshal(), keyed.Marshal(keyedHeader), uint32(1), uint32(3))
	f.Fuzz(func(t *testing.T, header, data []byte, shard, shards uint32) {
		s := transcript.Statement{Scheme: scheme.Name, Header: header, Layout: data, Shard: shard, Shards: shards}
		h, l, err := Parse(s)
		if err != nil {
			return
		}
		if !bytes.Equal(l.Marshal(h), data) {
			t.Fatal("an accepted layout does not encode back")
		}
		if s := l.Shape(); s.Rows*s.Columns < l.Bins || l.Bins > scheme.MaxBins || l.Planes > 34 {
			t.Fatalf("accepted %+v", l)
		}
	})
}
