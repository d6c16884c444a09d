package datasetcmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	fheserver "github.com/argos/argos/fhe/server"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
	pirserver "github.com/argos/argos/pir/server"
	psiserver "github.com/argos/argos/psi/server"
)

// A size is a flag that counts bytes.
type size uint64

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if *s = size(n); err != nil || n == 0 {
		return errors.New("want a size such as 64GiB")
	}
	return nil
}

// machineMemory returns zero on systems other than Linux, which cannot serve.
func machineMemory() size {
	info, _ := os.ReadFile("/proc/meminfo")
	var kilobytes size
	_, _ = fmt.Sscanf(string(info), "MemTotal: %d kB", &kilobytes)
	return kilobytes << 10
}

// perShard shares out a count. Hashing makes shards nearly equal.
func (o *output) perShard(n uint64) uint64 { return (n + uint64(o.shards) - 1) / uint64(o.shards) }

func (o *output) setMemory(items uint64, longestLabel int) (uint64, error) {
	memory, err := psiserver.Memory(o.perShard(items), longestLabel)
	if err == nil && o.memory > 0 && memory > uint64(o.memory) {
		err = fmt.Errorf("serving about %s would take %s of memory, and a server has %v: use more --shards, or give a larger server's --memory",
			count(o.perShard(items), "item"), humanize.IBytes(memory), &o.memory)
	}
	return memory, err
}

func (o *output) checkSet(items uint64, longestLabel int) error {
	if items == 0 { // only the label is in question
		_, err := psiserver.Memory(0, longestLabel)
		return err
	}
	_, err := o.setMemory(items, longestLabel)
	return err
}

// lookupMemory estimates, from the finished files, what the largest shard of a
// PIR dataset needs. One that is too large is still worth having, to verify or sign.
func (o *output) lookupMemory(cmd *cobra.Command) (most uint64) {
	for i := range o.shards {
		path := o.path
		if o.shards > 1 {
			path = publisher.ShardPath(o.path, i, o.shards)
		}
		var memory uint64
		f, err := os.Open(path)
		if err == nil {
			memory, err = pirserver.Memory(f)
			f.Close()
		}
		if err != nil {
			say(cmd, "note: %s cannot be served: %v", path, err)
			return 0
		}
		most = max(most, memory)
	}
	return most
}

// servingMemory refuses a set or table that cannot be served, and estimates what
// one shard of a set needs. For a table, the queries decide that.
func (o *output) servingMemory(s *dataset.State, file io.Reader) (uint64, error) {
	switch h := s.Header; h.Kind {
	case dataset.Set:
		return o.setMemory(h.Records, int(h.MaxValue))
	case dataset.Table:
		_, err := fheserver.Load(file)
		return 0, err
	}
	return 0, nil
}
