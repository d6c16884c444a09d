//go:build linux

package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/wire"
)

func (s *site) stored(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.State, pattern))
	must(s.t, err)
	return paths
}

func TestADamagedStoredDatasetStopsOnlyItself(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{Echo: true})
	s.publish(0).Must(t)
	data := func() string { return s.stored("datasets/d/*.argos")[0] }
	manifest := filepath.Join(s.State, "datasets", "d", "manifest.json")

	for edition, damage := range []func() error{
		func() error { return os.Truncate(data(), 100) },
		func() error { return os.Remove(data()) },
		func() error { return os.Truncate(manifest, 0) },
	} {
		s.Stop()
		must(t, damage())
		s.Restart() // which waits for /readyz
		if out := s.Argos("status"); out.Status != 4 || !strings.Contains(out.Stdout, "damaged") {
			t.Errorf("the status does not show the damage: %+v", out)
		}
		_, err := testenv.Echo(t.Context(), s.Client(), "a")
		must(t, err)

		s.publish(edition + 1).Must(t)
		s.serves(edition + 1)
	}
}

func TestAFullDiskDoesNotEatTheQuota(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newSite(t, "psi", testenv.Options{Args: []string{"--psi-quota", "3"}})
	s.publish(0).Must(t)
	s.serves(0)
	if !strings.Contains(s.Log(), "a private set is open to all") {
		t.Error("no warning that the set is open")
	}

	// The quota's file has room, and the batch log has none.
	log, err := os.Stat(filepath.Join(s.State, "batches.log"))
	must(t, err)
	var old unix.Rlimit
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, nil, &old))
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(log.Size()), Max: old.Max}, nil))
	if _, err := s.ask(t.Context(), s.Client()); wire.CodeOf(err) != wire.Busy || s.Ready() {
		t.Fatalf("on a full disk: %v, and ready is %t", err, s.Ready())
	}
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &old, nil))
	testenv.Eventually(t, "the server is ready again, with no query", s.Ready)

	// The attempt that met the fault had its OPRF round, and so counts. Its retries do not.
	s.serves(0)
	if _, err := s.ask(t.Context(), s.Client()); wire.CodeOf(err) != wire.QuotaExceeded {
		t.Errorf("a fourth OPRF round: %v", err)
	}
	mirror := filepath.Join(s.dir, "mirror")
	s.Argos("audit", "fetch", "-o", mirror).Must(t)
	s.Argos("audit", "report", "--batches", mirror).Must(t)
}

func TestATPMFaultCostsNoQuota(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tpm := swtpmtest.Start(t, swtpmtest.Options{})
	s := newSite(t, "psi", testenv.Options{Args: []string{"--psi-quota", "1", "--tpm", tpm.Spec()}})
	s.publish(0).Must(t)
	server := raw(t, s.Server)
	service, err := server.Service(t.Context(), "d")
	must(t, err)
	generator, err := hex.DecodeString("e2f2ae0a6abc4e71a884a961c500515f58e30b6aa582dd8db6a65945e08d2d76")
	must(t, err)

	// The first meets the fault, gets no output and is refunded. The second is not let in.
	tpm.Stop()
	for _, more := range []bool{false, true} {
		firstRound := callTo(t, service, generator)
		firstRound.More = more
		if _, err := server.Call(t.Context(), firstRound); wire.CodeOf(err) != wire.Busy {
			t.Fatalf("with no TPM: %v", err)
		}
	}
	tpm.Restart(t)
	s.serves(0)
}

func TestADatasetsQuotaCountsEveryToken(t *testing.T) {
	t.Parallel()
	s := newSite(t, "psi", testenv.Options{Args: []string{"--psi-dataset-quota", "1"}})
	first := write(t, s.dir, "first", s.Argos("token", "create", "--state", s.State).Must(t))
	second := write(t, s.dir, "second", s.Argos("token", "create", "--state", s.State).Must(t))
	s.publish(0).Must(t)
	mine := write(t, s.dir, "mine.txt", "edition\n")
	s.Argos("psi", "match", "d", mine, "--token-file", first).Must(t)
	fails(t, s.Argos("psi", "match", "d", mine, "--token-file", second), 4, "whole dataset's quota of 1")
	if strings.Contains(s.Log(), "open to all") {
		t.Error("a closed server warns that it is open")
	}
}

func TestADatasetIsRemovedOnAFullDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{})
	s.publish(0).Must(t)
	free := fillDisk(t, s.Server)
	s.Argos("dataset", "remove", "d", "--token-file", s.token).Must(t)
	if left := s.stored("datasets/d/*.argos"); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
	free()

	s.Restart()
	chain, err := raw(t, s.Server).Publications(t.Context(), "d")
	if err != nil || len(chain) == 0 {
		t.Errorf("its chain is lost: %v", err)
	}
	s.publish(1).Must(t)
	s.serves(1)
}

func TestAnAuditPassesAcrossRotations(t *testing.T) {
	t.Parallel()
	s := newSite(t, "pir", testenv.Options{Args: []string{"--batch-log-size", "1KiB"}})
	s.publish(0).Must(t)
	mirror := filepath.Join(s.dir, "mirror")
	for range 2 {
		for range 3 {
			s.serves(0)
		}
		s.Restart()
		if out := s.Argos("audit", "fetch", "-o", mirror); out.Status != 0 || strings.Contains(out.Stderr, "warning") {
			t.Fatalf("%+v", out)
		}
	}
	fetched, _, _ := strings.Cut(s.Argos("audit", "report", "--batches", mirror).Must(t), " verified")
	own := s.Argos("audit", "report", "--batches", filepath.Join(s.State, "batches.log")).Must(t)
	if !strings.HasPrefix(own, fetched) {
		t.Errorf("the mirror gives %q, but the server's own log gives %q", fetched, own)
	}

	files := s.stored("batches*.log")
	logged := 0
	for _, file := range files {
		logged += len(headsIn(t, file))
	}
	if len(files) < 3 || logged != len(headsIn(t, mirror)) {
		t.Errorf("%d files hold %d batches, and the mirror %d", len(files), logged, len(headsIn(t, mirror)))
	}
}

func TestCountersStartAtZero(t *testing.T) {
	t.Parallel()
	resp, err := http.Get(testenv.Start(t, testenv.Options{}).URL + "/metrics")
	must(t, err)
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	must(t, err)
	for _, series := range []string{
		`argos_restarts_total{process="monitor"}`,
		`argos_restarts_total{process="enclave"}`,
		`argos_refusals_total{problem="quota exceeded"}`,
		`argos_call_bytes_total{direction="in",service="fhe"}`,
	} {
		if !strings.Contains(string(metrics), series+" 0\n") {
			t.Errorf("%s is not 0", series)
		}
	}
}
