package psi_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/psi"
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("long: run without -short")
	}
}

func numbered(from, to int) (items []string) {
	for i := from; i < to; i++ {
		items = append(items, fmt.Sprintf("item-%d", i))
	}
	return items
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "set.argos")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// encode takes each item's label after a tab, if the header has a column for it.
func encode(t *testing.T, h dataset.Header, items ...string) []byte {
	h.Kind = dataset.Set
	var records []dataset.Record
	for _, item := range items {
		key, label, labelled := strings.Cut(item, "\t")
		record := dataset.Record{Key: []byte(key)}
		if labelled {
			record.Value = dataset.AppendCell(nil, label)
		}
		records = append(records, record)
	}
	data, err := dataset.Encode(h, dataset.Salt{1}, records)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func plain(t *testing.T, items []string) string {
	return save(t, encode(t, dataset.Header{}, items...))
}

func matched(result *psi.Result) (items []string) {
	for _, member := range result.Matches {
		items = append(items, member.Item)
	}
	return items
}

func checkMatch(t *testing.T, c *client.Client, name string, mine, want []string) {
	t.Helper()
	result, err := psi.Match(t.Context(), c, name, mine)
	if err != nil {
		t.Fatal(err)
	}
	if got := matched(result); !slices.Equal(got, want) {
		t.Errorf("%d items in %s: %d matched, want %d", len(mine), name, len(got), len(want))
	}
}

func TestMatch(t *testing.T) {
	users := dataset.Header{Columns: []dataset.Column{{Name: "Name"}}, Normalize: "phone", Region: "GB"}
	breached := dataset.Header{Columns: []dataset.Column{{Name: "count"}}, Normalize: "hibp"}
	datasets := map[string]string{
		"small":    plain(t, numbered(0, 100)),
		"empty":    plain(t, nil),
		"users":    save(t, encode(t, users, "+442079460018\tAda", "+442079460019\tGrace")),
		"breached": save(t, encode(t, breached, "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8\t42")),
	}
	if !testing.Short() {
		datasets["large"] = plain(t, numbered(0, 50_000))
	}
	s := testenv.Start(t, testenv.Options{Datasets: datasets})

	t.Run("sizes", func(t *testing.T) {
		skipIfShort(t)
		var runs [][]*client.Result
		c := s.Client(client.OnVerified(func(run []*client.Result) { runs = append(runs, run) }))
		checkMatch(t, c, "large", numbered(35_000, 65_000), numbered(35_000, 50_000))
		if len(runs) != 1 || len(runs[0]) != 1 || len(runs[0][0].Outputs) != 25 {
			t.Error("30,000 items did not go as one exchange of 25 calls")
		}
		checkMatch(t, c, "small", numbered(-500, 500), numbered(0, 100))
		checkMatch(t, c, "small", numbered(99, 100), numbered(99, 100))
		checkMatch(t, c, "small", nil, nil)
		checkMatch(t, c, "empty", numbered(0, 10), nil)
		checkMatch(t, c, "empty", nil, nil)
	})

	t.Run("labels and repeats", func(t *testing.T) {
		mine := []string{"020 7946 0000", "020 7946 0019", "+44 20 7946 0018", "(020) 7946-0019"}
		got, err := psi.Match(t.Context(), s.Client(), "users", mine)
		if err != nil {
			t.Fatal(err)
		}
		want := &psi.Result{Columns: []string{"Name"}, Matches: []psi.Member{
			{Item: "020 7946 0019", Index: 1, Repeats: []int{3}, Labels: [][]string{{"Grace"}}},
			{Item: "+44 20 7946 0018", Index: 2, Labels: [][]string{{"Ada"}}},
		}}
		if d := cmp.Diff(want, got); d != "" {
			t.Error(d)
		}
	})

	t.Run("bad items", func(t *testing.T) {
		_, err := psi.Match(t.Context(), s.Client(), "users", []string{"020 7946 0018", "4.41E+11"})
		if bad, ok := errors.AsType[*psi.ItemError](err); !ok || bad.Index != 1 {
			t.Errorf("got %v", err)
		}
	})

	t.Run("skipping", func(t *testing.T) { testSkipping(t, s.Client()) })
	t.Run("hashes", func(t *testing.T) { testHashes(t, s.Client()) })

	t.Run("examples", func(t *testing.T) {
		t.Setenv("ARGOS_SERVER", s.URL)
		t.Setenv("ARGOS_POLICY", s.PolicyPath)
		out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		stdout := os.Stdout
		os.Stdout = out
		ExampleMatch()
		ExampleMatchHashes()
		os.Stdout = stdout
		got, _ := io.ReadAll(io.NewSectionReader(out, 0, 1000))
		if string(got) != "020 7946 0018 is Ada\nseen 42 times\n" {
			t.Errorf("they printed %q", got)
		}
	})

	t.Run("evidence", func(t *testing.T) {
		var x evidence.Exchange
		c := s.Client(client.KeepInputs(), client.OnVerified(func(run []*client.Result) {
			x = evidence.Exchange{
				Statement: run[0].Receipt.Statement,
				Inputs:    run[0].Inputs,
				Outputs:   run[0].Outputs,
				Secret:    run[0].Secret,
			}
		}))
		checkMatch(t, c, "small", numbered(99, 101), numbered(99, 100))
		account, err := evidence.Open([]evidence.Exchange{x})
		asked := strings.HasSuffix(account.Asked, "\nitem-99\nitem-100")
		if err != nil || !asked || account.Answered != "1 of them\nitem-99" {
			t.Fatalf("got %+v, %v", account, err)
		}
		honest := x.Secret
		otherSeed := bytes.Clone(honest)
		otherSeed[1] ^= 1
		for name, secret := range map[string][]byte{
			"another item":  bytes.Replace(honest, []byte("item-100"), []byte("item-001"), 1),
			"an item less":  honest[:len(honest)-len("item-100")-1],
			"an item more":  dataset.AppendCell(bytes.Clone(honest), "item-1"),
			"an item twice": dataset.AppendCell(bytes.Clone(honest), "item-99"),
			"another seed":  otherSeed,
			"cut short":     honest[:10],
		} {
			x.Secret = secret
			if account, err := evidence.Open([]evidence.Exchange{x}); err == nil {
				t.Errorf("%s: opened as %+v", name, account)
			}
		}
	})
}
