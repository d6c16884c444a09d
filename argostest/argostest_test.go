//go:build linux

package argostest_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/argos/argos/argostest"
	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
)

var staff = argostest.PIR("staff", "name", "name,team\nada,compilers\nalan,theory\n")

func TestOneCallGivesAClient(t *testing.T) {
	t.Parallel()
	const awkward = `Lovelace, "Ada"`
	c := argostest.NewClient(t, staff, argostest.PSI("names", "alan", awkward))

	answer, err := pir.Get(t.Context(), c, "staff", "alan")
	if err != nil {
		t.Fatal(err)
	}
	if got := answer.Entries[0].Rows; len(got) != 1 || !slices.Equal(got[0], []string{"theory"}) {
		t.Errorf("alan has the rows %q", got)
	}

	result, err := psi.Match(t.Context(), c, "names", []string{"item", awkward})
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Matches) != 1 || result.Matches[0].Item != awkward {
		t.Errorf("the matches are %v", result.Matches)
	}
}

func TestAServerStopsRenewsAndRestarts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := argostest.Start(t, staff)
	c := s.Client()

	s.Stop()
	if _, err := pir.Get(t.Context(), c, "staff", "ada"); !errors.Is(err, client.ErrUnavailable) {
		t.Errorf("a stopped server gave %v", err)
	}

	s.RenewPolicy(time.Hour)
	s.Restart()
	if _, err := pir.Get(t.Context(), c, "staff", "ada"); err != nil {
		t.Fatal(err)
	}
	if serial := c.Policy().Serial(); serial != 2 {
		t.Errorf("the client has the policy of serial %d", serial)
	}
}
