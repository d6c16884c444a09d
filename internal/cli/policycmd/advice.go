package policycmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
)

// advice says what to do about an error of the audit packages.
func advice(err error) string {
	if _, ok := errors.AsType[*enroll.FleetError](err); ok {
		return "choose with --confirm, --ek, --ek-list or --worker, or take them all with --all"
	}
	if steps := bootAdvice(err); steps != "" {
		return steps
	}
	switch {
	case errors.Is(err, enroll.ErrNoReferences):
		return "add one with `argos policy add`"
	case errors.Is(err, enroll.ErrNoCertificate):
		return "give its maker's with --ek-cert, or a cloud's with --ek-public, or enrol it with --development"
	case errors.Is(err, enroll.ErrNeedsCode):
		return "start the machine yourself, and give the code on its screen with --confirm CODE"
	case errors.Is(err, enroll.ErrWrongCode):
		return "if you typed it as shown, this server is not that machine, or has booted differently since"
	case errors.Is(err, policyedit.ErrNeedsImage):
		return "that needs --image"
	case errors.Is(err, policyedit.ErrKnownSoftware):
		return "change its dates with `argos policy set`"
	case errors.Is(err, policyedit.ErrWhichReference):
		return "choose one of the references with --reference; `argos policy show` lists them"
	case errors.Is(err, policyedit.ErrNoEntry):
		return "`argos policy show` lists them"
	case errors.Is(err, policyedit.ErrNoMachines):
		return "run `argos enroll` first"
	case errors.Is(err, policyedit.ErrOtherFile):
		return "choose another file with -o"
	case errors.Is(err, client.ErrNoPolicy):
		return "its operator gives one with `argos serve --signed-policy FILE`"
	}
	return ""
}

// bootAdvice covers both faults of a boot, which can come together.
func bootAdvice(err error) string {
	var steps []string
	if errors.Is(err, enroll.ErrUnknownEvents) {
		steps = append(steps, "turn each off, or give your own copy of that program as --allow-events FILE")
	}
	if dma, ok := errors.AsType[*enroll.DMAError](err); ok {
		steps = append(steps, fmt.Sprintf("turn on pre-boot DMA protection in the firmware or, "+
			"if nobody can add a card or a Thunderbolt device, list %v in --allow-events FILE", dma.Event))
	}
	return strings.Join(steps, "\n")
}

// receiptAdvice says what to do about a saved receipt that cannot be checked.
func receiptAdvice(err error) string {
	switch {
	case errors.Is(err, receiptfile.ErrNoPolicy):
		return "give the policy with --policy"
	case errors.Is(err, receiptfile.ErrNoEvidence):
		return "evidence is saved with --evidence"
	}
	return ""
}
