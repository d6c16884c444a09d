package match

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
)

// A list's details are the version (1), the kind (1), the number of rows (8), and the fences: the
// point at which each page but the first starts, as a step from the one before.
const (
	version    = 1
	fencesFrom = 10
)

// A question is the number of a page, which is all that a lookup uses, and then the key's point.
const pointFrom = 8

var errDetails = fmt.Errorf("%w: the directory of its pages is malformed", dataset.ErrInvalid)

// A List is the public part of a dataset of networks or domains. It is safe for concurrent use.
type List struct {
	Kind Kind
	// Rows counts the distinct networks or domains, as the publisher states it.
	Rows uint64

	header dataset.Header
	fences []step
}

// IsList reports whether a dataset's records are pages, which only [Open] can make sense of.
func IsList(h dataset.Header) bool { return h.Kind == dataset.Indexed && len(h.Details) > 0 }

// Open checks the header of a list. Nothing that a valid header's dataset holds can then make
// [List.Question] or [List.Find] fail for one key and not for another.
func Open(h dataset.Header) (*List, error) {
	if !IsList(h) || len(h.Details) < fencesFrom {
		return nil, errDetails
	}
	l := &List{Kind: Kind(h.Details[1]), Rows: binary.BigEndian.Uint64(h.Details[2:]), header: h}
	if _, known := grammars[l.Kind]; h.Details[0] != version || !known {
		return nil, errors.New("the dataset's kind of match needs a newer Argos")
	}

	var previous []byte
	for data := h.Details[fencesFrom:]; len(data) > 0; {
		fence, rest, ok := cutStep(data, len(previous))
		if !ok || !fence.ascendsFrom(previous) {
			return nil, errDetails
		}
		l.fences = append(l.fences, fence)
		previous = append(previous[:fence.shared], fence.suffix...)
		data = rest
	}
	if uint64(len(l.fences))+1 != h.Records {
		return nil, errDetails
	}
	return l, nil
}

// KeyName returns the name of the key column, or a word for a key if the source had no columns.
func (l *List) KeyName() string { return cmp.Or(l.header.Key, grammars[l.Kind].keyName) }

// ascendsFrom reports whether the step leads to a greater string, and shares all that it can.
func (s step) ascendsFrom(previous []byte) bool {
	return len(s.suffix) > 0 && (s.shared == len(previous) || s.suffix[0] > previous[s.shared])
}

// Question returns the position of a key's page in eight big-endian bytes, and then the key in a form
// for [List.Find]. Whether it fails depends on the key and the list's Kind alone.
func (l *List) Question(key string) ([]byte, error) {
	key = strings.TrimSpace(key)
	if key == "" {
		return nil, errEmpty
	}
	point, err := grammars[l.Kind].parseKey(key)
	if err != nil {
		return nil, err
	}
	return append(binary.BigEndian.AppendUint64(nil, l.pageOf(point)), point...), nil
}

// pageOf counts the fences at or below a point. The server can time this, so it reads every byte of
// every fence, and no branch or address depends on the point.
func (l *List) pageOf(point string) uint64 {
	var padded [maxPoint]byte
	copy(padded[:], point)

	// order[n] is the first difference between the point and the fence in their first n bytes, or 0.
	var order [maxPoint + 1]int32
	var page uint64
	for _, fence := range l.fences {
		n := fence.shared
		for _, b := range fence.suffix {
			decided := (order[n] | -order[n]) >> 31
			order[n+1] = order[n] | (int32(padded[n])-int32(b))&^decided
			n++
		}
		page += uint64(order[n]>>31 + 1)
	}
	return page
}

// Key returns the normal form of the key in a saved question. It fails unless the question names that
// key's page: any other page would show the key as absent.
func (l *List) Key(question []byte) (string, error) {
	point := question[min(pointFrom, len(question)):]
	key := grammars[l.Kind].formatKey(string(point))
	want, err := l.Question(key)
	if err != nil || !bytes.Equal(question, want) {
		return "", errors.New("the saved question does not ask for its key's page")
	}
	return key, nil
}

// A Hit is the most specific row that covers a key. It is zero if there is none.
type Hit struct {
	// Match is the row's network or domain, in its normal form.
	Match string
	// Rows are its cells. There are several rows only if the list keeps duplicates.
	Rows [][]string
}

// Find reads the page that a question named.
//
// The enclave does not look inside pages, so any bytes must have a meaning. If a page could cause an
// error, a publisher could spoil some, and learn of a key from what the client does next.
func (l *List) Find(question, page []byte) Hit {
	point := string(question[pointFrom:])
	var best, e entry
	for {
		var ok bool
		if e, page, ok = cutEntry(page, e.First); !ok {
			break
		}
		if e.covers(point) && (best.End == "" || e.rank().beats(best.rank())) {
			best = e
		}
	}

	rows, err := l.header.Rows(best.value)
	if best.End == "" || err != nil {
		return Hit{}
	}
	return Hit{Match: l.Kind.FormatRow(best.Span), Rows: rows}
}

// An entry is a row in a page: its First as a step from that of the entry before, its End as a step
// from its First, and its value as a cell. The zeros that fill a page are entries that cover nothing.
type entry struct {
	Span
	value []byte
}

func appendEntry(page []byte, previous string, row *Row) []byte {
	page = appendPoint(page, previous, row.First)
	page = appendPoint(page, row.First, row.End)
	return dataset.AppendCell(page, row.Value)
}

func cutEntry(page []byte, previous string) (e entry, rest []byte, ok bool) {
	if e.First, rest, ok = cutPoint(page, previous); !ok {
		return entry{}, nil, false
	}
	if e.End, rest, ok = cutPoint(rest, e.First); !ok {
		return entry{}, nil, false
	}
	e.value, rest, ok = dataset.CutCell(rest)
	return e, rest, ok
}
