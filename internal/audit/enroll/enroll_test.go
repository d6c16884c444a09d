package enroll_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

const (
	calling   = "Calling EFI Application from Boot Option"
	separator = "\x00\x00\x00\x00"
	dmaOff    = "DMA Protection Disabled"
)

var (
	firmware = []event{
		{0, "firmware"}, {7, "secure boot"}, {7, separator},
		{4, calling}, {0, separator}, {2, separator}, {4, separator},
	}
	stub     = []event{{4, "image"}, {11, "sections"}, {4, "kernel"}, {9, "command line"}, {9, "initrd"}}
	goodBoot = slices.Concat(firmware, stub)
	withROM  = slices.Concat([]event{{2, "option ROM"}}, goodBoot)
	withDMA  = slices.Concat([]event{{7, dmaOff}}, goodBoot)
)

func policyFor(level string) *policyfile.Document {
	r := Reference("v1")
	r.Programs[0].Application = "fhe"
	r.Programs[0].Args = []string{"fhe"}
	if level == policyfile.Measured {
		r.Monitor = nil
		r.Image = &policyfile.Image{
			PCRs: map[uint8]policyfile.Hex{
				4:  Extend(calling, separator, "image", "kernel"),
				9:  Extend("command line", "initrd"),
				11: Extend("sections"),
				12: Extend(),
				13: Extend(),
			},
			Applications: []transcript.Digest{Digest("image"), Digest("kernel")},
		}
	}
	return &policyfile.Document{Version: policyfile.Version, Level: level, References: []policyfile.Reference{r}}
}

func listed(eks ...tpmid.EK) (list []enroll.Listed) {
	for _, ek := range eks {
		list = append(list, enroll.Listed{Digest: Must(ek.Fingerprint())})
	}
	return list
}

func swap(events []event, old, text string) []event {
	events = slices.Clone(events)
	events[slices.IndexFunc(events, func(e event) bool { return e.text == old })].text = text
	return events
}

// A lab is two machines with certified TPMs. Tests change and enrol m, one at a time.
type lab struct {
	m, other *machine
	roots    []*ekcert.Certificate // the root, then an intermediate

	rsa, p256, p384 tpmid.EK // m's; p256 has no certificate
}

func newLab(t *testing.T) *lab {
	ca := swtpmtest.NewCA(t)
	m := newMachine(t, swtpmtest.Options{CA: ca})
	return &lab{
		m:     m,
		other: newMachine(t, swtpmtest.Options{CA: ca}),
		roots: Must(ekcert.ParseBundle(Must(os.ReadFile(ca.Roots(t))))),
		rsa:   m.identity.EKs[0],
		p256:  m.identity.EKs[1],
		p384:  m.identity.EKs[2],
	}
}

func (l *lab) options() enroll.Options {
	return enroll.Options{Roots: l.roots, EKs: listed(l.rsa), Now: time.Now()}
}

func (l *lab) dropCertificates() {
	l.m.identity.EKs[0].Certificate = nil
	l.m.identity.EKs[2].Certificate = nil
}

// A scenario is one enrolment of the lab's machine.
type scenario struct {
	level  string
	boot   []event
	change func(*enroll.Options)
	fails  string // a part of the refusal, or "" if it passes
	cause  error  // what the refusal wraps, if that matters
}

