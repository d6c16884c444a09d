//go:build linux

package compat

import (
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

const verifyEvidence = "verify receipt.json --policy policy.yaml --evidence evidence.json"

func TestStoredModelsOpen(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := copyOf(t, "testdata/v2/models")
	f.run(nil, `[{"label":"low","probabilities":[0.01708`, verifyEvidence)

	datasets := map[string]string{}
	for _, name := range []string{"logistic", "boosted", "network"} {
		f.run(nil, "matches", "dataset verify "+name+".argos --source "+name+".onnx")
		datasets[name] = name + ".argos"
	}
	s := testenv.Start(f, testenv.Options{Dir: f.dir, Datasets: datasets})
	f.write("boosted.csv", "x0,x1,x2,x3\n-0.1793,-0.2453,7.0288,-81.1747\n")
	f.write("loan.csv", "income,debt,years\n31000,44000,1\n")
	f.run(s, "\nlow,0.01708", "fhe predict logistic --input row.csv")
	f.run(s, "\n501.32", "fhe predict boosted --input boosted.csv")
	f.run(s, "\ndefaults,", "fhe predict network --input loan.csv")
}

func TestStoredListsOpen(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := copyOf(t, "testdata/v2/lists")
	f.run(nil, `found in "203.0.113.4-203.0.113.9"`, verifyEvidence)
	f.run(nil, "matches", "dataset verify blocks.argos --source blocks.csv")
	f.run(nil, "matches", "dataset verify hosts.argos --source hosts.txt")

	datasets := map[string]string{"blocks": "blocks.argos", "hosts": "hosts.argos"}
	s := testenv.Start(f, testenv.Options{Dir: f.dir, Datasets: datasets})
	f.run(s, "203.0.113.10,wide\n2001:DB8::1,six", "pir get blocks 203.0.113.10 2001:DB8::1")
	f.run(s, "www.xn--bcher-kva.example", "pir get hosts www.xn--bcher-kva.example")
}

// A site of an earlier release goes through the steps of an upgrade, however long ago it expired.
func TestAStoredSiteOpens(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := copyOf(t, "testdata/v2/site")
	f.write("staff.csv", "name,team\nada,compilers\nalan,theory\n")
	f.run(nil, "", "policy add --policy policy.yaml")
	f.run(nil, "serial", "renew .")
	f.run(nil, "version 3", "update . staff=staff.csv")

	s := testenv.Start(f, testenv.Options{State: f.path("state"), Dir: f.dir})
	f.run(s, "", "policy pin staff --publisher "+f.run(nil, "", "key show publisher.key"))
	f.run(s, "alan,theory", "pir get staff alan")
}
