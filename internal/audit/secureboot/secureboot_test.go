package secureboot_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	. "github.com/argos/argos/internal/audit/secureboot"
	"github.com/argos/argos/internal/test/testenv"
)

func realLog(t *testing.T, name string) (*eventlog.Log, []quote.PCR) {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, "tpm/go-tpm-tools/"+name))
	if err != nil {
		t.Fatal(err)
	}
	log, err := eventlog.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return log, append(log.Replay(quote.SHA1), log.Replay(quote.SHA256)...)
}

func expect(t *testing.T, state State, mode Mode, text string) {
	t.Helper()
	if state.Mode != mode || !strings.Contains(state.String(), text) {
		t.Errorf("got %q, want %s and %q", state, mode, text)
	}
}

func TestRealLogs(t *testing.T) {
	t.Parallel()
	expect(t, Read(realLog(t, "rhel8-uefi.bin")), On, "Microsoft Corporation UEFI CA 2011")
	expect(t, Read(realLog(t, "debian-10.bin")), On, "Debian Secure Boot CA")
	expect(t, Read(realLog(t, "ubuntu-2404-amd-sevsnp.bin")), Off, "off")
	expect(t, Read(realLog(t, "glinux-alex.bin")), Unknown, "negative serial number")
}

func TestOnlyReplayedEventsCount(t *testing.T) {
	t.Parallel()
	log, pcrs := realLog(t, "rhel8-uefi.bin")
	_, otherMachine := realLog(t, "ubuntu-2404-amd-sevsnp.bin")
	expect(t, Read(log, otherMachine), Unknown, "does not lead to PCR 7")
	expect(t, Read(log, pcrs[:1]), Unknown, "no SHA-256 or SHA-1 value")
	expect(t, Read(&eventlog.Log{}, pcrs), Unknown, "with events")

	// The log still replays when a signer is renamed, since the digests stay.
	for _, event := range log.Events {
		copy(event.Data, bytes.ReplaceAll(event.Data, []byte("Red Hat"), []byte("Mad Hat")))
	}
	expect(t, Read(log, pcrs), Unknown, "invalid digest")
}
