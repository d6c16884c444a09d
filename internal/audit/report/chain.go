package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/argos/argos/transcript"
)

// A run is the signed batches of one start of a monitor.
type run struct {
	start [16]byte
	links []link
}

// A link is what is kept of a batch.
type link struct {
	Moment
	digest, previous transcript.Digest
	size             uint64
	accepted         bool
}

func (r *run) String() string { return fmt.Sprintf("run %x", r.start[:4]) }

// at returns the links with a sequence number, once they are sorted. More than
// one is a fork.
func (r *run) at(sequence uint64) []link {
	from, _ := slices.BinarySearchFunc(r.links, sequence, func(l link, s uint64) int {
		return cmp.Compare(l.Sequence, s)
	})
	to := from
	for to < len(r.links) && r.links[to].Sequence == sequence {
		to++
	}
	return r.links[from:to]
}

// sort puts the links in sequence, and keeps each head's first entry. A head
// comes twice when a mirror copies a log again, or a TPM quotes it again.
func (r *run) sort() {
	slices.SortFunc(r.links, func(x, y link) int {
		return cmp.Or(
			cmp.Compare(x.Sequence, y.Sequence),
			slices.Compare(x.digest[:], y.digest[:]),
			cmp.Compare(x.Entry, y.Entry),
		)
	})
	r.links = slices.CompactFunc(r.links, func(x, y link) bool { return x.digest == y.digest })
}

// addLink keeps a signed batch in its run.
func (m *machine) addLink(c *checked, entry int) {
	head := &c.Batch.Head
	r := m.byStart[head.Start]
	if r == nil {
		r = &run{start: head.Start}
		m.byStart[head.Start] = r
		m.runs = append(m.runs, r)
	}
	r.links = append(r.links, link{
		Moment: Moment{
			Entry:    entry,
			Sequence: head.Sequence,
			Clock:    c.quote.Clock,
			Resets:   c.quote.Resets,
			Restarts: c.quote.Restarts,
		},
		digest:   c.head,
		previous: head.Previous,
		size:     head.Size,
		accepted: c.err == nil,
	})
}

// checkMachines checks and lists the machines that signed a batch, in the policy's order.
func (a *audit) checkMachines() {
	a.activity = make([]uint64, min(activityBins, a.Batches))
	for i := range a.doc.Machines {
		if m := a.machines[a.doc.Machines[i].Key()]; len(m.runs) > 0 {
			a.checkMachine(m)
			a.Machines = append(a.Machines, &m.Machine)
		}
	}
}

func (a *audit) checkMachine(m *machine) {
	for i, r := range m.runs {
		r.sort()
		a.checkStart(m, r, i == 0)
		a.checkChain(m, r)
		if i > 0 {
			a.checkSuccession(m, m.runs[i-1], r)
		}
		m.Runs = append(m.Runs, a.summarize(r))
		m.Batches += len(r.links)
	}
}

// checkStart lets only a machine's first run begin after its batch 0.
func (a *audit) checkStart(m *machine, r *run, firstRun bool) {
	first := r.links[0]
	if first.Sequence == 0 {
		return
	}
	if firstRun {
		a.find(LateStart, m.Name, first.Entry,
			"the log begins at batch %d of %v, so earlier batches were not checked", first.Sequence, r)
		return
	}
	a.find(Gap, m.Name, first.Entry, "%v lacks %s", r, span(0, first.Sequence-1))
}

// checkChain walks a run one sequence number at a time.
func (a *audit) checkChain(m *machine, r *run) {
	var before []link
	for done := 0; done < len(r.links); {
		here := r.at(r.links[done].Sequence)
		a.checkFork(m, r, before, here)
		if before != nil {
			a.checkFollows(m, r, before, here)
		}
		before = here
		done += len(here)
	}
}

