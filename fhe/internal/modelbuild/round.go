package modelbuild

import (
	"math"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe/internal/model"
)

// slack keeps a bound that is itself a round number, as it often is, from being rounded
// one way on this processor and the other way on that.
const slack = 1 + 0x1p-20

// magnitude returns the exponent of the largest power of ten that is at most x.
func magnitude(x float64) int {
	_, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
	n, _ := strconv.Atoi(exponent) // zero if x is not finite, which a spec's validation refuses
	return n
}

// decimal returns the double that is nearest to n·10^exponent.
func decimal(n float64, exponent int) float64 {
	x, err := strconv.ParseFloat(strconv.FormatFloat(n, 'f', 0, 64)+"e"+strconv.Itoa(exponent), 64)
	if err != nil {
		return math.Inf(1)
	}
	return x + 0 // the sum turns -0 into 0
}

// outward widens a range to multiples of 10^exponent.
func outward(r model.Range, exponent int) model.Range {
	unit := decimal(1, exponent)
	return model.Range{
		Low:  decimal(math.Floor(r.Low/unit), exponent),
		High: decimal(math.Ceil(r.High/unit), exponent),
	}
}

// roundUp rounds a positive number up to two digits.
func roundUp(x float64) float64 { return outward(model.Range{High: x}, magnitude(x)-1).High }

// scoreRange returns a range of which reach takes at most the part fill. It is public,
// so it keeps only two digits of its length.
func scoreRange(reach model.Range, fill float64) model.Range {
	const least = 1e-9 // for a score that is the same for every row
	center := reach.Center()
	radius := max(reach.Radius(), least, least*math.Abs(center)) * slack / fill
	return outward(model.Range{Low: center - radius, High: center + radius}, magnitude(radius)-1)
}
