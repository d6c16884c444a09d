package custom

import (
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"golang.org/x/sys/unix"

	"github.com/argos/argos/fhe/custom/testdata/parameters"
	"github.com/argos/argos/internal/test/testenv"
)

func serverSeconds(s *testenv.Server) (total float64) {
	for _, p := range s.Processes() {
		total += must(p.Stat()).CPUTime()
	}
	return total
}

func threadSeconds() float64 {
	var now unix.Timespec
	must(now, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return time.Duration(now.Nano()).Seconds()
}

// BenchmarkProduct compares the processor time of a relinearised product at N = 8192. One is
// that of all the server's processes, with HTTP, the codec, hashing and a simulated TPM's
// quote. The other is that of the bare call, on an evaluator that is ready. They take turns.
func BenchmarkProduct(b *testing.B) {
	s := serve(b, "product", "product", "")
	u := newUser(parameters.Integer())
	x, y := u.encrypt(6), u.encrypt(7)
	session := u.session(s, "product")
	u.expect(b, session, 42, x, y)
	eval := bgv.NewEvaluator(u.params, u.keys)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var plain float64
	before := serverSeconds(s)
	for b.Loop() {
		must(session.Evaluate(b.Context(), x, y))
		began := threadSeconds()
		must(eval.MulRelinNew(x, y))
		plain += threadSeconds() - began
	}
	served := serverSeconds(s) - before
	each := 1000 / float64(b.N)
	b.ReportMetric(served*each, "server-ms")
	b.ReportMetric(plain*each, "plain-ms")
	b.ReportMetric((served-plain)*each, "extra-ms")
}

// BenchmarkLaunch gives the median of the server's own figure, from its request for a launch
// to the enclave's statement. The built-in FHE enclave starts at the same time.
func BenchmarkLaunch(b *testing.B) {
	s := serve(b, "product", "product", "")
	for b.Loop() {
		s.Restart()
	}
	var times []time.Duration
	for _, match := range regexp.MustCompile(`service=product took=(\S+)`).FindAllStringSubmatch(s.Log(), -1) {
		times = append(times, must(time.ParseDuration(match[1])))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Milliseconds()), "launch-ms")
}

// BenchmarkLargeKeys uploads over 500 MB of keys, and checks a result that uses each Galois
// key. It needs 4 GB of memory. Run it with -benchtime 1x.
func BenchmarkLargeKeys(b *testing.B) {
	s := serve(b, "rotate", "rotate", "")
	var rotations []int
	var shift int
	for k := range 32 {
		rotations = append(rotations, k+1)
		shift += k + 1
	}
	u := newUser(parameters.Large(), rotations...)
	input := u.encrypt(append(make([]uint64, shift), 42)...)

	var session *Session
	for b.Loop() {
		session = u.session(s, "rotate")
		u.expect(b, session, 42, input)
	}
	began := time.Now()
	u.expect(b, session, 42, input)
	b.ReportMetric(time.Since(began).Seconds(), "cached-s")

	var size int
	for _, message := range session.upload {
		size += len(message)
	}
	b.ReportMetric(float64(size)/1e6, "MB-sent")
	for _, p := range s.Processes() {
		if p.PID == s.Enclave("rotate") {
			b.ReportMetric(float64(must(p.NewStatus()).VmHWM)/1e6, "MB-peak")
		}
	}
}