// checkFork looks at the heads of one sequence number. A fork that goes on from
// the number before has been reported already.
func (a *audit) checkFork(m *machine, r *run, before, here []link) {
	l := here[0]
	if len(here) == 1 {
		if l.Sequence == 0 && l.previous != (transcript.Digest{}) {
			a.find(Fork, m.Name, l.Entry, "batch 0 of %v follows a head, though it is the first", r)
		}
		return
	}
	if len(before) > 1 && before[0].Sequence+1 == l.Sequence {
		return
	}
	earlier, later := min(l.Entry, here[1].Entry), max(l.Entry, here[1].Entry)
	a.find(Fork, m.Name, later, "the TPM signed %d different heads for batch %d of %v, at entries %d and %d",
		len(here), l.Sequence, r, earlier, later)
}

// checkFollows holds the heads of one sequence number against the last ones before it.
func (a *audit) checkFollows(m *machine, r *run, before, here []link) {
	l := here[0]
	isPrevious := func(b link) bool { return b.digest == l.previous }
	switch {
	case before[0].Sequence+1 != l.Sequence:
		a.find(Gap, m.Name, l.Entry, "%v lacks %s", r, span(before[0].Sequence+1, l.Sequence-1))
	case len(here) == 1 && !slices.ContainsFunc(before, isPrevious):
		a.find(Fork, m.Name, l.Entry,
			"batch %d of %v follows another batch %d than the log's", l.Sequence, r, l.Sequence-1)
	}
	if len(before) == 1 && len(here) == 1 {
		a.checkCounters(m, before[0].Moment, l.Moment, fmt.Sprintf("batch %d of %v", l.Sequence, r))
	}
}

func (a *audit) checkSuccession(m *machine, earlier, later *run) {
	last, first := earlier.links[len(earlier.links)-1], later.links[0]
	if a.checkCounters(m, last.Moment, first.Moment, later.String()) {
		a.find(Restart, m.Name, first.Entry, "the monitor started again, as %v; the TPM counted no reboot", later)
	}
}

// checkCounters reports whether the TPM simply ran on between two quotes. Its
// clock may step back over a reboot, to the value that it last saved.
func (a *audit) checkCounters(m *machine, x, y Moment, where string) (steady bool) {
	switch {
	case y.Resets > x.Resets:
		a.find(Reboot, m.Name, y.Entry, "the machine or its TPM restarted before %s: "+
			"the reset count went from %d to %d", where, x.Resets, y.Resets)
	case y.Resets < x.Resets:
		a.find(Counters, m.Name, y.Entry, "the TPM's reset count fell from %d to %d at %s: "+
			"it was cleared, rolled back or cloned, or the log is out of order", x.Resets, y.Resets, where)
	case y.Restarts > x.Restarts:
		a.find(Restart, m.Name, y.Entry, "the machine resumed from sleep, or made a dynamic launch, before %s: "+
			"the restart count went from %d to %d", where, x.Restarts, y.Restarts)
	case y.Restarts < x.Restarts:
		a.find(Counters, m.Name, y.Entry, "the TPM's restart count fell from %d to %d at %s: "+
			"it was rolled back or cloned, or the log is out of order", x.Restarts, y.Restarts, where)
	case y.Clock < x.Clock:
		a.find(Counters, m.Name, y.Entry, "the TPM's clock went back by %s at %s, with no reboot: "+
			"it was rolled back or cloned, or two monitors shared it", duration(x.Clock-y.Clock), where)
	default:
		return true
	}
	return false
}

// summarize describes a run, and adds its batches to the report's totals.
func (a *audit) summarize(r *run) Run {
	summary := Run{
		Start:   fmt.Sprintf("%x", r.start),
		Batches: len(r.links),
		First:   r.links[0].Moment,
		Last:    r.links[len(r.links)-1].Moment,
	}
	for _, l := range r.links {
		summary.Exchanges += l.size
		a.activity[(l.Entry-1)*len(a.activity)/a.Batches] += l.size
		if l.accepted {
			a.Verified++
			a.Exchanges += l.size
		}
	}
	return summary
}

func span(from, to uint64) string {
	if from == to {
		return fmt.Sprintf("batch %d", from)
	}
	return fmt.Sprintf("batches %d to %d", from, to)
}
