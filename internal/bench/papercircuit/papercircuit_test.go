package papercircuit

import (
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

func TestCircuitsDecryptToTheRightResult(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for _, name := range Names {
			c, err := New(name)
			if err != nil {
				t.Fatal(err)
			}
			if c.Check() == nil {
				t.Errorf("%s passes its check before it has run", name)
			}
			for range 2 {
				c.Evaluate()
				if err := c.Check(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}

func BenchmarkEvaluate(b *testing.B) {
	for _, name := range Names {
		b.Run(name, func(b *testing.B) {
			c, err := New(name)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				c.Evaluate()
			}
		})
	}
}
