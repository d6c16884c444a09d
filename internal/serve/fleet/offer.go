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
	byShard map[uint32]holding
	workers int
	note    string
	signed  uint64 // the note's version
}

// compare ranks by how much is up, then by the publisher's version, then by workers.
func (c *candidate) compare(o *candidate) int {
	return cmp.Or(cmp.Compare(len(c.byShard)*int(o.shards), len(o.byShard)*int(c.shards)),
		cmp.Compare(c.signed, o.signed), cmp.Compare(c.workers, o.workers))
}

// offer picks the statements to give clients for a service, and says what is
// wrong with each shard that cannot be served.
//
// A published dataset is offered only in the catalog's version, so a worker that
// is behind or ahead is passed over. For workers' own files there is no such
// word: the best candidate is offered, and a shard that exists only in another
// version is shown as it is, for the client to refuse.
func offer(name string, published entry, up []member) (service httpwire.Service, problems []string) {
	service = httpwire.Service{Name: name, Statements: [][]byte{}}
	all := candidates(name, published, up)
	best := &candidate{version: version{shards: max(published.Shards, 1)}}
	if len(all) > 0 {
		best = slices.MaxFunc(all, (*candidate).compare)
	}
	if service.Publication = best.note; published.served() {
		service.Publication, all = published.Note, nil
	}
	for shard := range best.shards {
		h, ok := best.byShard[shard]
		if !ok {
			problem := "no worker serves %s"
			for _, other := range all {
				if h, ok = other.byShard[shard]; ok {
					problem = "%s is held only in another version"
					break
				}
			}
			problems = append(problems, fmt.Sprintf(problem, describeShard(name, shard, best.shards)))
		}
		if ok {
			service.Statements = append(service.Statements, h.encoded)
		}
	}
	return service, problems
}

func candidates(name string, published entry, up []member) (all []*candidate) {
	for _, m := range up {
		for _, h := range m.held {
			current := !h.staged
			if published.served() {
				current = h.commitment == published.commitment() && h.shards == published.Shards
			}
			if h.service != name || !current {
				continue
			}
			i := slices.IndexFunc(all, func(c *candidate) bool { return c.version == h.version })
			if i < 0 {
				i, all = len(all), append(all, &candidate{version: h.version, byShard: map[uint32]holding{}})
			}
			all[i].add(h)
		}
	}
	return all
}

func (c *candidate) add(h holding) {
	if _, ok := c.byShard[h.shard]; !ok {
		c.byShard[h.shard] = h
	}
	if c.workers++; h.note != "" && h.note != c.note {
		if p, err := publication.Parse([]byte(h.note)); err == nil && p.Commitment == c.commitment && p.Version > c.signed {
			c.note, c.signed = h.note, p.Version
		}
	}
}

func describeShard(name string, shard, shards uint32) string {
	if shards == 1 {
		return name
	}
	return fmt.Sprintf("shard %d of %s", shard, name)
}

// names returns the services that the catalog or any of the workers has, in order.
func names(published catalog, members []member) (all []string) {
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
