// Package cuckoo gives each item one of its three bins. [Place] does so with a fixed amount of work.
//
// The bins come from an OPRF reply that is not yet verified. A server that guessed some items could
// forge it to make them collide, so the steps taken here depend only on the number of items.
package cuckoo

import "crypto/subtle"

const (
	// Tables is the number of tables. An item has one candidate bin in each.
	Tables = 3
	// Bins is the number of bins in a table.
	Bins = 2048
	// Capacity is the most items for which FailureLog2 holds.
	Capacity = 4000
	// FailureLog2 bounds log2 of the probability that an item with random bins is left out. The
	// tests derive it.
	FailureLog2 = -55

	// Nowhere is the place of an item that was left out.
	Nowhere = Tables * Bins

	// maxCore is how many items may remain after peeling.
	maxCore = 32
	// unreachable is longer than any chain of evictions.
	unreachable = maxCore + 1
)

// Place returns table·Bins + bin for each item, no two alike, or Nowhere.
func Place(candidates [][Tables]uint16) []int {
	// Steps with nothing to do act on an extra item, whose bins are all Nowhere.
	idle := len(candidates)
	p := placement{
		idle: idle,
		bins: make([][Tables]int, idle+1),
		home: make([]int, idle+1),
	}
	for item := range p.home {
		p.home[item] = Nowhere
	}
	for item, bins := range candidates {
		for table, bin := range bins {
			p.bins[item][table] = table*Bins + int(bin)
		}
	}
	p.bins[idle] = [Tables]int{Nowhere, Nowhere, Nowhere}

	p.peel()
	p.match(p.core())
	return p.home[:idle]
}

type placement struct {
	idle int           // the extra item
	bins [][Tables]int // that each item may take, as table·Bins + bin
	home []int         // the one that it has
}

func equal(a, b int) int { return subtle.ConstantTimeEq(int32(a), int32(b)) }

// peel places every item that comes to be the only one left that wants some bin. A bin reaches that
// state at most once, so one step a bin is enough.
func (p *placement) peel() {
	// count has how many unplaced items want each bin, and xor the XOR of their numbers: when the count
	// is 1, that is the item. stack has the bins whose count has reached 1.
	var count, xor, stack [Nowhere + 1]int
	for item, bins := range p.bins[:p.idle] {
		for _, bin := range bins {
			count[bin]++
			xor[bin] ^= item
		}
	}

	top := 0
	for bin := range Nowhere {
		stack[top] = bin
		top += equal(count[bin], 1)
	}

	for range Nowhere {
		popped := 1 - equal(top, 0)
		top -= popped
		single := stack[top]
		live := popped & equal(count[single], 1)
		item := subtle.ConstantTimeSelect(live, xor[single], p.idle)
		p.home[item] = subtle.ConstantTimeSelect(live, single, Nowhere)
		for _, bin := range p.bins[item] {
			count[bin]--
			xor[bin] ^= item
			stack[top] = bin
			top += live & equal(count[bin], 1)
		}
	}
}

// core returns the first maxCore items that peeling left, padded with the idle one.
func (p *placement) core() []int {
	var core [maxCore + 1]int
	for i := range core {
		core[i] = p.idle
	}
	found := 0
	for item, home := range p.home[:p.idle] {
		left := equal(home, Nowhere) & (1 - equal(found, maxCore))
		core[found] = subtle.ConstantTimeSelect(left, item, p.idle)
		found += left
	}
	return core[:maxCore]
}

// match inserts each item of the core along a shortest chain of evictions, so it places them all
// whenever that is possible. None of them wants a bin that peeling filled.
func (p *placement) match(core []int) {
	var owner, distance [Nowhere + 1]int // distance: the evictions that would free a bin
	for bin := range owner {
		owner[bin] = p.idle
	}
	nearest := func(item int) int {
		best := p.bins[item][0]
		for _, bin := range p.bins[item][1:] {
			keep := subtle.ConstantTimeLessOrEq(distance[best], distance[bin])
			best = subtle.ConstantTimeSelect(keep, best, bin)
		}
		return best
	}

	for placed, item := range core {
		// Find the distance of every taken bin, by Bellman and Ford's method.
		for _, other := range core[:placed] {
			distance[p.home[other]] = unreachable
		}
		for range placed {
			for _, other := range core[:placed] {
				through := distance[nearest(other)]
				distance[p.home[other]] = through + 1 - equal(through, unreachable)
			}
		}

		// Follow the chain. Once it has ended, the idle item takes the remaining steps.
		for range placed + 1 {
			bin := nearest(item)
			bin = subtle.ConstantTimeSelect(equal(distance[bin], unreachable), Nowhere, bin)
			p.home[item] = bin
			item, owner[bin] = owner[bin], item
			owner[Nowhere] = p.idle
		}
	}
}
