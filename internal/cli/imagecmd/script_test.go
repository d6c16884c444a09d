package imagecmd_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/argos/argos/internal/test/testenv"
)

// Images that boot are built and measured by the tests of internal/test/boot.
func TestScripts(t *testing.T) { testenv.Scripts(t, testscript.Params{}) }
