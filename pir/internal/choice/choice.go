// Package choice compares the schemes for a dataset, from its size and shape. Fill in a [Data].
package choice

import (
	"github.com/argos/argos/internal/data/dataset"
	foldlayout "github.com/argos/argos/pir/internal/fold/layout"
	foldscheme "github.com/argos/argos/pir/internal/fold/scheme"
	scanlayout "github.com/argos/argos/pir/internal/scan/layout"
)

// Data describes a Keyed or an Indexed dataset.
type Data struct {
	Header dataset.Header
	// Size is the bytes that the records take, with their keys and lengths.
	Size uint64
	// Shards is at least 1.
	Shards uint64
}

const (
	// foldExpansion is about how many times its data fold keeps in memory, and reads for each lookup.
	foldExpansion = 6
	// longEntry is the mean size from which keyed records make scan's rows, and so its replies, wide.
	longEntry = 2 << 10
	// longestEntry is the size from which even a few records can do so: they overflow their main rows,
	// and a side row must hold all those that meet in it.
	longestEntry = 8 << 10
)

// Best returns scan if a lookup then reads less memory, unless keyed records are long.
func (d Data) Best() dataset.Scheme {
	l, err := d.scanLayout()
	if err != nil || l.Memory() > foldExpansion*(d.Size/d.Shards) {
		return dataset.Fold
	}
	if d.Header.Kind == dataset.Keyed && (d.meanSize() >= longEntry || d.longestEntry() >= longestEntry) {
		return dataset.Fold
	}
	return dataset.Scan
}

// Traffic is bytes in both directions, to all shards together.
type Traffic struct {
	Lookup uint64
	// Keys are uploaded before a client's first lookup.
	Keys uint64
}

// Traffic estimates what a scheme moves. It fails if a shard is too large for the scheme.
func (d Data) Traffic(scheme dataset.Scheme) (Traffic, error) {
	if scheme == dataset.Scan {
		l, err := d.scanLayout()
		if err != nil {
			return Traffic{}, err
		}
		return Traffic{Lookup: d.Shards * uint64(l.LookupSize()+l.ReplySize())}, nil
	}
	l, err := d.foldLayout()
	if err != nil {
		return Traffic{}, err
	}
	each := l.Tables * (foldscheme.QuerySize + l.Shape().ReplySize())
	return Traffic{Lookup: d.Shards * uint64(each), Keys: d.Shards * uint64(foldscheme.KeysSize())}, nil
}

func (d Data) scanLayout() (scanlayout.Layout, error) {
	if d.Header.Kind == dataset.Keyed {
		return scanlayout.EstimateKeyed(d.shardRecords(), d.Size/d.Shards, d.longestEntry())
	}
	return scanlayout.Indexed(d.shardRecords(), int(d.Header.MaxValue))
}

// foldLayout has the right replies, whose size follows from the longest record alone.
func (d Data) foldLayout() (foldlayout.Layout, error) {
	if d.Header.Kind == dataset.Keyed {
		return foldlayout.Keyed(foldlayout.Sizes{d.longestEntry(): 1}, 0)
	}
	return foldlayout.Indexed(d.shardRecords(), int(d.Header.MaxValue))
}

func (d Data) shardRecords() uint64 { return (d.Header.Records + d.Shards - 1) / d.Shards }

func (d Data) meanSize() uint64 { return d.Size / max(d.Header.Records, 1) }

// longestEntry takes the longest value to have a key of the mean length.
func (d Data) longestEntry() int {
	overhead := (d.Size - d.Header.Bytes) / max(d.Header.Records, 1)
	return max(int(d.Header.MaxValue)+int(overhead), 1)
}
