// Package papercircuit is the three circuits that the Argos paper times, Tiny, Small and
// Medium, on the kernels of package lattice. They are BGV at N = 8192 with a 30-bit
// plaintext modulus, and no relinearisation.
//
// They exist to be timed beside other libraries. Tiny's parameters leave so little room
// for noise that they must never be served.
package papercircuit

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/argos/argos/internal/lattice"
)

const (
	n = 8192
	t = 1073692673
	// Small and Medium end by adding this many encryptions of zero.
	additions = 64
)

// Names are the circuits, smallest first.
var Names = []string{"Tiny", "Small", "Medium"}

// widths are those of each circuit's ciphertext primes.
var widths = map[string][]int{"Tiny": {43, 43}, "Small": {59, 60}, "Medium": {45, 46, 46}}

// A ciphertext is indexed by part, then by prime. It satisfies c0 + c1·s + c2·s² = m + t·e.
type ciphertext [][][]uint64

// A Circuit holds its inputs, ready to be evaluated again and again. It is not safe for
// concurrent use.
type Circuit struct {
	name   string
	plain  *lattice.Ring
	rings  []*lattice.Ring
	stream *lattice.Stream
	secret [][]uint64

	slots      [3][]uint64 // x, y and z
	x, y       ciphertext
	multiplier [][]uint64 // y, as an NTT
	addend     []uint64   // a plaintext's coefficients, which Evaluate transforms
	terms      [2][][][]uint64
	result     ciphertext
	work       [][]uint64
}

// New encrypts fixed random inputs for one of [Names].
func New(name string) (*Circuit, error) {
	if widths[name] == nil {
		return nil, fmt.Errorf("there is no circuit %q", name)
	}
	c := &Circuit{name: name, stream: lattice.NewStream(lattice.Seed{}, name)}
	primes := findPrimes(widths[name])
	var err error
	if c.rings, err = lattice.NewRings(n, primes...); err != nil {
		return nil, err
	}
	if c.plain, err = lattice.NewRing(n, t); err != nil {
		return nil, err
	}

	secret := make([]int64, n)
	c.stream.Ternary(secret)
	c.secret = c.transform(secret)
	c.work = c.plain.NewPolys(2)
	c.multiplier = c.plain.NewPolys(len(primes))

	messages := c.plain.NewPolys(3)
	for i := range c.slots {
		c.slots[i] = c.plain.NewPoly()
		c.stream.Uniform(c.plain, c.slots[i])
		c.plain.INTT(messages[i], c.slots[i])
	}
	c.x = c.encrypt(messages[0])
	c.y = c.encrypt(messages[1])
	c.addend = messages[2]
	for i, r := range c.rings {
		r.Lift(c.multiplier[i], messages[1], c.plain)
		r.NTT(c.multiplier[i], c.multiplier[i])
	}
	for range 3 {
		c.result = append(c.result, c.plain.NewPolys(len(primes)))
	}
	if name != "Tiny" {
		c.prepareAdditions()
	}
	return c, nil
}

// findPrimes returns the largest distinct NTT primes of the given widths.
func findPrimes(widths []int) (primes []uint64) {
	for _, width := range widths {
		q := uint64(1)<<width - 2*n + 1
		for slices.Contains(primes, q) || !new(big.Int).SetUint64(q).ProbablyPrime(0) {
			q -= 2 * n
		}
		primes = append(primes, q)
	}
	return primes
}

func (c *Circuit) transform(values []int64) [][]uint64 {
	out := c.plain.NewPolys(len(c.rings))
	for i, r := range c.rings {
		r.SetSigned(out[i], values)
		r.NTT(out[i], out[i])
	}
	return out
}

func (c *Circuit) encrypt(message []uint64) ciphertext {
	v := make([]int64, n)
	c.stream.Gaussian(v)
	for j := range v {
		v[j] = v[j]*t + c.plain.Centered(message[j])
	}
	out := ciphertext{c.transform(v), c.plain.NewPolys(len(c.rings))}
	for i, r := range c.rings {
		c.stream.Uniform(r, out[1][i])
		r.Mul(c.work[0], out[1][i], c.secret[i])
		r.Sub(out[0][i], out[0][i], c.work[0])
	}
	return out
}

