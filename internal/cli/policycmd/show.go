package policycmd

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type summary struct {
	Level     string         `json:"level"`
	AllowSHA1 bool           `json:"allow_sha1,omitempty"`
	Auditor   string         `json:"auditor,omitempty"`
	Serial    uint64         `json:"serial,omitempty"`
	Expires   time.Time      `json:"expires,omitzero"`
	Entries   []summaryEntry `json:"entries"`
}

type summaryEntry struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Detail   string `json:"detail"`
	Validity string `json:"validity,omitempty"`
}

func showCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "show", Short: "Check the policy that queries would use, and list its entries", Args: cobra.NoArgs}
	source := cmdenv.AddPolicyFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		policy, err := source.Load()
		if err != nil {
			return err
		}
		doc, err := policyfile.Read(policy.Bytes())
		if err != nil {
			return err
		}
		if asJSON {
			return cmdenv.PrintJSON(cmd, summarize(doc))
		}
		return summarize(doc).write(cmd.OutOrStdout())
	}
	return cmd
}

func summarize(doc *policyfile.Document) summary {
	s := summary{Level: doc.Level, AllowSHA1: doc.AllowSHA1, Auditor: doc.Auditor, Serial: doc.Serial, Expires: doc.Expires.Time()}
	for _, r := range doc.References {
		var base string
		if r.Image != nil {
			base = fmt.Sprintf("image %.12s", r.Image.Applications[0])
		} else {
			base = fmt.Sprintf("monitor %.12s", *r.Monitor)
		}
		var applications []string
		for _, program := range r.Programs {
			applications = append(applications, program.Application)
		}
		s.Entries = append(s.Entries, summaryEntry{"reference", r.Name, base + ", runs " + strings.Join(applications, " "), describeValidity(r.Validity)})
	}
	for _, m := range doc.Machines {
		best := 0
		for _, state := range doc.States(&m) {
			if state.Firmware.Active(time.Now()) && state.Reference.Active(time.Now()) {
				best = max(best, slices.Index(policyfile.Levels, state.Level)+1)
			}
		}
		level := "no reference in force"
		if best > 0 {
			level = "level " + policyfile.Levels[best-1]
		}
		s.Entries = append(s.Entries, summaryEntry{"machine", m.Name, fmt.Sprintf("%s, %s TPM, EK %.12s", level, m.TPM, m.EK), describeValidity(m.Validity)})
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Datasets)) {
		entry := summaryEntry{Kind: "dataset", Name: name, Detail: "signed by " + doc.Datasets[name].Publisher}
		if commitment := doc.Datasets[name].Commitment; commitment != nil {
			entry.Detail = "pinned to " + commitment.String()
		}
		s.Entries = append(s.Entries, entry)
	}
	return s
}

func describeValidity(v policyfile.Validity) string {
	switch {
	case v.Revoked:
		return "revoked"
	case v.Expires.Passed(time.Now()):
		return fmt.Sprintf("expired on %v", v.Expires)
	}
	text := "valid"
	if !v.NotBefore.IsZero() {
		text += fmt.Sprintf(" from %v", v.NotBefore)
	}
	if !v.Expires.IsZero() {
		text += fmt.Sprintf(" until %v", v.Expires)
	}
	return text
}

func (s summary) write(w io.Writer) error {
	fmt.Fprintf(w, "Lowest level accepted: %s\n", s.Level)
	if s.AllowSHA1 {
		fmt.Fprintln(w, "SHA-1 PCRs are accepted")
	}
	if s.Auditor != "" {
		fmt.Fprintf(w, "Auditor: %s\nSerial: %d\n", safetext.Line(s.Auditor), s.Serial)
	}
	if !s.Expires.IsZero() {
		fmt.Fprintf(w, "Expires: %s\n", s.Expires.Format(time.RFC3339))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, e := range s.Entries {
		fmt.Fprintf(table, "%s\t%s\t%s\n", e.Kind, e.Name, safetext.Line(strings.TrimSuffix(e.Detail+"; "+e.Validity, "; ")))
	}
	return table.Flush()
}
