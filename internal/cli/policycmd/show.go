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
	Advice    []string       `json:"advice,omitempty"`
}

type summaryEntry struct {
	Kind       string   `json:"kind"`
	Name       string   `json:"name"`
	Detail     string   `json:"detail"`
	Validity   string   `json:"validity,omitempty"`
	Exceptions []string `json:"exceptions,omitempty"`
}

const earlyDMA = "the image lets PCI devices write to memory until the kernel turns the IOMMU on"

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
		s.Entries = append(s.Entries, summarizeReference(doc, r))
	}
	for _, m := range doc.Machines {
		s.Entries = append(s.Entries, summaryEntry{
			Kind:       "machine",
			Name:       m.Name,
			Detail:     fmt.Sprintf("%s, %s TPM, EK %.12s", describeLevel(doc.States(&m)), m.Kind(), m.EK),
			Validity:   describeValidity(m.Validity),
			Exceptions: machineExceptions(m),
		})
		if advice := machineAdvice(doc, m); advice != "" {
			s.Advice = append(s.Advice, advice)
		}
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

func summarizeReference(doc *policyfile.Document, r policyfile.Reference) summaryEntry {
	entry := summaryEntry{Kind: "reference", Name: r.Name}
	if original := doc.TwinOf(&r); original != nil && !r.Revoked {
		entry.Detail = fmt.Sprintf("%s under Secure Boot", original.Name)
		entry.Validity = describeValidity(original.Validity)
		return entry
	}
	entry.Detail = describeReference(r)
	entry.Validity = describeValidity(r.Validity)
	if r.Image != nil && r.Image.EarlyDMA {
		entry.Exceptions = []string{earlyDMA}
	}
	return entry
}

func machineExceptions(m policyfile.Machine) []string {
	var list []string
	if m.EKGiven {
		list = append(list, "its EK has no certificate, and was given by the auditor")
	}
	for _, firmware := range m.Firmware {
		for _, event := range firmware.AllowedEvents {
			text := fmt.Sprintf("allowed event in PCR %d: %v", event.PCR, event.Digest)
			if event.Name != "" {
				text += fmt.Sprintf(" (%s)", event.Name)
			}
			if !firmware.Active(time.Now()) {
				text += ", on firmware that is not in force"
			}
			list = append(list, text)
		}
	}
	return list
}

// machineAdvice says what the auditor should do about a machine that is in use.
func machineAdvice(doc *policyfile.Document, m policyfile.Machine) string {
	now := time.Now()
	if m.Revoked || m.Expires.Passed(now) {
		return ""
	}
	if m.UsesSHA1() {
		return fmt.Sprintf("The attestation key of machine %s uses SHA-1, so it cannot reach level measured.", m.Name)
	}
	measured := func(s policyfile.State) bool { return s.Level == policyfile.Measured && s.Firmware.Active(now) }
	if m.Noted(policyfile.NoteCode) || !slices.ContainsFunc(doc.States(&m), measured) {
		return ""
	}
	return fmt.Sprintf("The firmware of machine %s is taken on trust. "+
		"Its auditor should confirm it again, with `argos enroll --confirm CODE`.", m.Name)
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
		for _, exception := range e.Exceptions {
			fmt.Fprintf(table, "exception\t%s\t%s\n", e.Name, safetext.Line(exception))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, advice := range s.Advice {
		fmt.Fprintln(w, advice)
	}
	return nil
}