func (l *lab) run(t *testing.T, s scenario) {
	l.m.boot(t, s.boot)
	o := l.options()
	if s.change != nil {
		s.change(&o)
	}
	report, err := enroll.Examine(t.Context(), serve(t, l.m), policyFor(s.level), o)

	if s.fails != "" {
		if !errors.Is(err, verifier.ErrFailed) || !strings.Contains(err.Error(), s.fails) {
			t.Fatalf("got %v, want %q", err, s.fails)
		}
		if s.cause != nil && !errors.Is(err, s.cause) {
			t.Fatalf("got %v, want the cause %v", err, s.cause)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	verdict := report.Machines[0].Verdict
	if verdict.Level.String() != s.level || !verdict.Virtual || len(report.Warnings) > 0 {
		t.Fatalf("got %+v", report)
	}
}

func TestEnrolment(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for name, s := range l.keyScenarios() {
		t.Run(name, func(t *testing.T) { l.run(t, s) })
	}
	for name, s := range l.bootScenarios() {
		s.level = "measured"
		t.Run(name, func(t *testing.T) { l.run(t, s) })
	}
	t.Run("image is checked under a lower level too", l.testImageUnderLowerLevel)
	t.Run("DMA error names its event", l.testDMAError)
	t.Run("again", l.testAgain)
	t.Run("fleet", l.testFleet)
	t.Run("another enclave", l.testAnotherEnclave)
}

func (l *lab) keyScenarios() map[string]scenario {
	m, other := l.m, l.other
	return map[string]scenario{
		"development": {level: "development", change: func(o *enroll.Options) {
			*o = enroll.Options{Development: true, Now: o.Now}
		}},
		"host without firmware": {level: "host", change: func(o *enroll.Options) { o.EKs = nil }},
		"host":                  {level: "host", boot: goodBoot},
		"ECC EK":                {level: "host", change: func(o *enroll.Options) { o.EKs = listed(l.p384) }},
		"certificate from a file": {level: "host", change: func(o *enroll.Options) {
			l.dropCertificates()
			o.Certificates = Must(ekcert.ParseBundle(l.rsa.Certificate))
		}},
		"intermediate from the chip": {level: "host", change: func(o *enroll.Options) {
			o.Roots = l.roots[:1]
			m.identity.Chain = l.roots[1].Raw
		}},
		"no intermediate": {level: "host", fails: "trusted root", change: func(o *enroll.Options) {
			o.Roots = l.roots[:1]
		}},
		"root from the chip": {level: "host", fails: "trusted root", change: func(o *enroll.Options) {
			o.Roots = nil
			m.identity.Chain = slices.Concat(l.roots[1].Raw, l.roots[0].Raw)
		}},
		"before the certificate": {level: "host", fails: "not valid", change: func(o *enroll.Options) {
			o.Now = o.Now.AddDate(-1, 0, 0)
		}},
		"no certificate": {
			level:  "host",
			change: func(*enroll.Options) { l.dropCertificates() },
			fails:  "no certificate",
			cause:  enroll.ErrNoCertificate,
		},
		"listed EK is not certified": {level: "host", fails: "no certificate", change: func(o *enroll.Options) {
			o.EKs = listed(l.p256)
		}},
		"borrowed certificate": {level: "host", fails: "another key", change: func(*enroll.Options) {
			m.identity.EKs[0].Certificate = other.identity.EKs[0].Certificate
		}},
		"another fingerprint": {level: "host", fails: "not the one that you gave", change: func(o *enroll.Options) {
			o.EKs = listed(other.identity.EKs[0])
		}},
		"borrowed EK beside its own": {level: "host", fails: "activation failed", change: func(o *enroll.Options) {
			m.identity.EKs[2] = other.identity.EKs[2]
			o.EKs = listed(other.identity.EKs[2])
		}},
		"guessed secret": {level: "host", fails: "activation failed", change: func(*enroll.Options) {
			m.activate = func([]byte) ([]byte, error) { return make([]byte, 32), nil }
		}},
		"AK outside the TPM": {level: "host", fails: "activation failed", change: func(*enroll.Options) {
			m.identity.AK = quotetest.NewSigner().Area()
		}},
		"unrestricted AK": {level: "host", fails: "not restricted", change: func(*enroll.Options) {
			m.identity.AK[5] &^= 1
		}},
		"another TPM quotes": {level: "host", fails: "unknown TPM", change: func(o *enroll.Options) {
			m.identity = other.identity
			m.activate = other.activate
			o.EKs = nil
		}},
		"old quote": {level: "host", fails: "fresh nonce", change: func(*enroll.Options) { m.stale = true }},
		"another monitor": {level: "host", fails: "PCR 23", change: func(*enroll.Options) {
			_ = m.tpm.MeasureSelf(Digest("evil"))
		}},
	}
}

// bootScenarios are all at level measured.
func (l *lab) bootScenarios() map[string]scenario {
	allow := func(text string) func(*enroll.Options) {
		return func(o *enroll.Options) { o.AllowedEvents = []enroll.Listed{{Digest: Digest(text)}} }
	}
	showGoodLog := func(*enroll.Options) { l.m.log = logOf(goodBoot) }
	withLoader := slices.Concat(firmware, []event{{4, "loader"}}, stub)
	inDebugMode := swap(goodBoot, "secure boot", "UEFI Debug Mode")
	withoutPCR0 := slices.DeleteFunc(slices.Clone(goodBoot), func(e event) bool { return e.pcr == 0 })

	return map[string]scenario{
		"measured":              {boot: goodBoot},
		"firmware omits action": {boot: slices.Delete(slices.Clone(goodBoot), 3, 4)},
		"no fingerprint":        {boot: goodBoot, change: func(o *enroll.Options) { o.EKs = nil }, fails: "level host"},

		"changed image": {boot: swap(goodBoot, "image", "evil"), fails: "PCR 4 "},
		"replaced command line": {
			boot:  append(swap(goodBoot, "command line", "evil"), event{12, "evil"}),
			fails: "PCR 12 ",
		},
		"extra file":             {boot: append(slices.Clone(goodBoot), event{13, "evil"}), fails: "PCR 13 "},
		"program run first":      {boot: withLoader, fails: fmt.Sprint("PCR 4: ", Digest("loader"))},
		"program run afterwards": {boot: append(slices.Clone(goodBoot), event{4, "evil"}), fails: "PCR 4 does not end"},
		"allowed loader":         {boot: withLoader, change: allow("loader")},

		"option ROM": {
			boot:  withROM,
			fails: fmt.Sprint("PCR 2: ", Digest("option ROM")),
			cause: enroll.ErrUnknownEvents,
		},
		"allowed option ROM":   {boot: withROM, change: allow("option ROM")},
		"log hides option ROM": {boot: withROM, change: showGoodLog, fails: "PCR 2"},
		"debug mode":           {boot: inDebugMode, fails: "debug mode"},
		"log hides debug mode": {boot: inDebugMode, change: showGoodLog, fails: "PCR 7"},
		"DMA protection off":   {boot: withDMA, fails: "DMA protection is off"},
		"allowed DMA":          {boot: withDMA, change: allow(dmaOff)},

		"no log":              {boot: goodBoot, change: func(*enroll.Options) { l.m.log = nil }, fails: "no event log"},
		"ordinary server":     {fails: "PCR 4 "},
		"bank filled by hand": {boot: withoutPCR0, fails: "no firmware has measured"},
	}
}

func (l *lab) testImageUnderLowerLevel(t *testing.T) {
	l.m.boot(t, withROM)
	doc := policyFor("measured")
	doc.Level = "host"
	_, err := enroll.Examine(t.Context(), serve(t, l.m), doc, l.options())
	if err == nil || !strings.Contains(err.Error(), "PCR 2") {
		t.Errorf("got %v", err)
	}
}

func (l *lab) testDMAError(t *testing.T) {
	l.m.boot(t, withDMA)
	_, err := enroll.Examine(t.Context(), serve(t, l.m), policyFor("measured"), l.options())
	if dma, ok := errors.AsType[*enroll.DMAError](err); !ok || dma.Event != Digest(dmaOff) {
		t.Errorf("got %v", err)
	}
}

func (l *lab) testAgain(t *testing.T) {
	doc := policyFor("measured")
	again := func(boot []event) error {
		l.m.boot(t, boot)
		_, err := l.enrol(t, doc, l.confirmed())
		return err
	}
	for _, boot := range [][]event{goodBoot, goodBoot, swap(goodBoot, "firmware", "update")} {
		if err := again(boot); err != nil {
			t.Fatal(err)
		}
	}
	known := doc.Machines[0].Firmware
	if len(doc.Machines) != 1 || len(known) != 2 || known[0].Active(time.Now()) || !known[1].Active(time.Now()) {
		t.Fatalf("after an update: %+v", doc.Machines)
	}

	known[0].Revoked = true
	if !strings.Contains(fmt.Sprint(again(goodBoot)), "revokes the firmware") {
		t.Error("enrolled revoked firmware")
	}

	doc.Machines[0].Revoked = true
	doc.Machines[0].AK = quotetest.NewSigner().Area()
	if !strings.Contains(fmt.Sprint(again(goodBoot)), "which the policy revokes") {
		t.Error("enrolled a revoked TPM under a new key")
	}
}

func (l *lab) testFleet(t *testing.T) {
	l.m.boot(t, nil)
	stranger := newMachine(t, swtpmtest.Options{})
	fleet := serve(t, l.m, stranger, l.other)
	doc := policyFor("host")
	o := l.options()
	o.EKs = listed(l.other.identity.EKs[2], l.rsa)
	o.EKs[0].Name = "rack-2"

	report, err := enroll.Examine(t.Context(), fleet, doc, o)
	if err != nil {
		t.Fatal(err)
	}
	if err := report.AddTo(doc); err != nil {
		t.Fatal(err)
	}
	if len(doc.Machines) != 2 || doc.Machines[1].Name != "rack-2" || len(report.Warnings) != 1 {
		t.Fatalf("got %+v", report)
	}

	o.EKs = append(o.EKs, enroll.Listed{Digest: Digest("down")})
	_, err = enroll.Examine(t.Context(), fleet, doc, o)
	if err == nil || !strings.Contains(err.Error(), Digest("down").String()) {
		t.Errorf("a missing machine gave %v", err)
	}

	o.EKs = nil
	_, err = enroll.Examine(t.Context(), fleet, doc, o)
	if _, ok := errors.AsType[*enroll.FleetError](err); !ok || !strings.Contains(err.Error(), "3 machines") {
		t.Errorf("no choice of machine gave %v", err)
	}
}

func (l *lab) testAnotherEnclave(t *testing.T) {
	l.m.boot(t, nil)
	l.m.program = Digest("evil")
	doc := policyFor("host")
	report, err := enroll.Examine(t.Context(), serve(t, l.m), doc, l.options())
	if err != nil {
		t.Fatal(err)
	}
	if err := report.AddTo(doc); err != nil {
		t.Fatal(err)
	}
	if len(report.Warnings) != 1 || !reflect.DeepEqual(doc.References, policyFor("host").References) {
		t.Errorf("got %+v", report)
	}
}

// confirmed returns the options of an auditor who reads the code that m shows now.
func (l *lab) confirmed() enroll.Options {
	o := l.options()
	o.EKs = []enroll.Listed{{Code: l.m.code()}}
	return o
}

// enrol adds m to a policy.
func (l *lab) enrol(t *testing.T, doc *policyfile.Document, o enroll.Options) (enroll.Found, error) {
	report, err := enroll.Examine(t.Context(), serve(t, l.m), doc, o)
	if err != nil {
		return enroll.Found{}, err
	}
	return report.Machines[0], report.AddTo(doc)
}
