// Command argos is the Argos client, server and auditor's tool. See "argos --help".
package main

import (
	"os"

	"github.com/argos/argos/internal/cli"
	"github.com/argos/argos/internal/trusted/sandbox"
)

func main() {
	sandbox.Init() // doctor tries the sandbox out on this program
	os.Exit(cli.Main())
}
