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
		claimed, err := publication.Parse(note)
		if err != nil {
			a.find(Publication, "", 0, "%v", err)
			continue
		}
		byName[claimed.Name] = append(byName[claimed.Name], note)
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if a.doc.Datasets[name].Publisher == "" {
			a.find(Skipped, "", 0,
				"the policy names no publisher for dataset %s, so its statements were not checked", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.doc.Datasets)) {
		publisher := a.doc.Datasets[name].Publisher
		if publisher == "" {
			continue
		}
		if len(byName[name]) == 0 {
			a.find(Skipped, "", 0, "the log holds no statement of the publisher of dataset %s", name)
			continue
		}
		chain := a.openChain(name, publisher, byName[name])
		a.checkHistory(name, publisher, chain)
		a.checkReceiptNotes(name, publisher, chain, receipts)
	}
}

// withoutReplacedKeys drops the notes that a mirror took before the first one by
// the publisher whom the policy now names. A mirror only grows, so they would
// otherwise fail every audit after a change of key.
func (a *audit) withoutReplacedKeys(logged [][]byte) [][]byte {
	first := a.firstByPublisher(logged)
	dropped := map[string]int{}
	var kept [][]byte
	for i, note := range logged {
		if name := claimedName(note); i < first[name] {
			dropped[name]++
		} else {
			kept = append(kept, note)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		a.find(Skipped, "", 0, "dataset %s has %s from before its present publisher's key, which went unchecked",
			name, count(dropped[name], "statement"))
	}
	return kept
}

// firstByPublisher returns the index of each dataset's first note by the publisher whom the policy names.
func (a *audit) firstByPublisher(notes [][]byte) map[string]int {
	first := map[string]int{}
	for i, note := range notes {
		name := claimedName(note)
		if _, found := first[name]; found {
			continue
		}
		key, err := publication.ParseKey(a.doc.Datasets[name].Publisher)
		if err != nil {
			continue
		}
		if _, err := publication.Open(note, key); err == nil {
			first[name] = i
		}
	}
	return first
}

// claimedName returns the dataset that a note says it is about. checkPublications
// reports a note that does not parse.
func claimedName(note []byte) string {
	claimed, _ := publication.Parse(note)
	return claimed.Name
}

// openChain returns the distinct statements that the publisher signed, by version.
func (a *audit) openChain(name, publisher string, notes [][]byte) (chain []publication.Publication) {
	key, err := publication.ParseKey(publisher)
	if err != nil {
		a.find(Publication, "", 0, "dataset %s: %v", name, err)
		return nil
	}
	for _, note := range notes {
		p, err := publication.Open(note, key)
		if err != nil {
			claimed, _ := publication.Parse(note)
			a.find(Publication, "", 0, "dataset %s, version %d: %v", name, claimed.Version, err)
			continue
		}
		chain = append(chain, p)
	}

	slices.SortFunc(chain, func(x, y publication.Publication) int {
		return cmp.Or(cmp.Compare(x.Version, y.Version), cmp.Compare(x.Hash().String(), y.Hash().String()))
	})
	return slices.CompactFunc(chain, func(x, y publication.Publication) bool { return x.Hash() == y.Hash() })
}

// checkHistory lists a dataset's versions, and looks for what is wrong with their order and dates.
func (a *audit) checkHistory(name, publisher string, chain []publication.Publication) {
	if len(chain) == 0 {
		return
	}
	dataset := Dataset{Name: name, Publisher: publisher}
	for _, p := range chain {
		version := Version{Version: p.Version, Commitment: p.Commitment, Expires: p.Expires}
		dataset.Versions = append(dataset.Versions, version)
	}
	a.Datasets = append(a.Datasets, dataset)

	a.checkVersionsFollow(name, chain)
	if first := chain[0]; first.Version > 1 {
		a.find(LateStart, "", 0, "the statements of dataset %s begin at version %d", name, first.Version)
	}
	if err := chain[len(chain)-1].CheckTime(a.At); err != nil {
		a.find(Retired, "", 0, "dataset %s: %v", name, err)
	}
}

// checkVersionsFollow reports every gap, and the first fork.
func (a *audit) checkVersionsFollow(name string, chain []publication.Publication) {
	forked := false
	for i := 1; i < len(chain); i++ {
		before, p := chain[i-1], chain[i]
		if p.Version > before.Version+1 {
			a.find(Gap, "", 0,
				"dataset %s has no statement between versions %d and %d", name, before.Version, p.Version)
			continue
		}
		if err := p.CheckAfter(before); err != nil && !forked {
			forked = true
			a.find(Fork, "", 0, "dataset %s: %v", name, err)
		}
	}
}

// checkReceiptNotes looks for a client that was shown another history.
func (a *audit) checkReceiptNotes(name, publisher string, chain []publication.Publication, receipts []Receipt) {
	byVersion := func(p publication.Publication, version uint64) int { return cmp.Compare(p.Version, version) }
	for _, r := range receipts {
		if r.Verdict == nil || r.Dataset.Name != name || r.Verdict.Dataset.Publisher != publisher {
			continue
		}
		seen, err := publication.Parse(r.Dataset.Publication)
		if err != nil {
			continue // the verdict shows that it parses
		}

		i, found := slices.BinarySearchFunc(chain, seen.Version, byVersion)
		switch {
		case found && chain[i].Hash() != seen.Hash():
			a.find(Fork, "", 0, "%s holds another version %d of dataset %s than the log, and the publisher signed both",
				r.File, seen.Version, name)
		case !found && i == len(chain):
			a.find(Publication, "", 0, "%s holds version %d of dataset %s, past the last that the server showed",
				r.File, seen.Version, name)
		}
	}
}
