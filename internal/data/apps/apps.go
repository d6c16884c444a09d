// Package apps is the table of built-in applications, [All]. Servers, enrolment and
// the command line learn of an application here and nowhere else.
//
// An application NAME is a row of the table and a folder at the top of the module:
//
//	NAME         the client
//	NAME/server  the enclave half, which exports Load
//	NAME/cli     the commands, which it gives to internal/cli/registry
//
// The table is plain data, so that a server reads it without linking any
// application's code, and an enclave links no client. The two programs that do
// link that code each have a generated list. After changing the table, run
//
//	go generate ./internal/data/apps
package apps

//go:generate go test . -run TestGeneratedLists -update
//go:generate go test ../../../cmd/argos -run TestReference -update

import (
	"slices"

	"github.com/argos/argos/internal/data/dataset"
)

// All is the table. Policies list the applications in this order.
var All = []Application{
	{
		Name:       "fhe",
		Kinds:      []dataset.Kind{dataset.Table, dataset.Model, dataset.Vectors},
		Standalone: true,
		CountsRows: true,
	},
	{Name: "pir", Kinds: []dataset.Kind{dataset.Keyed, dataset.Indexed, dataset.Hashes}, SharesPasses: true},
	{Name: "psi", Kinds: []dataset.Kind{dataset.Set}, ItemBytes: 32},
}

// An Application is a row of the table.
type Application struct {
	// Name is the application's folder, its name in statements and policies, and
	// the argument of argos-enclave.
	Name string
	// Kinds are the kinds of dataset that it serves.
	Kinds []dataset.Kind
	// Standalone is whether every server also offers it without a dataset, as a
	// service of the same name.
	Standalone bool
	// SharesPasses is whether calls that meet inside the enclave share one pass
	// over its memory. A server then lets several in for each core.
	SharesPasses bool
	// ItemBytes, if not zero, is what one item takes in an exchange's first call.
	// A server counts those items against the client's daily quota.
	ItemBytes int
	// CountsRows is whether a first call that [CutRows] accepts counts against the
	// client's daily quota of rows.
	CountsRows bool
}

// Named returns the row of that name, and the zero row for a custom enclave's.
func Named(name string) Application {
	for _, app := range All {
		if app.Name == name {
			return app
		}
	}
	return Application{}
}

// Serving returns the application that serves a kind of dataset, and the zero row
// for an unknown kind.
func Serving(kind dataset.Kind) Application {
	for _, app := range All {
		if slices.Contains(app.Kinds, kind) {
			return app
		}
	}
	return Application{}
}
