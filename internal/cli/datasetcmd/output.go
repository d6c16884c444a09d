package datasetcmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/transcript"
)

// An output is the files that a build writes: the dataset, its shards, and the
// delta from the previous version.
type output struct {
	path, previous string
	shards         int
	memory         size
	json           bool

	perm    os.FileMode
	old     dataset.Summary
	oldFile *io.SectionReader
}

func (o *output) addFlags(cmd *cobra.Command, canShard bool) {
	f := cmd.Flags()
	f.StringVarP(&o.path, "output", "o", "", "the dataset `file` to write")
	f.StringVar(&o.previous, "previous", "", "the `file` of the version before: keep its salt, and write OUTPUT.delta for publish to send")
	f.BoolVar(&o.json, "json", false, "print the commitment and the counts as JSON")
	if o.shards = 1; canShard {
		f.IntVar(&o.shards, "shards", 1, "also write the dataset in `N` parts, for that many servers")
		f.Var(&o.memory, "memory", "the memory of one server, such as 64GiB (default: this machine's)")
	}
}

func (o *output) check(input string) error {
	if o.path == "" || o.path == "-" {
		return errors.New("name the dataset file to write with -o, as in -o data.argos")
	}
	if o.shards < 1 || o.shards > dataset.MaxShards {
		return fmt.Errorf("--shards must be from 1 to %d", dataset.MaxShards)
	}
	if o.memory == 0 {
		o.memory = machineMemory()
	}
	existing, err := os.Stat(o.path)
	if source, sourceErr := os.Stat(input); err == nil && sourceErr == nil && os.SameFile(existing, source) {
		return fmt.Errorf("%s is the source file: choose another output", o.path)
	}
	if err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: a dataset cannot be written in one pass", o.path)
	}
	return nil
}

// A summary is what --json prints of a dataset.
type summary struct {
	Commitment transcript.Digest `json:"commitment"`
	Kind       string            `json:"kind"`
	Records    uint64            `json:"records"`
	Memory     uint64            `json:"serving_memory_bytes,omitempty"`
}

func (o *output) build(cmd *cobra.Command, input string, kind dataset.Kind, run func(*importer.Job) (*dataset.State, error)) error {
	if err := o.check(input); err != nil {
		return err
	}
	s, err := openSource(cmd, input)
	if err != nil {
		return err
	}
	defer s.Close()
	defer s.progress.clear()
	closeOld, err := o.openPrevious(kind)
	if err != nil {
		return err
	}
	defer closeOld()
	if o.perm, s.TempDir = 0o644, filepath.Dir(o.path); kind == dataset.Set {
		o.perm = 0o600
	}

	// The dataset itself takes its name last. A crash before that may leave new
	// shards or a new delta, but each of those names its own commitment.
	var state *dataset.State
	var memory uint64
	err = atomicfile.Write(o.path, o.perm, func(w io.Writer) error {
		file := w.(*os.File)
		s.Output = file
		if state, err = run(&s.Job); err != nil {
			return err
		}
		s.progress.clear()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if memory, err = o.servingMemory(state, io.NewSectionReader(file, 0, info.Size())); err != nil {
			return err
		}
		say(cmd, "%s: %s", o.path, describe(state.Header))
		if state.Header.Records == 0 {
			say(cmd, "note: the dataset is empty; check that %s is whole", input)
		}
		whole := io.NewSectionReader(file, 0, info.Size())
		if err := o.writeDelta(cmd, whole); err != nil {
			return err
		}
		closeOld() // it may be the file that is about to be replaced
		if o.shards == 1 {
			return interrupted(cmd)
		}
		s.Job = importer.Job{Source: whole, Size: whole.Size(), Progress: func(_ string, done, total int64) error {
			return s.progress.report("splitting", done, total)
		}}
		return o.writeShards(&s.Job, nil)
	})
	if s.progress.clear(); err != nil {
		return err
	}
	if apps.Serving(kind).Name == "pir" {
		memory = o.lookupMemory(cmd)
	}
	o.report(cmd, memory)
	if o.json {
		return cmdenv.PrintJSON(cmd, summary{state.Commitment(), state.Header.Kind.String(), state.Header.Records, memory})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), state.Commitment())
	return err
}

func (o *output) report(cmd *cobra.Command, memory uint64) {
	where := ""
	if o.shards > 1 {
		say(cmd, "Shards: %s to %s", publisher.ShardPath(o.path, 0, o.shards), publisher.ShardPath(o.path, o.shards-1, o.shards))
		where = " for each shard"
	}
	if memory > 0 {
		say(cmd, "Serving will take about %s of memory%s.", humanize.IBytes(memory), where)
	}
	if o.memory > 0 && memory > uint64(o.memory) {
		say(cmd, "note: that is more than a server's %v; --shards spreads a dataset over several", &o.memory)
	}
}

func (o *output) openPrevious(kind dataset.Kind) (closeFile func(), err error) {
	if o.previous == "" {
		return func() {}, nil
	}
	f, info, err := openFile(o.previous)
	if err != nil {
		return nil, err
	}
	o.oldFile = io.NewSectionReader(f, 0, info.Size())
	o.old, err = dataset.Stat(f, info.Size())
	switch {
	case err != nil:
	case o.old.Delta || o.old.Shard.Count > 1:
		err = errors.New("want a whole dataset, not a delta or a shard")
	case o.old.Header.Kind != kind:
		err = fmt.Errorf("it is a %v dataset, and this is a %v", o.old.Header.Kind, kind)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("--previous %s: %w", o.previous, err)
	}
	return func() { f.Close() }, nil
}

// writeDelta also removes the delta of an earlier build, when there is no new one.
func (o *output) writeDelta(cmd *cobra.Command, whole *io.SectionReader) error {
	path := publisher.DeltaPath(o.path)
	if o.previous != "" {
		var written int64
		err := atomicfile.Write(path, o.perm, func(w io.Writer) (err error) {
			if err = dataset.Diff(w, o.oldFile, whole, o.oldFile.Size(), whole.Size()); err == nil {
				written, err = w.(*os.File).Seek(0, io.SeekCurrent)
			}
			return err
		})
		switch {
		case err == nil:
			say(cmd, "%s: the difference from %s, %s", path, o.previous, humanize.IBytes(uint64(written)))
			return nil
		case errors.Is(err, dataset.ErrInvalid):
			return fmt.Errorf("--previous %s: %w", o.previous, err)
		case !errors.Is(err, dataset.ErrNoDelta):
			return err
		}
		say(cmd, "note: %s has other columns, rules, ranges or bucket sizes, so this version will be published whole", o.previous)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeShards opens one more shard's file, and splits once all are open.
func (o *output) writeShards(whole io.Reader, files []io.WriterAt) error {
	if len(files) == o.shards {
		_, err := dataset.Split(whole, files)
		return err
	}
	return atomicfile.Write(publisher.ShardPath(o.path, len(files), o.shards), o.perm, func(w io.Writer) error {
		return o.writeShards(whole, append(files, w.(*os.File)))
	})
}
