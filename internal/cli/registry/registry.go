// Package registry is where an application joins the argos command. Its package
// NAME/cli calls [Register] from init, as a database/sql driver does, and so needs
// to export nothing. cmd/argos imports that package for each row of [apps.All].
package registry

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/data/apps"
)

// An Application is all that the command line knows of one.
type Application struct {
	// Name is that of its row in [apps.All].
	Name string
	// Command returns "argos NAME", with its subcommands.
	Command func() *cobra.Command
	// Datasets is its part in "argos dataset", and nil if it serves no dataset.
	Datasets *datasetcmd.Builder
	// Routes are its part in "argos proxy".
	Routes []proxy.Route
}

var registered = map[string]Application{}

// Register adds an application. It panics if the name is taken.
func Register(app Application) {
	if _, taken := registered[app.Name]; taken {
		panic("registry: " + app.Name + " is registered twice")
	}
	registered[app.Name] = app
}

// All returns the applications in the table's order. It panics if a row has none.
func All() []Application {
	var all []Application
	for _, row := range apps.All {
		app, ok := registered[row.Name]
		if !ok {
			panic("registry: " + row.Name + "/cli is not linked in, or does not call Register")
		}
		all = append(all, app)
	}
	return all
}
