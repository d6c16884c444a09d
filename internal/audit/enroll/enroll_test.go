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

const calling, separator = "Calling EFI Application from Boot Option", "\x00\x00\x00\x00"

var (
	firmware = []event{{0, "firmware"}, {7, "secure boot"}, {7, separator}, {4, calling}, {0, separator}, {2, separator}, {4, separator}}
	stub     = []event{{4, "image"}, {11, "sections"}, {4, "kernel"}, {9, "command line"}, {9, "initrd"}}
	goodBoot = slices.Concat(firmware, stub)
)

func policyFor(level string) *policyfile.Document {
	r := Reference("v1")
	r.Programs[0].Application, r.Programs[0].Args = "fhe", []string{"fhe"}
	if level == policyfile.Measured {
		r.Monitor, r.Image = nil, &policyfile.Image{
			PCRs: map[uint8]policyfile.Hex{
				4: Extend(calling, separator, "image", "kernel"), 9: Extend("command line", "initrd"), 11: Extend("sections"), 12: Extend(), 13: Extend(),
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

func TestEnrolment(t *testing.T) {
	ca := swtpmtest.NewCA(t)
	m, other := newMachine(t, swtpmtest.Options{CA: ca}), newMachine(t, swtpmtest.Options{CA: ca})
	roots := Must(ekcert.ParseBundle(Must(os.ReadFile(ca.Roots(t)))))
	rsa, p256, p384 := m.identity.EKs[0], m.identity.EKs[1], m.identity.EKs[2]
	options := func() enroll.Options { return enroll.Options{Roots: roots, EKs: listed(rsa), Now: time.Now()} }
	dropCertificates := func() { m.identity.EKs[0].Certificate, m.identity.EKs[2].Certificate = nil, nil }
	withROM := slices.Concat([]event{{2, "option ROM"}}, goodBoot)
	const dmaOff = "DMA Protection Disabled"
	withDMA := slices.Concat([]event{{7, dmaOff}}, goodBoot)
	withLoader := slices.Concat(firmware, []event{{4, "loader"}}, stub)

	for name, c := range map[string]struct {
		level  string
		boot   []event
		change func(*enroll.Options)
		fails  string
	}{
		"development":           {level: "development", change: func(o *enroll.Options) { *o = enroll.Options{Development: true, Now: o.Now} }},
		"host without firmware": {level: "host", change: func(o *enroll.Options) { o.EKs = nil }},
		"host":                  {level: "host", boot: goodBoot},
		"ECC EK":                {level: "host", change: func(o *enroll.Options) { o.EKs = listed(p384) }},
		"certificate from a file": {level: "host", change: func(o *enroll.Options) {
			dropCertificates()
			o.Certificates = Must(ekcert.ParseBundle(rsa.Certificate))
		}},
		"intermediate from the chip": {level: "host", change: func(o *enroll.Options) { o.Roots, m.identity.Chain = roots[:1], roots[1].Raw }},
		"no intermediate":            {level: "host", change: func(o *enroll.Options) { o.Roots = roots[:1] }, fails: "trusted root"},
		"root from the chip":         {level: "host", change: func(o *enroll.Options) { o.Roots, m.identity.Chain = nil, slices.Concat(roots[1].Raw, roots[0].Raw) }, fails: "trusted root"},
		"before the certificate":     {level: "host", change: func(o *enroll.Options) { o.Now = o.Now.AddDate(-1, 0, 0) }, fails: "not valid"},
		"no certificate":             {level: "host", change: func(*enroll.Options) { dropCertificates() }, fails: "--ek-cert"},
		"listed EK is not certified": {level: "host", change: func(o *enroll.Options) { o.EKs = listed(p256) }, fails: "no certificate"},
		"borrowed certificate":       {level: "host", change: func(*enroll.Options) { m.identity.EKs[0].Certificate = other.identity.EKs[0].Certificate }, fails: "another key"},
		"another fingerprint":        {level: "host", change: func(o *enroll.Options) { o.EKs = listed(other.identity.EKs[0]) }, fails: "not the one that you gave"},
		"borrowed EK beside its own": {level: "host", fails: "activation failed", change: func(o *enroll.Options) {
			m.identity.EKs[2], o.EKs = other.identity.EKs[2], listed(other.identity.EKs[2])
		}},
		"guessed secret": {level: "host", fails: "activation failed", change: func(*enroll.Options) {
			m.activate = func([]byte) ([]byte, error) { return make([]byte, 32), nil }
		}},
		"AK outside the TPM": {level: "host", change: func(*enroll.Options) { m.identity.AK = quotetest.NewSigner().Area() }, fails: "activation failed"},
		"unrestricted AK":    {level: "host", change: func(*enroll.Options) { m.identity.AK[5] &^= 1 }, fails: "not restricted"},
		"another TPM quotes": {level: "host", fails: "unknown TPM", change: func(o *enroll.Options) {
			m.identity, m.activate, o.EKs = other.identity, other.activate, nil
		}},
		"old quote":       {level: "host", change: func(*enroll.Options) { m.stale = true }, fails: "fresh nonce"},
		"another monitor": {level: "host", change: func(*enroll.Options) { _ = m.tpm.MeasureSelf(Digest("evil")) }, fails: "PCR 23"},

		"measured":               {level: "measured", boot: goodBoot},
		"firmware omits action":  {level: "measured", boot: slices.Delete(slices.Clone(goodBoot), 3, 4)},
		"no fingerprint":         {level: "measured", boot: goodBoot, change: func(o *enroll.Options) { o.EKs = nil }, fails: "level host"},
		"changed image":          {level: "measured", boot: swap(goodBoot, "image", "evil"), fails: "PCR 4 "},
		"replaced command line":  {level: "measured", boot: append(swap(goodBoot, "command line", "evil"), event{12, "evil"}), fails: "PCR 12 "},
		"extra file":             {level: "measured", boot: append(slices.Clone(goodBoot), event{13, "evil"}), fails: "PCR 13 "},
		"program run first":      {level: "measured", boot: withLoader, fails: fmt.Sprint("PCR 4: ", Digest("loader"))},
		"program run afterwards": {level: "measured", boot: append(slices.Clone(goodBoot), event{4, "evil"}), fails: "PCR 4 does not end"},
		"allowed loader":         {level: "measured", boot: withLoader, change: func(o *enroll.Options) { o.AllowedEvents = []enroll.Listed{{Digest: Digest("loader")}} }},
		"option ROM":             {level: "measured", boot: withROM, fails: fmt.Sprint("PCR 2: ", Digest("option ROM"))},
		"allowed option ROM":     {level: "measured", boot: withROM, change: func(o *enroll.Options) { o.AllowedEvents = []enroll.Listed{{Digest: Digest("option ROM")}} }},
		"log hides option ROM":   {level: "measured", boot: withROM, change: func(*enroll.Options) { m.log = logOf(goodBoot) }, fails: "PCR 2"},
		"debug mode":             {level: "measured", boot: swap(goodBoot, "secure boot", "UEFI Debug Mode"), fails: "debug mode"},
		"log hides debug mode":   {level: "measured", boot: swap(goodBoot, "secure boot", "UEFI Debug Mode"), change: func(*enroll.Options) { m.log = logOf(goodBoot) }, fails: "PCR 7"},
		"DMA protection off":     {level: "measured", boot: withDMA, fails: "DMA protection is off"},
		"allowed DMA":            {level: "measured", boot: withDMA, change: func(o *enroll.Options) { o.AllowedEvents = []enroll.Listed{{Digest: Digest(dmaOff)}} }},
		"no log":                 {level: "measured", boot: goodBoot, change: func(*enroll.Options) { m.log = nil }, fails: "no event log"},
		"ordinary server":        {level: "measured", fails: "PCR 4 "},
		"bank filled by hand":    {level: "measured", boot: slices.DeleteFunc(slices.Clone(goodBoot), func(e event) bool { return e.pcr == 0 }), fails: "no firmware has measured"},
	} {
		t.Run(name, func(t *testing.T) {
			m.boot(t, c.boot)
			o := options()
			if c.change != nil {
				c.change(&o)
			}
			report, err := enroll.Examine(t.Context(), serve(t, m), policyFor(c.level), o)
			if c.fails != "" && (!errors.Is(err, verifier.ErrFailed) || !strings.Contains(err.Error(), c.fails)) {
				t.Fatalf("got %v, want %q", err, c.fails)
			}
			if c.fails == "" && (err != nil || report.Machines[0].Verdict.Level.String() != c.level || !report.Machines[0].Verdict.Virtual || len(report.Warnings) > 0) {
				t.Fatalf("got %+v, %v", report, err)
			}
		})
	}

	t.Run("image is checked under a lower level too", func(t *testing.T) {
		m.boot(t, withROM)
		doc := policyFor("measured")
		doc.Level = "host"
		if _, err := enroll.Examine(t.Context(), serve(t, m), doc, options()); err == nil || !strings.Contains(err.Error(), "PCR 2") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("again", func(t *testing.T) {
		doc := policyFor("measured")
		again := func(boot []event) error {
			m.boot(t, boot)
			report, err := enroll.Examine(t.Context(), serve(t, m), doc, options())
			if err != nil {
				return err
			}
			return report.AddTo(doc)
		}
		if err := errors.Join(again(goodBoot), again(goodBoot), again(swap(goodBoot, "firmware", "update"))); err != nil {
			t.Fatal(err)
		}
		known := doc.Machines[0].Firmware
		if len(doc.Machines) != 1 || len(known) != 2 || known[0].Active(time.Now()) || !known[1].Active(time.Now()) {
			t.Fatalf("after an update: %+v", doc.Machines)
		}
		if known[0].Revoked = true; !strings.Contains(fmt.Sprint(again(goodBoot)), "revokes the firmware") {
			t.Error("enrolled revoked firmware")
		}
		doc.Machines[0].Revoked, doc.Machines[0].AK = true, quotetest.NewSigner().Area()
		if !strings.Contains(fmt.Sprint(again(goodBoot)), "which the policy revokes") {
			t.Error("enrolled a revoked TPM under a new key")
		}
	})

	t.Run("fleet", func(t *testing.T) {
		m.boot(t, nil)
		stranger := newMachine(t, swtpmtest.Options{})
		fleet, doc, o := serve(t, m, stranger, other), policyFor("host"), options()
		o.EKs = listed(other.identity.EKs[2], rsa)
		o.EKs[0].Name = "rack-2"
		report, err := enroll.Examine(t.Context(), fleet, doc, o)
		if err != nil || report.AddTo(doc) != nil || len(doc.Machines) != 2 || doc.Machines[1].Name != "rack-2" || len(report.Warnings) != 1 {
			t.Fatalf("got %+v, %v", report, err)
		}
		o.EKs = append(o.EKs, enroll.Listed{Digest: Digest("down")})
		if _, err := enroll.Examine(t.Context(), fleet, doc, o); err == nil || !strings.Contains(err.Error(), Digest("down").String()) {
			t.Errorf("a missing machine gave %v", err)
		}
		o.EKs = nil
		if _, err := enroll.Examine(t.Context(), fleet, doc, o); err == nil || !strings.Contains(err.Error(), "3 machines") {
			t.Errorf("no choice of machine gave %v", err)
		}
	})

	t.Run("another enclave", func(t *testing.T) {
		m.boot(t, nil)
		m.program = Digest("evil")
		doc := policyFor("host")
		report, err := enroll.Examine(t.Context(), serve(t, m), doc, options())
		if err != nil || len(report.Warnings) != 1 || report.AddTo(doc) != nil || !reflect.DeepEqual(doc.References, policyFor("host").References) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestParseList(t *testing.T) {
	a, b := Digest("a"), Digest("b")
	want := []enroll.Listed{{Digest: a, Name: "rack-1"}, {Digest: b}}
	colons := strings.ReplaceAll(fmt.Sprintf("% X", b[:]), " ", ":")
	for _, text := range []string{
		fmt.Sprintf("%v rack-1\n%v", a, b),
		fmt.Sprintf("\ufeff# fleet\r\n\r\n\"rack 1\";\"sha256:%v\"\r\n;%s # spare\r\n", a, colons),
		fmt.Sprintf("rack-1\t0x%v\r%v,\r", a, b),
	} {
		if got, err := enroll.ParseList([]byte(text), true); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, says := range map[string]string{
		"# nothing": "no digests", fmt.Sprintf("%v %v", a, b): "line 1 has 2", fmt.Sprintf("%v\n%.63s", a, b): "line 2 has no",
		fmt.Sprintf("%v,rack-1,London", a): "2 columns", fmt.Sprintf("7  %v  rack-1", a): "2 columns",
	} {
		if _, err := enroll.ParseList([]byte(text), true); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if got, err := enroll.ParseList(fmt.Appendf(nil, "%v,NIC ROM,2.1", b), false); err != nil || !slices.Equal(got, want[1:]) {
		t.Errorf("a list without names gave %v, %v", got, err)
	}
}

func FuzzParseList(f *testing.F) {
	f.Add(fmt.Appendf(nil, "%v rack-1 # note\n", Digest("a")))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := enroll.ParseList(data, true)
		if (err == nil) == (len(list) == 0) {
			t.Errorf("%v, %v", list, err)
		}
	})
}
