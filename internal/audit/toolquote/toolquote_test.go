package toolquote

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/test/quotetest"
)

// A value of digits alone, which YAML would read as a number.
var (
	digits = strings.Repeat("12", 20)
	one    = []quote.PCR{{Bank: quote.SHA1, Index: 17, Value: bytes.Repeat([]byte{0x12}, 20)}}
)

var pcrFiles = []string{
	"  sha1:\n    17: 0x" + digits + "\n  sha256:\n",
	"\ufeffquoted: ff54\r\nsignature:\r\n  alg: ecdsa\r\n" +
		"pcrs:\r\n  SHA-1:\r\n    17 : " + digits + "\r\ncalcDigest: 00\r\n",
	`{"sha1": {"17": "` + digits + `"}}`,
	"\x00\x00\x00\x01\x00\x04\x03\x00\x00\x02" + "\x00\x00\x00\x01" +
		"\x00\x00\x00\x01\x00\x14" + string(one[0].Value),
	"\x01\x00\x00\x00\x04\x00\x03\x00\x00\x02" + strings.Repeat("\x00", 122) + "\x01\x00\x00\x00" +
		"\x01\x00\x00\x00\x14\x00" + string(one[0].Value) + strings.Repeat("\x00", 506),
}

func TestParsePCRs(t *testing.T) {
	for _, file := range append(pcrFiles, string(one[0].Value)) {
		got, err := ParsePCRs([]byte(file), []quote.Register{one[0].Register()})
		if err != nil || !reflect.DeepEqual(got, one) {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
	for file, want := range map[string]string{
		"":                     "no PCR values",
		"# nothing\n":          "no PCR values",
		"sha1:\n  0: 0x1234\n": "has 2 bytes, not 20",
		"sha1:\n  0: xyz\n":    "line 2: the value of PCR 0",
		"sha1:\n  24: 00\n":    `"24" is not a PCR number`,
		"0: 00\n":              `"0" is not a PCR bank`,
		pcrFiles[4][:600]:      "its 600 bytes",
		fmt.Sprintf("sha1:\n  0: %s\n  00: %[1]s\n", digits):            "given twice",
		fmt.Sprintf("sha1:\n  0: %s\nsha265:\n  1: %[1]s\n", digits):    `"sha265" is not a PCR bank`,
		fmt.Sprintf("sha1:\n  0: %s\n---\nsha1:\n  1: %[1]s\n", digits): "second YAML document",
	} {
		if _, err := ParsePCRs([]byte(file), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	logOf := func(indexes ...uint8) *eventlog.Log {
		log := &eventlog.Log{Banks: []quote.Bank{quote.SHA256}}
		for _, index := range indexes {
			log.Events = append(log.Events, eventlog.Event{
				PCR:     index,
				Type:    5,
				Data:    []byte("an action"),
				Digests: []eventlog.Digest{{Bank: quote.SHA256, Value: quote.SHA256.Sum([]byte{index})}},
			})
		}
		return log
	}
	pcrs := logOf(0, 4, 10, 17, 18).Replay(quote.SHA256)
	wrong := quote.PCR{Bank: quote.SHA256, Index: 4, Value: make([]byte, 32)}
	unquoted := quote.PCR{Bank: quote.SHA256, Index: 7, Value: wrong.Value}
	changed := slices.Replace(slices.Clone(pcrs), 1, 2, wrong)
	sha1Log := &eventlog.Log{Banks: []quote.Bank{quote.SHA1}}
	signer := quotetest.NewSigner()
	key, _ := ParseKey(signer.Area())
	attest := quotetest.Attest(nil, tpm2.TPMSClockInfo{}, pcrs)

	for name, test := range map[string]struct {
		Evidence
		want error
		says string
	}{
		"firmware's log":      {Evidence: Evidence{Log: logOf(0, 4), Reference: pcrs}},
		"launch's log":        {Evidence: Evidence{Log: logOf(17, 18)}},
		"events removed":      {Evidence{Log: logOf(0)}, eventlog.ErrMismatch, "PCR 4"},
		"launch's removed":    {Evidence{Log: logOf(17)}, eventlog.ErrMismatch, "PCR 18"},
		"event added":         {Evidence{Log: logOf(0, 4, 4)}, eventlog.ErrMismatch, "EV_ACTION an action"},
		"log of another bank": {Evidence{Log: sha1Log}, eventlog.ErrMismatch, "no sha256 digests"},
		"other reference": {
			Evidence{Log: logOf(0, 4), Reference: []quote.PCR{wrong}}, ErrReference, "EV_ACTION an action",
		},
		"unquoted reference":   {Evidence{Reference: []quote.PCR{unquoted}}, ErrReference, "PCR 7"},
		"reference's own bank": {Evidence{Reference: one}, ErrReference, "sha1 PCR 17"},
		"changed value":        {Evidence{Log: logOf(0, 4), PCRs: changed}, quote.ErrPCRDigest, "PCR 4 is 0000"},
		"other nonce":          {Evidence{Nonce: []byte{1}}, quote.ErrNonce, ""},
	} {
		test.Key = key
		test.Quotes = []Signed{{attest, signer.Sign(attest)}}
		if test.PCRs == nil {
			test.PCRs = pcrs
		}
		if _, err := test.Check(); !errors.Is(err, test.want) || !strings.Contains(fmt.Sprint(err), test.says) {
			t.Errorf("%s: got %v, want %v with %q", name, err, test.want, test.says)
		}
	}
}

func TestUnquotedEventCannotExcuseRemovedOnes(t *testing.T) {
	event := func(index uint8) eventlog.Event {
		return eventlog.Event{PCR: index, Digests: []eventlog.Digest{{Bank: quote.SHA256, Value: make([]byte, 32)}}}
	}
	log := &eventlog.Log{Banks: []quote.Bank{quote.SHA256}, Events: []eventlog.Event{event(4), event(14)}}
	pcrs := log.Replay(quote.SHA256)
	log.Events[0] = event(19)
	if _, err := Compare(pcrs, log, nil); !errors.Is(err, eventlog.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestQuotesMustBeOfOneBoot(t *testing.T) {
	signer := quotetest.NewSigner()
	key, _ := quote.ParseKey(signer.Area())
	e := Evidence{Key: key, PCRs: one}
	for resets := range uint32(2) {
		attest := quotetest.Attest(nil, tpm2.TPMSClockInfo{ResetCount: resets}, one)
		e.Quotes = append(e.Quotes, Signed{attest, signer.Sign(attest)})
	}
	if _, err := e.Check(); err == nil || !strings.Contains(err.Error(), "different boots") {
		t.Errorf("got %v", err)
	}
}

func FuzzFiles(f *testing.F) {
	for _, file := range pcrFiles {
		f.Add([]byte(file))
	}
	area := quotetest.NewSigner().Area()
	f.Add(area)
	key, _ := ParseKey(area)
	attest := quotetest.Attest(nil, tpm2.TPMSClockInfo{}, one)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParseKey(data)
		_, _ = ParseLog(data)
		pcrs, _ := ParsePCRs(data, []quote.Register{one[0].Register()})
		for _, pcr := range pcrs {
			if len(pcr.Value) != pcr.Bank.Size() || len(pcr.Value) == 0 {
				t.Errorf("accepted %v", pcr)
			}
		}
		if _, err := (Evidence{Key: key, Quotes: []Signed{{attest, data}}, PCRs: one}).Check(); err == nil {
			t.Error("accepted a quote that nobody signed")
		}
	})
}
