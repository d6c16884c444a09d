package fhe

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

var circuits = flag.Int("circuits", 1, "multiplies the number of random circuits")

// A term is an expression with its true values, worked out directly: one, or one a row.
type term struct {
	text   string
	values []*big.Rat
}

func number(text string) term {
	x, _ := new(big.Rat).SetString(text)
	return term{"(" + text + ")", []*big.Rat{x}}
}

func zip(format string, a, b term, op func(z, x, y *big.Rat) *big.Rat) term {
	out := term{text: fmt.Sprintf(format, a.text, b.text)}
	for i := range max(len(a.values), len(b.values)) {
		out.values = append(out.values, op(new(big.Rat), a.values[i%len(a.values)], b.values[i%len(b.values)]))
	}
	return out
}

func plus(a, b term) term  { return zip("(%s+%s)", a, b, (*big.Rat).Add) }
func minus(a, b term) term { return zip("(%s-%s)", a, b, (*big.Rat).Sub) }
func times(a, b term) term { return zip("(%s*%s)", a, b, (*big.Rat).Mul) }
func over(a, b term) term  { return zip("(%s/%s)", a, b, (*big.Rat).Quo) }

// holds reports whether a comparison is true of two numbers, given their Cmp.
func holds(op string, order int) bool {
	switch op {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case "==":
		return order == 0
	case "!=":
		return order != 0
	case ">=":
		return order >= 0
	}
	return order > 0
}

func sum(a term) term {
	total := new(big.Rat)
	for _, x := range a.values {
		total.Add(total, x)
	}
	return term{"sum(" + a.text + ")", []*big.Rat{total}}
}

func mean(a term) term {
	n := number(fmt.Sprint(len(a.values)))
	return term{"mean(" + a.text + ")", over(sum(a), n).values}
}

func cov(a, b term) term {
	products := times(minus(a, mean(a)), minus(b, mean(b)))
	freedom := number(fmt.Sprint(len(a.values) - 1))
	return term{"cov(" + a.text + "," + b.text + ")", over(sum(products), freedom).values}
}

type generator struct {
	*rand.Rand
	leaves, small []term // small ones can be compared
	compare       bool
}

