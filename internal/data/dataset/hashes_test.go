package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"testing"
)

func hashesFile(t *testing.T, count int) []byte {
	t.Helper()
	records := make([]Record, count)
	for i := range records {
		records[i].Key = fmt.Append(nil, i)
	}
	file, err := Encode(Header{Kind: Hashes, Scheme: Scan}, Salt{}, records)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// bucketMap holds the buckets that are not empty.
type bucketMap map[uint32]string

func (m bucketMap) set(bucket uint32, tails Tails) error {
	m[bucket] = string(tails)
	if tails.Len() == 0 {
		delete(m, bucket)
	}
	return nil
}

func readTails(t *testing.T, file []byte) (*State, bucketMap) {
	t.Helper()
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	content := bucketMap{}
	state, err := r.ReadTails(content.set)
	if err != nil {
		t.Fatal(err)
	}
	return state, content
}

func TestUpdateTailsLeadsToTheNextVersion(t *testing.T) {
	old, next := hashesFile(t, 3000), hashesFile(t, 2900)
	state, content := readTails(t, old)
	wantState, want := readTails(t, next)
	var delta bytes.Buffer
	if err := Diff(&delta, bytes.NewReader(old), bytes.NewReader(next), int64(len(old)), int64(len(next))); err != nil {
		t.Fatal(err)
	}

	got, err := state.UpdateTails(bytes.NewReader(delta.Bytes()), content.set)
	if err != nil || got.Commitment() != wantState.Commitment() || !maps.Equal(content, want) {
		t.Errorf("the delta leads elsewhere: %v", err)
	}
	if _, err := wantState.UpdateTails(&delta, content.set); !errors.Is(err, ErrWrongBase) {
		t.Errorf("from another version: %v", err)
	}
}

func TestTailsMustBeWholeAndRising(t *testing.T) {
	const low, high = "\x00\x00\x00\x00\x00\x00\x00\x01", "\x01\x00\x00\x00\x00\x00\x00\x00"
	for content, valid := range map[string]bool{
		low + high:       true,
		high + low:       false,
		low + low:        false,
		low + high + "x": false,
	} {
		// The commitment and the counts are right, so only the content's own check can refuse it.
		h := Header{Kind: Hashes, Scheme: Scan, Records: 2}
		state := newState(preamble{Header: h, Shard: Shard{Count: 1, Records: 2}})
		state.add(5, []byte(content), tally{records: 2})
		state.seal(nil)
		var file bytes.Buffer
		e := newEncoder(&file, fileMagic, &state.preamble)
		end := trailer{commitment: state.Commitment()}
		if err := errors.Join(e.bucket(5, []byte(content)), e.close(&state.preamble, end)); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(&file); (err == nil) != valid {
			t.Errorf("%x: got %v", content, err)
		}
	}
}
