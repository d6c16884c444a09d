package datasetcmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
)

// Servers are --shards and --memory: how many servers will share a dataset, and the
// memory of each.
type Servers struct {
	shards int
	memory size // zero if unknown
}

// PerShard shares out a number of records. Hashing makes shards nearly equal.
func (s Servers) PerShard(records uint64) uint64 {
	shards := uint64(s.shards)
	return (records + shards - 1) / shards
}

// CheckMemory refuses a shard of so many items if a server lacks the memory that it needs.
func (s Servers) CheckMemory(items, memory uint64) error {
	if s.have(memory) {
		return nil
	}
	return fmt.Errorf("serving about %s would take %s of memory, and a server has %v: "+
		"use more --shards, or give a larger server's --memory",
		count(items, "item"), humanize.IBytes(memory), &s.memory)
}

func (s Servers) have(memory uint64) bool { return s.memory == 0 || memory <= uint64(s.memory) }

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
	if err != nil || n == 0 {
		return errors.New("want a size such as 64GiB")
	}
	*s = size(n)
	return nil
}

// machineMemory returns zero on systems other than Linux, which cannot serve.
func machineMemory() size {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0
	}
	var kilobytes size
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d kB", &kilobytes); err != nil {
		return 0
	}
	return kilobytes << 10
}

// largestShardMemory returns zero, after a note, if a shard cannot be served.
func largestShardMemory(cmd *cobra.Command, paths []string, estimate func(io.Reader) (uint64, error)) uint64 {
	var largest uint64
	for _, path := range paths {
		memory, err := estimateFile(path, estimate)
		if err != nil {
			say(cmd, "note: %s cannot be served: %v", path, cmdenv.WithAdvice(err, shardAdvice))
			return 0
		}
		largest = max(largest, memory)
	}
	return largest
}

func estimateFile(path string, estimate func(io.Reader) (uint64, error)) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return estimate(file)
}

func shardAdvice(err error) string {
	if errors.Is(err, dataset.ErrNeedsShards) {
		return "use --shards"
	}
	return ""
}
