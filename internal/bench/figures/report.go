// Package figures is the result of a benchmark run, and its forms: JSON, tables
// and plots. docs/reference/benchmark.md says how each figure is measured.
package figures

import "time"

// Version is that of the JSON form.
const Version = 1

// Millis is a time in milliseconds.
type Millis float64

// Ms converts a duration.
func Ms(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

// A Report has a field for each section that was run.
type Report struct {
	Version  int          `json:"version"`
	Quick    bool         `json:"quick"`
	Machine  Machine      `json:"machine"`
	Quote    *Quote       `json:"quote,omitempty"`
	Enclaves []Enclave    `json:"enclave,omitempty"`
	Circuits []Comparison `json:"circuits,omitempty"`
	PIR      *Breakdown   `json:"pir,omitempty"`
	PSI      *Breakdown   `json:"psi,omitempty"`
	LivePIR  []LiveLookup `json:"live_pir,omitempty"`
	LivePSI  []Live       `json:"live_psi,omitempty"`
	Clients  []Load       `json:"clients,omitempty"`
	Growth   []Step       `json:"growth,omitempty"`
	// Notes say what was left out of the run, or out of the sandbox.
	Notes []string `json:"notes,omitempty"`
}

// A Machine is what the figures were taken on.
type Machine struct {
	Processor string `json:"processor"`
	Cores     int    `json:"cores"`
	Kernels   string `json:"kernels"`
	Go        string `json:"go"`
	TPM       string `json:"tpm"`
	TPMDelay  Millis `json:"tpm_delay_ms"`
}

// Quote is the paper's Table 2.
type Quote struct {
	Software Millis `json:"software_signature_ms"`
	TPM      Millis `json:"tpm_quote_ms"`
}

// A Pair is one time with no monitor, and with one.
type Pair struct {
	Baseline Millis `json:"baseline_ms"`
	Argos    Millis `json:"argos_ms"`
}

// An Enclave is a row of the paper's Table 3.
type Enclave struct {
	Memory uint64 `json:"memory_bytes"`
	Setup  Pair   `json:"setup"`
	Attest Millis `json:"attest_ms"`
	Stop   Pair   `json:"stop"`
}

// A Comparison is one exchange with no monitor, and with one.
type Comparison struct {
	Name       string   `json:"name"`
	Up         int      `json:"up_bytes"`
	Down       int      `json:"down_bytes"`
	Evaluation Overhead `json:"evaluation"`
	EndToEnd   Overhead `json:"end_to_end"`
	// Crossing is the monitor's hashing and the way into the sandbox and back.
	Crossing      Millis  `json:"crossing_ms"`
	CrossingShare float64 `json:"crossing_percent"`
}

// A Breakdown is the paper's Table 5 or 6.
type Breakdown struct {
	Records       int  `json:"records"`
	Setup         Pair `json:"setup"`
	Preprocessing Pair `json:"preprocessing"`
	// Hash is the part of preprocessing that computes the commitment.
	Hash    Millis       `json:"hash_ms"`
	Attest  Millis       `json:"attest_ms"`
	Queries []Comparison `json:"queries"`
}

// Live is what one query costs a running server. Times are the processor time of all its processes.
type Live struct {
	Query   string `json:"query"`
	Records int    `json:"records"`
	Kernels string `json:"kernels"` // as the enclave reports them
	Load    Millis `json:"load_ms"`
	One     Millis `json:"query_ms"`
	// Enclave is the enclave's part of One.
	Enclave Millis `json:"enclave_ms"`
	Up      int    `json:"up_bytes"`
	Down    int    `json:"down_bytes"`
	Keys    int    `json:"keys_bytes"`
	// Memory is the enclave's, and OtherMemory that of the server's other processes.
	Memory      uint64 `json:"peak_memory_bytes"`
	OtherMemory uint64 `json:"other_peak_memory_bytes"`
}

// A LiveLookup adds what four lookups cost together, and the yardstick for a scan.
type LiveLookup struct {
	Live
	Scheme string `json:"scheme"`
	Data   int    `json:"data_bytes"`
	// FourKeys are asked in one exchange, and FourClients start an exchange each at one moment.
	FourKeys    Millis `json:"four_keys_ms"`
	FourClients Millis `json:"four_clients_ms"`
	// Read is one core's plain read of as much memory as the data.
	Read Millis `json:"plain_read_ms"`
}

// A Load is one workload under many clients, with the HTTP side in one place.
type Load struct {
	Workload string  `json:"workload"`
	HTTP     string  `json:"http"` // Outside or Inside
	Batches  []Batch `json:"batches"`
	// Time is the fit of elapsed time. The other three are of processor time.
	Time       Fit    `json:"time_fit"`
	IO         Fit    `json:"io_fit"`
	Processing Fit    `json:"processing_fit"`
	ClientSide Fit    `json:"client_side_fit"`
	Advice     Advice `json:"advice"`
	// HeldOut and Steady are loads that the fits have not seen.
	HeldOut Check `json:"held_out_batch_ms"`
	Steady  Check `json:"steady_per_second"`
}

// Where the HTTP side runs, seen from the monitor's process.
const (
	Outside = "outside"
	Inside  = "inside"
)

// A Batch is some clients that each start one exchange at the same moment.
type Batch struct {
	Clients    int     `json:"clients"`
	Time       Millis  `json:"time_ms"`
	Throughput float64 `json:"per_second"`
	Median     Millis  `json:"latency_p50_ms"`
	P99        Millis  `json:"latency_p99_ms"`
	IO         Millis  `json:"io_ms"`
	Processing Millis  `json:"processing_ms"`
	ClientSide Millis  `json:"client_side_ms"`
}

// Advice is what the fits say that the machine can serve.
type Advice struct {
	PerSecond     float64 `json:"per_second"`              // with the clients on other machines
	PerSecondHere float64 `json:"per_second_clients_here"` // with the clients on the same cores
	WithinASecond int     `json:"clients_within_a_second"`
}

// A Check holds a prediction against a measurement.
type Check struct {
	Clients   int     `json:"clients"`
	Predicted float64 `json:"predicted"`
	Measured  float64 `json:"measured"`
	Error     float64 `json:"error_percent"`
}

// NewCheck works out the error.
func NewCheck(clients int, predicted, measured float64) Check {
	return Check{clients, predicted, measured, percentOver(predicted, measured)}
}

// A Step is one query at one size of dataset.
type Step struct {
	Query      string `json:"query"`
	Records    int    `json:"records"`
	Load       Millis `json:"load_ms"`
	Evaluation Millis `json:"evaluation_ms"`
	// Whole includes the client's encryption, verification and decryption.
	Whole  Millis `json:"whole_ms"`
	Up     int    `json:"up_bytes"`
	Down   int    `json:"down_bytes"`
	Keys   int    `json:"keys_bytes"`
	Memory uint64 `json:"peak_memory_bytes"`
}