// kept is how many primes each result has.
const kept = 2

// prepareAdditions lists, for each part and prime, the result and all that is added to it.
func (c *Circuit) prepareAdditions() {
	zeros := []ciphertext{c.result}
	for range additions {
		zeros = append(zeros, c.encrypt(c.plain.NewPoly()))
	}
	for part := range c.terms {
		c.terms[part] = make([][][]uint64, kept)
		for i := range kept {
			for _, z := range zeros {
				c.terms[part][i] = append(c.terms[part][i], z[part][i])
			}
		}
	}
}

// Evaluate is the work to time. Tiny is x·y on two ciphertexts. Small is x·y + z with
// plaintexts y and z. Medium is (x − z)² with a plaintext z, less one prime.
func (c *Circuit) Evaluate() {
	x, out := c.x, c.result
	w := c.work[0]
	for i, r := range c.rings {
		if c.name != "Tiny" {
			r.Lift(w, c.addend, c.plain)
			r.NTT(w, w)
		}
		switch c.name {
		case "Tiny":
			r.Tensor(out[0][i], out[1][i], out[2][i], x[0][i], x[1][i], c.y[0][i], c.y[1][i])
		case "Small":
			r.Mul(out[0][i], x[0][i], c.multiplier[i])
			r.Mul(out[1][i], x[1][i], c.multiplier[i])
			r.Add(out[0][i], out[0][i], w)
		case "Medium":
			r.Sub(w, x[0][i], w)
			r.Tensor(out[0][i], out[1][i], out[2][i], w, x[1][i], w, x[1][i])
		}
	}
	if c.name == "Medium" {
		for _, part := range out {
			c.dropPrime(part)
		}
	}
	for part := range c.terms {
		for i, terms := range c.terms[part] {
			c.rings[i].Sum(out[part][i], terms)
		}
	}
}

// dropPrime sets p to (p − δ)/q, where δ is p modulo the last prime q, and 0 modulo t.
func (c *Circuit) dropPrime(p [][]uint64) {
	last := c.rings[kept]
	remainder, lifted := c.work[0], c.work[1]
	last.INTT(remainder, p[kept])
	last.MulScalar(remainder, remainder, last.Inverse(t))
	for i, r := range c.rings[:kept] {
		inverse := r.Inverse(last.Q() % r.Q())
		r.Lift(lifted, remainder, last)
		r.NTT(lifted, lifted)
		r.MulScalar(p[i], p[i], inverse)
		r.MulScalarAdd(p[i], lifted, r.Q()-r.Product(t, inverse))
	}
}

// Check decrypts the last result, and returns an error unless every slot is right.
func (c *Circuit) Check() error {
	phase := c.plain.NewPolys(kept)
	for i, r := range c.rings[:kept] {
		for _, part := range slices.Backward(c.result) {
			r.Mul(phase[i], phase[i], c.secret[i])
			r.Add(phase[i], phase[i], part[i])
		}
		r.INTT(phase[i], phase[i])
	}
	// The phase is low + q0·high, both centred.
	p := c.plain
	q0, q1 := c.rings[0], c.rings[1]
	got := p.NewPoly()
	inverse := q1.Inverse(q0.Q() % q1.Q())
	for j := range got {
		low := q0.Centered(phase[0][j])
		high := q1.Centered(q1.Product((phase[1][j]+q1.Residue(-low))%q1.Q(), inverse))
		got[j] = p.Residue((low + int64(q0.Q()%t)*(high%t)) % t)
	}
	p.NTT(got, got)

	x, y, z := c.slots[0], c.slots[1], c.slots[2]
	want := p.NewPoly()
	switch c.name {
	case "Tiny":
		p.Mul(want, x, y)
	case "Small":
		p.Mul(want, x, y)
		p.Add(want, want, z)
	case "Medium":
		p.Sub(want, x, z)
		p.Mul(want, want, want)
		p.MulScalar(got, got, c.rings[kept].Q()%t)
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("circuit %s decrypts to a wrong result", c.name)
	}
	return nil
}
