package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/web/httpwire"
)

// A candidate is one version of a service, and the workers' shards of it.
type candidate struct {
	version
	byShard map[uint32]loadedShard
	workers int
	note    string
	signed  uint64 // the note's version
}

// compare ranks by how much is up, then by the publisher's version, then by workers.
func (c *candidate) compare(o *candidate) int {
	return cmp.Or(
		cmp.Compare(len(c.byShard)*int(o.shards), len(o.byShard)*int(c.shards)), // fractions, cross-multiplied
		cmp.Compare(c.signed, o.signed),
		cmp.Compare(c.workers, o.workers),
	)
}

// offer picks the statements to give clients for a service, and says what is
// wrong with each shard that cannot be served.
//
// A published dataset is offered only in the catalog's version, so a worker that
// is behind or ahead is passed over. For workers' own files there is no such
// word: the best candidate is offered, and a shard that exists only in another
// version is shown as it is, for the client to refuse.
func offer(name string, published entry, up []member) (service httpwire.Service, problems []string) {
	all := candidates(name, published, up)
	best := &candidate{version: version{shards: max(published.Shards, 1)}}
	if len(all) > 0 {
		best = slices.MaxFunc(all, (*candidate).compare)
	}

	service = httpwire.Service{Name: name, Statements: [][]byte{}, Publication: best.note}
	fallbacks := all
	if published.served() {
		service.Publication = published.Note
		fallbacks = nil
	}

	for shard := range best.shards {
		if s, ok := best.byShard[shard]; ok {
			service.Statements = append(service.Statements, s.encoded)
			continue
		}
		missing := describeShard(name, shard, best.shards)
		if s, ok := findShard(fallbacks, shard); ok {
			service.Statements = append(service.Statements, s.encoded)
			problems = append(problems, missing+" is held only in another version")
			continue
		}
		problems = append(problems, "no worker serves "+missing)
	}
	return service, problems
}

func findShard(all []*candidate, shard uint32) (loadedShard, bool) {
	for _, c := range all {
		if s, ok := c.byShard[shard]; ok {
			return s, true
		}
	}
	return loadedShard{}, false
}

// candidates groups by version the shards of a service that may be offered.
func candidates(name string, published entry, up []member) []*candidate {
	var all []*candidate
	for _, m := range up {
		for _, s := range m.loaded {
			if s.service != name || !isCurrent(s, published) {
				continue
			}
			i := slices.IndexFunc(all, func(c *candidate) bool { return c.version == s.version })
			if i < 0 {
				i = len(all)
				all = append(all, &candidate{version: s.version, byShard: map[uint32]loadedShard{}})
			}
			all[i].add(s)
		}
	}
	return all
}

// isCurrent takes the catalog's word for a published dataset, and otherwise the worker's.
func isCurrent(s loadedShard, published entry) bool {
	if published.served() {
		return s.commitment == published.commitment() && s.shards == published.Shards
	}
	return !s.staged
}

// add counts one worker's shard, and keeps the newest note that is for this version.
func (c *candidate) add(s loadedShard) {
	c.workers++
	if _, ok := c.byShard[s.shard]; !ok {
		c.byShard[s.shard] = s
	}

	if s.note == "" || s.note == c.note {
		return
	}
	p, err := publication.Parse([]byte(s.note))
	if err == nil && p.Commitment == c.commitment && p.Version > c.signed {
		c.note = s.note
		c.signed = p.Version
	}
}

func describeShard(name string, shard, shards uint32) string {
	if shards == 1 {
		return name
	}
	return fmt.Sprintf("shard %d of %s", shard, name)
}

// serviceNames returns the services that the catalog or any of the workers has, in order.
func serviceNames(published catalog, members []member) (all []string) {
	for name, e := range published {
		if e.served() {
			all = append(all, name)
		}
	}
	for _, m := range members {
		for _, s := range m.Status.Services {
			// What a worker had of a dataset that was since removed does not count.
			if _, removed := published[s.Name]; !removed || m.up() && s.Ready {
				all = append(all, s.Name)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
