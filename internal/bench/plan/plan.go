// Package plan is what `argos bench` asks argos-bench to measure.
package plan

import "time"

// The benchmark's own programs. They keep the unattested baseline, and the
// plotting library, out of every program that serves.
const (
	Program = "argos-bench"
	Enclave = "argos-bench-enclave"
)

// Sections are the parts of a run, in order.
var Sections = []string{"quote", "enclave", "circuits", "pir", "psi", "live-pir", "live-psi", "clients", "growth"}

// Schemes are those of PIR.
var Schemes = []string{"fold", "scan"}

// The limits of a plan.
const (
	MinLogRecords, MaxLogRecords = 8, 26
	MinClients, MaxClients       = 16, 4096
)

// A Plan is one run.
type Plan struct {
	Sections   []string
	Quick      bool
	LogRecords int      // the size of the PIR and PSI datasets, as a power of two
	Growth     []int    // the same, for each step of the growth section
	Live       []int    // the same, for each dataset of the live-pir section
	Schemes    []string // of that section
	Clients    int      // the largest fitted batch of the echo enclave
	// Budget is the time to spend on the rounds of one evaluation's overhead. Other
	// figures get that or a share of it.
	Budget time.Duration

	Kernels string // the family to hold the enclaves and clients to, or "" for the best

	TPM      string // as the user named it
	TPMDelay time.Duration
	Reach    string // a device or a socket that leads to that TPM, delay included
	Dir      string // an empty folder, which the caller removes

	JSON  bool
	Plots string // a folder that exists, or "" for no plots
}

// Default returns the plan of a full run, or of a quick one.
func Default(quick bool) Plan {
	if quick {
		return Plan{
			Sections:   Sections,
			Quick:      true,
			LogRecords: 16,
			Growth:     []int{14, 15, 16},
			Live:       []int{16},
			Schemes:    Schemes,
			Clients:    1024,
			Budget:     300 * time.Millisecond,
		}
	}
	return Plan{
		Sections:   Sections,
		LogRecords: 20,
		Growth:     []int{16, 17, 18, 19, 20, 21, 22, 23},
		Live:       []int{20, 23},
		Schemes:    Schemes,
		Clients:    2048,
		Budget:     3 * time.Second,
	}
}
