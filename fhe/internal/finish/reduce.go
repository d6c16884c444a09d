package finish

import (
	"math/big"
	"sync"

	"github.com/argos/argos/fhe/internal/graph"
)

// guardBits are the bits of 2π beyond those of a number's whole part.
const guardBits = 128

// turn is 2π·2^(maxBits+guardBits), to within 2^20, by Machin's formula.
var turn = sync.OnceValue(func() *big.Int {
	first := scaledArctan(32, 5)
	return first.Sub(first, scaledArctan(8, 239))
})

// scaledArctan returns factor·arctan(1/n)·2^(maxBits+guardBits), from its Taylor series.
func scaledArctan(factor, n int64) *big.Int {
	power := new(big.Int).Lsh(big.NewInt(factor), maxBits+guardBits)
	power.Quo(power, big.NewInt(n))
	sum, term := new(big.Int), new(big.Int)
	for k := int64(1); power.Sign() != 0; k += 2 {
		sum.Add(sum, term.Quo(power, big.NewInt(k)))
		power.Quo(power, big.NewInt(-n*n))
	}
	return sum
}

// reduceAngle returns x less a whole number of turns, in [0, 2π) and to within 2^-100.
// x has at most maxBits bits.
func reduceAngle(x *big.Rat) *big.Rat {
	places := uint(min(graph.Floor(x).BitLen(), maxBits) + guardBits)
	scaled := new(big.Int).Lsh(x.Num(), places)
	scaled.Div(scaled, x.Denom())
	scaled.Mod(scaled, new(big.Int).Rsh(turn(), maxBits+guardBits-places))
	return new(big.Rat).SetFrac(scaled, new(big.Int).Lsh(big.NewInt(1), places))
}
