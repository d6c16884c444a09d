package dataset

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func buffers(n int) (files []io.WriterAt) {
	for range n {
		files = append(files, new(Buffer))
	}
	return files
}

func storedPartition(t testing.TB, file []byte, shards int) []byte {
	p, err := NewPartition(bytes.NewReader(file), buffers(shards))
	if err != nil {
		t.Fatal(err)
	}
	data, _ := p.MarshalBinary()
	return data
}

func TestPartitionGivesEachShardsDelta(t *testing.T) {
	t.Parallel()
	for _, h := range []Header{keyed, set, indexed} {
		for _, shards := range []int{1, 3} {
			checkPartitionUpdate(t, h, shards)
		}
	}
}

func checkPartitionUpdate(t *testing.T, h Header, shards int) {
	t.Helper()
	old, new := encode(t, h, sample(h, 300, 0)), encode(t, h, sample(h, 300, 1))
	var p Partition
	if err := p.UnmarshalBinary(storedPartition(t, old, shards)); err != nil {
		t.Fatal(err)
	}
	delta, _ := diff(old, new)
	got := buffers(shards)
	next, err := p.Update(bytes.NewReader(delta), got)
	if err != nil {
		t.Fatal(err)
	}

	oldShards, newShards := split(t, old, shards), split(t, new, shards)
	for i := range shards {
		if want, _ := diff(oldShards[i], newShards[i]); !bytes.Equal(*got[i].(*Buffer), want) {
			t.Errorf("%v: shard %d of %d has another delta", h.Kind, i, shards)
		}
	}
	if data, _ := next.MarshalBinary(); !bytes.Equal(data, storedPartition(t, new, shards)) {
		t.Errorf("%v: the next partition is not the new file's", h.Kind)
	}
	if _, err := next.Update(bytes.NewReader(delta), buffers(shards)); !errors.Is(err, ErrWrongBase) {
		t.Errorf("a second update gave %v", err)
	}
}

func TestShardsThatMoveHaveNoDelta(t *testing.T) {
	old := encode(t, indexed, sample(indexed, 10, 0))
	p, _ := NewPartition(bytes.NewReader(old), buffers(2))
	delta, _ := diff(old, encode(t, indexed, sample(indexed, 20, 0)))
	if _, err := p.Update(bytes.NewReader(delta), buffers(2)); !errors.Is(err, ErrNoDelta) {
		t.Errorf("moved shards gave %v", err)
	}
}

func FuzzPartition(f *testing.F) {
	f.Add(storedPartition(f, encode(f, keyed, sample(keyed, 3, 0)), 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Partition
		if p.UnmarshalBinary(data) == nil {
			if again, _ := p.MarshalBinary(); !bytes.Equal(again, data) {
				t.Error("a partition has two encodings")
			}
		}
	})
}
