package lattice

import (
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

func TestAVX2KernelsNeedNoAVX512(t *testing.T) { simdtest.CheckAVX2(t, "kernels_amd64.s") }
