package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/argos/argos/internal/data/publication"
)

// checkPublications checks the chain of each dataset that the policy pins to a
// publisher. The notes may come in any order and repeat, as a mirror collects
// them over many fetches, so that a history that was replaced shows as a fork.
func (a *audit) checkPublications(notes [][]byte, receipts []Receipt) {
	byName := map[string][][]byte{}
	for _, note := range notes {
		if claimed, err := publication.Parse(note); err != nil {
			a.find(Publication, "", 0, "%v", err)
		} else {
			byName[claimed.Name] = append(byName[claimed.Name], note)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if a.doc.Datasets[name].Publisher == "" {
			a.find(Skipped, "", 0, "the policy names no publisher for dataset %s, so its statements were not checked", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.doc.Datasets)) {
		switch publisher := a.doc.Datasets[name].Publisher; {
		case publisher == "":
		case len(byName[name]) == 0:
			a.find(Skipped, "", 0, "the log holds no statement of the publisher of dataset %s", name)
		default:
			chain := a.openChain(name, publisher, byName[name])
			a.checkHistory(name, publisher, chain)
			a.checkReceiptNotes(name, chain, receipts)
		}
	}
}

// withoutReplacedKeys drops the notes that a mirror took before the first one by
// the publisher whom the policy now names. A mirror only grows, so they would
// otherwise fail every audit after a change of key.
func (a *audit) withoutReplacedKeys(logged [][]byte) [][]byte {
	nameOf := func(note []byte) string {
		claimed, _ := publication.Parse(note)
		return claimed.Name
	}
	first, earlier := map[string]int{}, map[string]int{}
	for i, note := range logged {
		name := nameOf(note)
		key, err := publication.ParseKey(a.doc.Datasets[name].Publisher)
		if _, found := first[name]; found || err != nil {
			continue
		}
		if _, err := publication.Open(note, key); err == nil {
			first[name] = i
		}
	}
	var kept [][]byte
	for i, note := range logged {
		if name := nameOf(note); i < first[name] {
			earlier[name]++
		} else {
			kept = append(kept, note)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		a.find(Skipped, "", 0, "dataset %s has %s from before its present publisher's key, which went unchecked", name, count(earlier[name], "statement"))
	}
	return kept
}

// openChain returns the distinct statements that the publisher signed, by version.
func (a *audit) openChain(name, publisher string, notes [][]byte) (chain []publication.Publication) {
	key, err := publication.ParseKey(publisher)
	if err != nil {
		a.find(Publication, "", 0, "dataset %s: %v", name, err)
		return nil
	}
	for _, note := range notes {
		if p, err := publication.Open(note, key); err != nil {
			claimed, _ := publication.Parse(note)
			a.find(Publication, "", 0, "dataset %s, version %d: %v", name, claimed.Version, err)
		} else {
			chain = append(chain, p)
		}
	}
	slices.SortFunc(chain, func(x, y publication.Publication) int {
		return cmp.Or(cmp.Compare(x.Version, y.Version), cmp.Compare(x.Hash().String(), y.Hash().String()))
	})
	return slices.CompactFunc(chain, func(x, y publication.Publication) bool { return x.Hash() == y.Hash() })
}

func (a *audit) checkHistory(name, publisher string, chain []publication.Publication) {
	if len(chain) == 0 {
		return
	}
	dataset, forked := Dataset{Name: name, Publisher: publisher}, false
	for i, p := range chain {
		dataset.Versions = append(dataset.Versions, Version{p.Version, p.Commitment, p.Expires})
		if i == 0 {
			continue
		}
		if before := chain[i-1]; p.Version > before.Version+1 {
			a.find(Gap, "", 0, "dataset %s has no statement between versions %d and %d", name, before.Version, p.Version)
		} else if err := p.CheckAfter(before); err != nil && !forked {
			forked = true
			a.find(Fork, "", 0, "dataset %s: %v", name, err)
		}
	}
	a.Datasets = append(a.Datasets, dataset)
	if first := chain[0]; first.Version > 1 {
		a.find(LateStart, "", 0, "the statements of dataset %s begin at version %d", name, first.Version)
	}
	if err := chain[len(chain)-1].CheckTime(a.At); err != nil {
		a.find(Retired, "", 0, "dataset %s: %v", name, err)
	}
}

// checkReceiptNotes looks for a client that was shown another history.
func (a *audit) checkReceiptNotes(name string, chain []publication.Publication, receipts []Receipt) {
	for _, r := range receipts {
		if r.Verdict == nil || r.Dataset.Name != name || r.Verdict.Dataset.Publisher != a.doc.Datasets[name].Publisher {
			continue
		}
		seen, err := publication.Parse(r.Dataset.Publication)
		if err != nil {
			continue // the verdict shows that it parses
		}
		i, found := slices.BinarySearchFunc(chain, seen.Version, func(p publication.Publication, v uint64) int { return cmp.Compare(p.Version, v) })
		switch {
		case found && chain[i].Hash() != seen.Hash():
			a.find(Fork, "", 0, "%s holds another version %d of dataset %s than the log, and the publisher signed both", r.File, seen.Version, name)
		case !found && i == len(chain):
			a.find(Publication, "", 0, "%s holds version %d of dataset %s, past the last that the server showed", r.File, seen.Version, name)
		}
	}
}
