// Command argos-enclave is the enclave half of the built-in applications. The
// monitor launches it with one argument, the application's name.
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/argos/argos/enclave"
)

// A loader is the Load function of an application's package server.
type loader = func(io.Reader) (enclave.Version, error)

func main() {
	if len(os.Args) != 2 || loaders[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "argos-enclave is launched by the monitor; to start a server, run `argos serve`")
		os.Exit(2)
	}
	if err := enclave.Serve(loaders[os.Args[1]]); err != nil {
		fmt.Fprintln(os.Stderr, "argos-enclave:", err)
		os.Exit(1)
	}
}
