package datasetcmd

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/transcript"
)

// say writes one line to standard error.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}

// A summary is what --json prints of a dataset.
type summary struct {
	Commitment transcript.Digest `json:"commitment"`
	Kind       string            `json:"kind"`
	Scheme     string            `json:"scheme,omitempty"`
	Match      string            `json:"match,omitempty"`
	Records    uint64            `json:"records"`
	Memory     uint64            `json:"serving_memory_bytes,omitempty"`
	Report     json.RawMessage   `json:"report,omitempty"`
}

func summarize(state *dataset.State) summary {
	h := state.Header
	s := summary{Commitment: state.Commitment(), Kind: h.Kind.String(), Records: h.Records}
	if h.Kind == dataset.Keyed || h.Kind == dataset.Indexed || h.Kind == dataset.Hashes {
		s.Scheme = h.Scheme.String()
	}
	if list, err := match.Open(h); err == nil { // its header counts pages
		s.Match = list.Kind.String()
		s.Records = list.Rows
	}
	return s
}

// print writes the summary as JSON, or else the commitment alone.
func (s summary) print(cmd *cobra.Command, asJSON bool) error {
	if asJSON {
		return cmdenv.PrintJSON(cmd, s)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), s.Commitment)
	return err
}

func count(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func describe(h dataset.Header) string {
	text := describeRecords(h)
	if h.Normalize != "" {
		text += strings.TrimSpace(", normalised as " + h.Normalize + " " + h.Region)
	}
	if h.Scheme != dataset.Fold {
		text += ", for the scheme " + h.Scheme.String()
	}
	return text
}

func describeRecords(h dataset.Header) string {
	columns := uint64(len(h.Columns))
	switch h.Kind {
	case dataset.Keyed:
		return count(h.Records, "key") + " with " + count(columns, "column")
	case dataset.Indexed:
		return count(h.Records, "record") + " of " + count(uint64(h.MaxValue), "byte") + ", looked up by index"
	case dataset.Table:
		return count(h.Records, "row") + " of " + count(columns, "number")
	case dataset.Vectors:
		return count(h.Records, "vector") + " of " + count(uint64(h.MaxValue/4), "number")
	case dataset.Set:
		if columns > 0 {
			return count(h.Records, "item") + " with labels"
		}
		return count(h.Records, "item")
	}
	return count(h.Records, "record")
}
