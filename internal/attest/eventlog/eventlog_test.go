package eventlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/argos/argos/internal/attest/quote"
)

func pack(fields ...any) (b []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		b, _ = binary.Append(b, binary.LittleEndian, field)
	}
	return b
}

var header = pack(uint32(0), NoAction, [20]byte{}, uint32(33),
	"Spec ID Event03\x00", uint64(0), uint32(1), quote.SHA256, uint16(32), uint8(0))

func event(pcr uint32, kind Type, data string) []byte {
	return pack(pcr, kind, uint32(1), quote.SHA256, sha256.Sum256([]byte(data)), uint32(len(data)), data)
}

func extended(pcr uint8, last byte, data ...string) quote.PCR {
	value := [32]byte{31: last}
	for _, d := range data {
		value = sha256.Sum256(pack(value, sha256.Sum256([]byte(d))))
	}
	return quote.PCR{Bank: quote.SHA256, Index: pcr, Value: value[:]}
}

func parse(t *testing.T, records ...[]byte) *Log {
	t.Helper()
	log, err := Parse(slices.Concat(header, slices.Concat(records...)))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestCompare(t *testing.T) {
	const nul = "\x00\x00\x00\x00"
	ones := bytes.Repeat([]byte{0xff}, 32)
	fromLocality3 := event(0, NoAction, "StartupLocality\x00\x03")
	pcrMapping := event(0xff, txtPCRMapping, "")
	for name, test := range map[string]struct {
		log  *Log
		pcr  quote.PCR
		want Outcome
	}{
		"plain":        {parse(t, event(4, 5, "a"), event(4, 5, "b")), extended(4, 0, "a", "b"), Matches},
		"reordered":    {parse(t, event(4, 5, "b"), event(4, 5, "a")), extended(4, 0, "a", "b"), Differs},
		"relabelled":   {parse(t, event(4, NoAction, "a"), event(4, 5, "b")), extended(4, 0, "a", "b"), Differs},
		"zero padding": {parse(t, event(4, separator, nul), make([]byte, 999)), extended(4, 0, nul), Matches},
		"0xff padding": {parse(t, event(4, separator, nul), ones), extended(4, 0, nul), Matches},
		"locality":     {parse(t, fromLocality3, event(0, 8, "a")), extended(0, 3, "a"), Matches},
		"H-CRTM":       {parse(t, event(0, efiHCRTM, "HCRTM")), extended(0, 4, "HCRTM"), Matches},
		"dynamic":      {parse(t, pcrMapping, event(17, 0x402, "a")), extended(17, 0, "a"), Matches},
		"no events":    {parse(t, event(0, 8, "a")), extended(4, 0, "hidden"), Unlogged},
		"never used":   {parse(t, event(0, 8, "a")), extended(4, 0), Untouched},
		"no launch":    {parse(t), quote.PCR{Bank: quote.SHA256, Index: 17, Value: ones}, Untouched},
		"all ones":     {parse(t), quote.PCR{Bank: quote.SHA256, Index: 4, Value: ones}, Unlogged},
		"exit left out": {
			parse(t, event(5, 5, "a")),
			extended(5, 0, "a", "Exit Boot Services Invocation", "Exit Boot Services Returned with Success"),
			MatchesAfterExit,
		},
	} {
		if got, _ := test.log.Compare(test.pcr); got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
		err := test.log.Check([]quote.PCR{test.pcr})
		if errors.Is(err, ErrMismatch) != (test.want == Differs || test.want == Unlogged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMalformed(t *testing.T) {
	good := event(4, 5, "action")
	for want, record := range map[string][]byte{
		"names PCR 24":      event(24, 5, "a"),
		"claims 99 digests": pack(uint32(4), uint32(5), uint32(99)),
		"does not declare":  pack(uint32(4), uint32(5), uint32(1), quote.SHA1, [20]byte{1}),
		"two sha256 digests": pack(uint32(4), uint32(5), uint32(2),
			quote.SHA256, [32]byte{}, quote.SHA256, [32]byte{1}),
		"locality": event(0, NoAction, "StartupLocality\x00\x09"),
	} {
		_, err := Parse(slices.Concat(header, record))
		if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for n := 1; n < len(good); n++ {
		if _, err := Parse(slices.Concat(header, good[:n])); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
}

func TestSummary(t *testing.T) {
	wide := func(s string) []uint16 { return utf16.Encode([]rune(s)) }
	variable := pack([16]byte{}, uint64(10), uint64(1), wide("SecureBoot"), uint8(1))
	image := pack([4]uint64{0, 7, 0, 16}, [2]uint16{0x404, 16}, wide(`\a.efi`))
	escapingImage := pack([4]uint64{0, 7, 0, 12}, [2]uint16{0x404, 12}, wide("\x1b[2J"))
	for want, e := range map[string]Event{
		"SecureBoot = 01":              {Type: efiVariableConfig, Data: variable},
		`\a.efi (image of 7 bytes)`:    {Type: efiApplication, Data: image},
		`\x1b[2J (image of 7 bytes)`:   {Type: efiApplication, Data: escapingImage},
		"1.0":                          {Type: 8, Data: pack(wide("1.0\x00"))},
		`two\nlines`:                   {Type: 13, Data: []byte("two\nlines\x00")},
		strings.Repeat("a", 200) + "…": {Type: 13, Data: bytes.Repeat([]byte("a"), 999)},
	} {
		if got := e.Summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDevicePath(t *testing.T) {
	node := func(kind nodeKind, fields ...any) []byte {
		body := pack(fields...)
		return pack(kind, uint16(4+len(body)), body)
	}
	card := pack(node(acpiNode, uint32(0x0a0341d0), uint32(0)), node(pciNode, uint8(1), uint8(0x1c)))
	guid := pack(uint32(0x7c04a583), uint16(0x9e3e), uint16(0x4f1c), "\xad\x65\xe0\x52\x68\xd0\xb4\xd1")
	for want, path := range map[string][]byte{
		"PciRoot(0x0)/Pci(0x1c,0x1)/Offset(0x10,0xff)": pack(card, node(offsetNode, uint32(0), [2]uint64{16, 255})),
		"FvFile(7C04A583-9E3E-4F1C-AD65-E05268D0B4D1)": pack(node(firmwareFileNode, guid), node(endNode), card),
		"Path(3,99)/Path(1,1)":                         pack(node(0x6303), node(pciNode, uint8(1))),
		`Uri(a\r\nb)`:                                  node(uriNode, "a\r\nb"),
		"":                                             pack(pciNode, uint16(0), card),
	} {
		e := Event{Type: efiBootDriver, Data: pack([4]uint64{3: uint64(len(path))}, path)}
		if got := e.DevicePath(); got != want || !strings.Contains(e.String(), want) {
			t.Errorf("got %q in %q, want %q", got, e, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(slices.Concat(header, event(7, efiVariableConfig, string(pack([16]byte{}, uint64(1), uint64(1), "a\x00b"))),
		event(4, efiApplication, string(pack([4]uint64{3: 6}, [3]uint16{0x404, 6, 'a'})))))
	f.Add(pack(uint32(0), eventTag, [20]byte{}, uint32(9), uint32(1), uint32(1), "a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		log, err := Parse(data)
		if err != nil {
			return
		}
		for _, bank := range log.Banks {
			if err := log.Check(log.Replay(bank)); err != nil {
				t.Error(err)
			}
		}
		for _, e := range log.Events {
			if strings.ContainsFunc(e.String(), unicode.IsControl) {
				t.Errorf("%q would act on a terminal", e)
			}
		}
	})
}
