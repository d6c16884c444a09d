package boot

import (
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

const (
	example = "examples/lattigo/verified/main.go"
	// score runs the example's client, and scored is one line of what it must print.
	score  = "score $ARGOS_SERVER $ARGOS_POLICY"
	scored = "row 0: 0.78"
)

// buildOutside builds a main.go as a module outside the repository.
func buildOutside(t *testing.T, source, output string, env ...string) {
	module := shell{dir: testenv.OutsideModule(t, map[string]string{"main.go": source})}
	module.with(env...).run(t, goBuild+output)
}

func (s *site) testChangedProgram(t *testing.T) {
	m := s.machine.clone(t)
	changed := strings.Replace(testenv.Source(t, example), "0.197", "0.198", 1)
	buildOutside(t, changed, m.path("score"), "GOARCH=amd64")
	s.run(t, builder+" --program score="+m.path("score")+" -o "+m.image())
	_, address := s.serving(t, m)
	s.with("ARGOS_SERVER=https://"+address).fails(t, 1, score, "verification failed", "PCR 9")
}
