//go:build cgo && unix

package softtpm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/tpm"
	"github.com/argos/argos/transcript"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(server *softtpm.Server) *tpm.TPM {
	conn := must(server.Conn())
	defer conn.Close()
	return must(tpm.Open(fmt.Sprint("fd:", must(syscall.Dup(int(conn.Fd()))))))
}

func quoteOnce(state string) transcript.Quote {
	server := must(softtpm.Start(softtpm.Simulator, state, 0))
	defer server.Close()
	client := connect(server)
	defer client.Close()
	must(client.Identity())
	return must(client.Quote(transcript.Head{}))
}

func TestSimulatorKeepsItsIdentity(t *testing.T) {
	state := t.TempDir()
	first, second := quoteOnce(state), quoteOnce(state)
	if first.Key != second.Key || first.Key == quoteOnce(t.TempDir()).Key {
		t.Error("the key does not follow the state folder")
	}
	before := must(quote.Parse(first.Attest)).Clock
	after := must(quote.Parse(second.Attest)).Clock
	if after < before || before < 1e12 {
		t.Errorf("the clock went from %d to %d", before, after)
	}
	if err := os.WriteFile(filepath.Join(state, "tpm-simulator.seed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := softtpm.Start(softtpm.Simulator, state, 0); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged seed gave %v", err)
	}
}

func TestOneSimulatorAtATime(t *testing.T) {
	defer must(softtpm.Start(softtpm.Simulator, "", 0)).Close()
	if _, err := softtpm.Start(softtpm.Simulator, "", 0); err == nil {
		t.Error("a second simulator started")
	}
}

func TestDelayHoldsAQuoteUntilClose(t *testing.T) {
	server := must(softtpm.Start(softtpm.Simulator, "", time.Hour))
	defer server.Close()
	client := connect(server)
	done := make(chan struct{})
	go func() {
		_, _ = client.Quote(transcript.Head{})
		close(done)
	}()
	select {
	case <-done:
		t.Fatal("the quote was not delayed")
	case <-time.After(100 * time.Millisecond):
	}
	server.Close()
	<-done
}

func TestConnectionOutlivesSwtpm(t *testing.T) {
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	server := must(softtpm.Start(chip.Spec(), "", 0))
	defer server.Close()
	client := connect(server)
	defer client.Close()
	before := must(client.Quote(transcript.Head{}))
	chip.Stop()
	if _, err := client.Quote(transcript.Head{}); err == nil {
		t.Fatal("a stopped TPM quoted")
	}
	if _, err := softtpm.Start(chip.Spec(), "", 0); err == nil {
		t.Error("started on a stopped swtpm")
	}
	chip.Restart(t)
	if after := must(client.Quote(transcript.Head{})); after.Key != before.Key {
		t.Error("the key changed")
	}
}
