package secureboot

import (
	"strings"
	"testing"

	"github.com/google/go-attestation/attest"
)

func TestPanicIsAdviceToo(t *testing.T) {
	t.Parallel()
	state := interpret(nil, func([]attest.Event) (*attest.SecurebootState, error) { panic("out of\x1b range") })
	if state.Mode != Unknown || !strings.Contains(state.String(), `out of\x1b range`) {
		t.Errorf("got %q", state)
	}
}
