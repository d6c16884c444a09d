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
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Check the policy that queries would use, and list its entries",
		Args:  cobra.NoArgs,
	}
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
	s := summary{
		Level:     doc.Level,
		AllowSHA1: doc.AllowSHA1,
		Auditor:   doc.Auditor,
		Serial:    doc.Serial,
		Expires:   doc.Expires.Time(),
	}
	for _, r := range doc.References {
		s.Entries = append(s.Entries, summaryEntry{
			Kind:     "reference",
			Name:     r.Name,
			Detail:   describeReference(r),
			Validity: describeValidity(r.Validity),
		})
	}
	for _, m := range doc.Machines {
		s.Entries = append(s.Entries, summaryEntry{
			Kind:     "machine",
			Name:     m.Name,
			Detail:   fmt.Sprintf("%s, %s TPM, EK %.12s", describeLevel(doc.States(&m)), m.TPM, m.EK),
			Validity: describeValidity(m.Validity),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Datasets)) {
		s.Entries = append(s.Entries, summaryEntry{
			Kind:   "dataset",
			Name:   name,
			Detail: describePin(doc.Datasets[name]),
		})
	}
	return s
}

func describeReference(r policyfile.Reference) string {
	var applications []string
	for _, program := range r.Programs {
		applications = append(applications, program.Application)
	}
	runs := strings.Join(applications, " ")
	if r.Image != nil {
		return fmt.Sprintf("image %.12s, runs %s", r.Image.Applications[0], runs)
	}
	return fmt.Sprintf("monitor %.12s, runs %s", *r.Monitor, runs)
}

// describeLevel names the highest level that a machine can reach now.
func describeLevel(states []policyfile.State) string {
	now := time.Now()
	for _, level := range slices.Backward(policyfile.Levels) {
		for _, state := range states {
			if state.Level == level && state.Firmware.Active(now) && state.Reference.Active(now) {
				return "level " + level
			}
		}
	}
	return "no reference in force"
}

func describePin(pin policyfile.Pin) string {
	if pin.Commitment != nil {
		return "pinned to " + pin.Commitment.String()
	}
	return "signed by " + pin.Publisher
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
		detail := e.Detail
		if e.Validity != "" {
			detail += "; " + e.Validity
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", e.Kind, e.Name, safetext.Line(detail))
	}
	return table.Flush()
}
