package psi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/argos/argos/client"
	"github.com/argos/argos/psi"
)

func testSkipping(t *testing.T, c *client.Client) {
	mine := []string{"ask Bob", "020 7946 0019", "", "020 7946 0000", "(020) 7946-0019"}
	got, err := psi.MatchValid(t.Context(), c, "users", mine)
	if err != nil {
		t.Fatal(err)
	}
	want := []psi.Member{{Item: "020 7946 0019", Index: 1, Repeats: []int{4}, Labels: [][]string{{"Grace"}}}}
	if d := cmp.Diff(want, got.Matches); d != "" {
		t.Error(d)
	}
	if len(got.Skipped) != 2 || got.Skipped[0].Index != 0 || got.Skipped[1].Index != 2 {
		t.Errorf("skipped %v", got.Skipped)
	}

	got, err = psi.MatchValid(t.Context(), c, "users", []string{"ask Bob"})
	if err != nil || len(got.Matches) != 0 || len(got.Skipped) != 1 {
		t.Errorf("no valid item: got %+v, %v", got, err)
	}
}

func testHashes(t *testing.T, c *client.Client) {
	const hash = "5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"
	mine := []string{strings.Repeat("0", 40), hash + "\n", strings.ToUpper(hash)}
	got, err := psi.MatchHashes(t.Context(), c, "breached", mine)
	if err != nil {
		t.Fatal(err)
	}
	want := []psi.Member{{Item: hash + "\n", Index: 1, Repeats: []int{2}, Labels: [][]string{{"42"}}}}
	if d := cmp.Diff(want, got.Matches); d != "" {
		t.Error(d)
	}

	for _, notHash := range []string{"password", hash[:32], hash + "00", hash + ":42"} {
		_, err := psi.MatchHashes(t.Context(), c, "breached", []string{hash, notHash})
		if bad, ok := errors.AsType[*psi.ItemError](err); !ok || bad.Index != 1 {
			t.Errorf("%q: got %v", notHash, err)
		}
	}
	if _, err := psi.MatchHashes(t.Context(), c, "small", []string{hash}); err == nil {
		t.Error("hashes were matched against a set of words")
	}
}