func choose[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

var constants = []string{"1", "-1", "2", "3", "-7", "17", "5000", "-123456789", "0.5", "-0.001", "2.718281828", "1e9"}

func (g *generator) constant() term { return number(choose(g.Rand, constants...)) }

func (g *generator) comparison() term {
	op := choose(g.Rand, "<", "<=", "==", "!=", ">=", ">")
	left := choose(g.Rand, g.small...)
	right := choose(g.Rand, append(g.small, number("2"))...)
	return zip("(%s"+op+"%s)", left, right, func(z, x, y *big.Rat) *big.Rat {
		if holds(op, x.Cmp(y)) {
			z.SetInt64(1)
		}
		return z
	})
}

// column returns a term that varies with the rows.
func (g *generator) column(depth int) term {
	if depth == 0 {
		return choose(g.Rand, g.leaves...)
	}
	a := g.column(depth - 1)
	b := g.column(g.IntN(depth))
	switch g.IntN(11) {
	case 0:
		b = g.constant()
	case 1:
		return over(a, g.constant())
	case 2:
		return term{"(" + a.text + "^2)", times(a, a).values}
	case 3:
		b = mean(choose(g.Rand, g.leaves...))
	case 4, 5:
		if g.compare {
			b = g.comparison()
		}
	}
	switch g.IntN(4) {
	case 0:
		return plus(a, b)
	case 1:
		return minus(b, a)
	}
	return times(a, b)
}

func (g *generator) output(a term) term {
	switch g.IntN(5) {
	case 0:
		return a
	case 1:
		return sum(a)
	case 2:
		return mean(a)
	case 3:
		return cov(a, a)
	}
	return cov(a, g.column(0))
}

// randomColumn draws from ranges that stress the encoding, often at their very ends.
func randomColumn(r *rand.Rand, name string, rows int, small bool) (Column, Input) {
	type kind struct {
		lo, hi   int64
		decimals int
	}
	k := choose(r,
		kind{0, 100, 0},
		kind{-1 << 31, 1 << 31, 0},
		kind{-5000, -4000, 0},
		kind{-9999, 9999, 2},
		kind{1, 99, 12},
		kind{1e15, 1e15 + 2000, 6},
		kind{-1e18, 1e18, 17},
		kind{math.MaxInt64 - 9, math.MaxInt64, 0},
		kind{math.MinInt64, math.MinInt64 + 9, 0},
	)
	if small {
		k = choose(r, kind{0, 3, 0}, kind{-2, 4, 0})
	}
	pattern := r.IntN(4)
	c := column(name, rows, func(int) int64 {
		eitherEnd := choose(r, k.lo, k.hi)
		uniform := k.lo + r.Int64N(k.hi-k.lo+1)
		switch pattern {
		case 0:
			return k.lo
		case 1:
			return k.hi
		case 2:
			return eitherEnd
		}
		return uniform
	})
	c.Decimals = k.decimals
	in := Input{Columns: []string{name}}
	if small || r.IntN(2) == 0 {
		in.Range = fmt.Sprintf("%de-%d:%de-%[2]d", k.lo, k.decimals, k.hi)
		in.Decimals = choose(r, 0, k.decimals, k.decimals/2)
	}
	return c, in
}

func whole(prefix string, c Column) term {
	t := term{text: prefix + c.Name}
	for i := range c.Values {
		t.values = append(t.values, c.at(i))
	}
	return t
}

// check runs a circuit both ways, and reports whether it was accepted.
func check(t *testing.T, seed int, c Circuit, data Data, table []byte, want term) bool {
	t.Helper()
	c.Outputs = []string{"y=" + want.text}
	enclave := newLocal(table)
	task, err := newTask(c, data, enclave.table)
	if err != nil {
		t.Logf("seed %d: %s is refused: %v", seed, want.text, err)
		return false
	}
	var file io.Reader
	if table != nil {
		file = bytes.NewReader(table)
	}
	results := []*Result{must(Plain(c, data, file))}
	// The costliest circuits run only in long runs.
	if int64(task.Cost.Jobs)*task.Cost.JobWork < 1<<28 || *circuits > 1 {
		encrypted, _, err := enclave.run(t, task, byte(seed))
		results = append(results, must(encrypted, err))
	}
	for i, result := range results {
		if err := agree(result.Outputs[0], want.values); err != nil {
			t.Fatalf("seed %d, encrypted %t: %s with %+v: %v", seed, i == 1, want.text, c.Inputs, err)
		}
	}
	return len(results) == 2
}

// property tries n random circuits, and requires half of them to run encrypted.
func property(t *testing.T, n int, accepted func(seed int, r *rand.Rand) bool) {
	total := n * *circuits
	if testing.Short() {
		total = n / 3
	}
	ran := 0
	for seed := range total {
		if accepted(seed, rand.New(rand.NewPCG(uint64(seed), uint64(n)))) {
			ran++
		}
	}
	t.Logf("%d of %d circuits ran encrypted", ran, total)
	if ran < total/2 {
		t.Error("that is too few")
	}
}

func TestRandomCircuitsAreExactOrWithinTheirBounds(t *testing.T) {
	t.Parallel()
	property(t, 80, func(seed int, r *rand.Rand) bool {
		g := &generator{Rand: r, compare: seed%4 == 0}
		rows := choose(r, 2, 3, 50, 50, 50, 50, 50, 50, 4096, 4097)
		var c Circuit
		var data Data
		for i, name := range []string{"a", "b", "c", "d"} {
			values, in := randomColumn(r, name, rows, i >= 2)
			c.Inputs = append(c.Inputs, in)
			data.Columns = append(data.Columns, values)
			g.leaves = append(g.leaves, whole("", values))
		}
		g.small = g.leaves[2:4:4]
		return check(t, seed, c, data, nil, g.output(g.column(1+r.IntN(3))))
	})
}

func TestRandomCircuitsOnATable(t *testing.T) {
	t.Parallel()
	property(t, 40, func(seed int, r *rand.Rand) bool {
		g := &generator{Rand: r, compare: seed%4 == 0}
		rows := choose(r, 3, 70, 70, 70, 70, 8193)
		var c Circuit
		var data Data
		var table []Column
		var queries []term
		for i, name := range []string{"a", "b", "c"} {
			values, _ := randomColumn(r, name, rows, i == 2)
			query, in := randomColumn(r, name, 1, i == 2)
			c.Inputs = append(c.Inputs, in)
			data.Columns = append(data.Columns, query)
			table = append(table, values)

			stored, asked := whole("table.", values), whole("", query)
			queries = append(queries, asked)
			g.leaves = append(g.leaves, stored, times(stored, asked), minus(asked, stored))
			g.small = []term{stored, asked} // the last pair stays, which is the small one
		}
		a := plus(g.column(1+r.IntN(2)), choose(r, queries...))
		return check(t, seed, c, data, tableFile(table...), g.output(a))
	})
}

func TestRandomSmoothCircuits(t *testing.T) {
	t.Parallel()
	functions := []struct {
		name string
		at   func(float64) float64
	}{
		{"sigmoid", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }},
		{"tanh", math.Tanh},
		{"exp", math.Exp},
		{"log", math.Log},
		{"sqrt", math.Sqrt},
		{"sin", math.Sin},
		{"cos", math.Cos},
	}
	property(t, 14, func(seed int, r *rand.Rand) bool {
		f := functions[seed%len(functions)]
		rows := choose(r, 2, 300, 300, 9000)
		centre := choose[int64](r, 0, 1e9)
		x := column("x", rows, func(int) int64 { return centre*1000 + choose(r, 1000, 2000, 1000+r.Int64N(1000)) })
		x.Decimals = 3
		w, in := randomColumn(r, "w", rows, r.IntN(2) == 0)
		c := Circuit{Inputs: []Input{in, {Name: "x", Range: fmt.Sprintf("%d:%d", centre+1, centre+2)}}}

		argument := minus(whole("", x), number(fmt.Sprint(centre)))
		y := term{text: f.name + "(" + argument.text + choose(r, ")", ", 1, 2)")}
		for _, value := range argument.values {
			at, _ := value.Float64()
			y.values = append(y.values, new(big.Rat).SetFloat64(f.at(at)))
		}
		g := &generator{Rand: r, leaves: []term{whole("", w), whole("", x)}}
		y = choose(r, y, times(y, g.column(0)), plus(y, g.column(0)))
		return check(t, seed, c, dataOf(x, w), nil, g.output(y))
	})
}
