package cuckoo

import (
	"math"
	"math/rand/v2"
	"testing"
)

func randomCandidates(random *rand.Rand, items, bins int) [][Tables]uint16 {
	candidates := make([][Tables]uint16, items)
	for i := range candidates {
		for table := range Tables {
			candidates[i][table] = uint16(random.IntN(bins))
		}
	}
	return candidates
}

// countPlaced also checks that the placement is a valid one.
func countPlaced(t *testing.T, candidates [][Tables]uint16) int {
	t.Helper()
	taken := map[int]bool{}
	for item, home := range Place(candidates) {
		if home == Nowhere {
			continue
		}
		if taken[home] || int(candidates[item][home/Bins]) != home%Bins {
			t.Fatalf("item %d is in bin %d, which is taken or not its own", item, home)
		}
		taken[home] = true
	}
	return len(taken)
}

// largestMatching is Kuhn's algorithm.
func largestMatching(candidates [][Tables]uint16) (size int) {
	owner := map[int]int{}
	var insert func(item int, seen map[int]bool) bool
	insert = func(item int, seen map[int]bool) bool {
		for table, bin := range candidates[item] {
			place := table*Bins + int(bin)
			if seen[place] {
				continue
			}
			seen[place] = true
			if other, taken := owner[place]; !taken || insert(other, seen) {
				owner[place] = item
				return true
			}
		}
		return false
	}
	for item := range candidates {
		if insert(item, map[int]bool{}) {
			size++
		}
	}
	return size
}

func TestPlacesEveryItem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, items := range []int{0, 1, 2, 100, Capacity} {
		for range 40 {
			if got := countPlaced(t, randomCandidates(random, items, Bins)); got != items {
				t.Fatalf("placed %d of %d", got, items)
			}
		}
	}
}

func TestCrowdedItemsGetALargestMatching(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	trials := 1000
	if testing.Short() {
		trials = 100
	}
	for range trials {
		candidates := randomCandidates(random, 1+random.IntN(maxCore), 1+random.IntN(12))
		if got, want := countPlaced(t, candidates), largestMatching(candidates); got != want {
			t.Fatalf("placed %d, where %d fit: %v", got, want, candidates)
		}
	}
}

func TestForgedCollisionsLeaveItemsOut(t *testing.T) {
	if got := countPlaced(t, make([][Tables]uint16, Capacity)); got != Tables {
		t.Errorf("placed %d items that share their %d bins", got, Tables)
	}
}

func logFactorial(n int) float64 {
	v, _ := math.Lgamma(float64(n + 1))
	return v
}

func logChoose(n, k int) float64 {
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

func logAdd(a, b float64) float64 {
	if math.IsInf(min(a, b), -1) {
		return max(a, b)
	}
	return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b)))
}

// Placement fails only if more than maxCore items survive peeling, or if k ≤ maxCore items have
// fewer than k bins between them. Survivors use no bin just once, and nor does a smallest such set.
// This is the union bound over both kinds of set.
func TestFailureBound(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	// ways[k%3][a] is the log of the number of maps from k items onto a bins, two or more to a bin.
	var ways [3][Bins + 1]float64
	for k := range ways {
		for a := range ways[k] {
			ways[k][a] = math.Inf(-1)
		}
	}
	ways[0][0] = 0
	total := math.Inf(-1)
	var logChooseBins [Bins + 1]float64
	for a := range logChooseBins {
		logChooseBins[a] = logChoose(Bins, a)
	}
	for k := 2; k <= Capacity; k++ {
		row := &ways[k%3]
		row[0] = math.Inf(-1)
		onto := make([]float64, k/2+1) // the chance that k items do that to some a bins of a table
		anyNumber := math.Inf(-1)
		for a := 1; a <= k/2; a++ {
			row[a] = math.Log(float64(a)) + logAdd(ways[(k-1)%3][a], math.Log(float64(k-1))+ways[(k-2)%3][a-1])
			onto[a] = logChooseBins[a] + row[a] - float64(k)*math.Log(Bins)
			anyNumber = logAdd(anyNumber, onto[a])
		}
		if k > maxCore {
			total = logAdd(total, logChoose(Capacity, k)+Tables*anyNumber)
			continue
		}
		for a := 1; a <= k/2; a++ {
			for b := 1; b <= k/2; b++ {
				if c := k - 1 - a - b; 1 <= c && c <= k/2 {
					total = logAdd(total, logChoose(Capacity, k)+onto[a]+onto[b]+onto[c])
				}
			}
		}
	}
	bound := total * math.Log2E
	t.Logf("a placement fails with probability at most 2^%.1f", bound)
	if bound > FailureLog2 || bound < FailureLog2-2 {
		t.Errorf("the bound is 2^%.1f, not 2^%d", bound, FailureLog2)
	}
}
