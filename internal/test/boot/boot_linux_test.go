package boot

import (
	"bytes"
	"debug/pe"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/internal/serve/fleet/loopback"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/appliance"
)

const (
	query   = "argos fhe run --input rows.csv --expr 'total=sum(a*b)'"
	enroll  = "argos enroll --roots $VM/ek-roots.pem"
	goBuild = "CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o "
)

var builder = builderWith("guest/argos-monitor", "guest/argos")

// builderWith returns the command that builds an image with these two programs, and the usual others.
func builderWith(monitor, argos string) string {
	return "argos image build --kernel $KERNEL/vmlinuz --modules $KERNEL/modules --stub $KERNEL/stub" +
		" --init guest/argos-init --enclave guest/argos-enclave --monitor " + monitor + " --argos " + argos
}

// A site is one honest machine, and a client who has enrolled it.
type site struct {
	shell
	machine     machine
	port        string
	fingerprint string
	code        string
	screen      []byte // of an honest boot
}

// TestBoot boots the real image under QEMU, OVMF and swtpm: first honestly, and
// then on copies of that machine whose operator cheats or whose parts are missing.
func TestBoot(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	s := build(t)
	if !t.Run("honest", s.testHonest) {
		return
	}
	for name, test := range map[string]func(*testing.T){
		"changed monitor":       s.testChangedMonitor,
		"changed program":       s.testChangedProgram,
		"replaced command line": s.testReplacedCommandLine,
		"extra file":            s.testExtraFile,
		"another program first": s.testAnotherProgram,
		"ordinary server":       s.testOrdinaryServer,
		"lockdown turned off":   s.testLockdownOff,
		"no TPM":                s.testNoTPM,
		"no SHA-256":            s.testNoSHA256,
		"no IOMMU":              s.testNoIOMMU,
		"fleet worker":          s.testFleetWorker,
		"inside":                s.testInside,
		"forged lines":          s.testForgedLines,
		"Secure Boot":           s.testSecureBoot,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func build(t *testing.T) *site {
	dir := t.TempDir()
	s := &site{machine: machine(filepath.Join(dir, "vm")), port: freePort()}
	s.shell = shell{dir: dir, env: []string{
		"PATH=" + dir + "/bin:" + os.Getenv("PATH"),
		"KERNEL=" + root + "/.tools/kernel",
		"VM=" + string(s.machine),
		"ARGOS_HOME=" + dir + "/home",
		"ARGOS_POLICY=" + dir + "/policy.yaml",
		"ARGOS_SERVER=https://127.0.0.1:" + s.port,
		"SSL_CERT_FILE=" + s.machine.path("tls.pem"),
		"VM_CORES=1", "VM_MEMORY=1G", // the same for every boot, or OVMF's PCR 0 differs
	}}
	s.run(t, scripts+"/fetch-kernel.sh $KERNEL")
	source := shell{dir: root}
	source.run(t, goBuild+dir+"/bin/ ./cmd/argos ./cmd/argos-monitor ./cmd/argos-enclave")
	source.with("GOARCH=amd64").run(t, goBuild+dir+"/guest/ "+
		"./cmd/argos ./cmd/argos-monitor ./cmd/argos-enclave ./cmd/argos-init ./internal/test/boot/testdata/inspector")
	buildOutside(t, testenv.Source(t, example), dir+"/bin/score")
	buildOutside(t, testenv.Source(t, example), dir+"/guest/score", "GOARCH=amd64")
	s.run(t, `printf 'a,b\n2,3\n4,5\n' >rows.csv; `+builder+" --program score=guest/score -o argos.efi")
	if size := must(os.Stat(dir + "/argos.efi")).Size(); size > 40e6 {
		t.Errorf("the image takes %d bytes, over 40 MB", size)
	}
	return s
}

func (s *site) testHonest(t *testing.T) {
	// What `make vm` runs, and then the commands that it prints.
	vm := s.start(t, scripts+"/run.sh bin argos.efi $VM "+s.port)
	printed := vm.await(t, "Ctrl-C")
	printed = printed[strings.Index(printed, "# "):]
	s.with("TMPDIR="+t.TempDir()).run(t, printed+"\ncp policy.yaml capitals.* "+s.dir, "Lima", "measured", "virtual")
	console := string(must(os.ReadFile(s.machine.path("console.log"))))
	contains(t, console, "the IOMMU is on")
	s.code = shownCode(t, console)
	s.fingerprint = regexp.MustCompile(`EK fingerprint (\w+)`).FindStringSubmatch(console)[1]
	byFingerprint := s.auditor(t, "https://127.0.0.1:"+s.port, "argos.efi")
	byFingerprint.run(t, enroll+" --ek "+s.fingerprint+"; "+query, "on trust", "level measured")

	s.run(t, query+" --receipt receipt.json", "26", "measured")
	s.checkPrediction(t, "argos.efi", s.dir+"/receipt.json")
	s.run(t, score, scored, "level measured")
	s.with("MODEL="+root+"/fhe/testdata/models/logistic").run(t, `
		argos policy pin risk "$(argos dataset build model $MODEL.onnx --sample $MODEL.input.csv -o risk.argos)"
		argos dataset publish risk risk.argos --token-file $VM/admin.token
		argos fhe predict risk --input $MODEL.input.csv`, "low,0.01708", "level measured")
	matches := s.run(t, `printf 'pear\nplum\nfig\n' >words.txt
		argos policy pin words "$(argos dataset build psi words.txt -o words.argos)" >&2
		argos dataset publish words words.argos --token-file $VM/admin.token >&2
		printf 'fig\nleek\n' | argos psi match words -`, "measured")
	if matches != "fig\n" {
		t.Errorf("PSI matched %q", matches)
	}
	s.run(t, `seq -f %g,nowhere 200 >>capitals.csv
		argos dataset build pir capitals.csv --key code -o capitals.argos
		argos dataset publish capitals capitals.argos --token-file $VM/admin.token
		echo KE,Nairobi >>capitals.csv
		next=$(argos dataset build pir capitals.csv --key code --previous capitals.argos -o next.argos)
		argos policy pin capitals "$next"
		argos dataset publish capitals next.argos --token-file $VM/admin.token
		argos pir get capitals KE`, "sent a delta", "Nairobi")
	s.run(t, "curl -sSf --noproxy '*' --cacert $VM/tls.pem $ARGOS_SERVER/metrics", "argos_batch_size")
	s.run(t, "argos audit fetch -o batches.log; argos audit report --batches batches.log")

	// A power cut, new settings and another network card leave the policy good.
	watcher := s.start(t, "argos dataset publish capitals next.argos --token-file $VM/admin.token --watch")
	defer watcher.stop()
	vm.stop()
	s.run(t, `echo 'limits: {psi-items-per-day: 1, call: 10m}' >site.yaml
		argos image settings --config site.yaml --state $VM/site --tls-cert $VM/tls.pem --tls-key $VM/tls.key \
			--allow-origin https://app.example \
			--address 10.0.2.15/25 --gateway 10.0.2.2 --ovmf-vars $VM/vars.fd -o $VM/vars.fd`)
	s.machine.boot(t, s.with("VM_CARD=e1000e"), s.port, withScreen).await(t, "address 10.0.2.15/25", loaded)
	s.run(t, "curl -sSfi --noproxy '*' --cacert $VM/tls.pem -H 'Origin: https://app.example' $ARGOS_SERVER/healthz",
		"https://app.example")
	s.screen = s.machine.screen(t)
	if lit := bytes.Count(s.screen, []byte{0xaa, 0xaa, 0xaa}); lit < 1000 {
		t.Errorf("only %d pixels of the screen have the colour of text", lit)
	}
	eventually(t, "the watcher to restore the dataset", func() bool {
		stdout, _, _ := s.try("argos pir get capitals KE")
		return strings.Contains(stdout, "Nairobi")
	})
	s.run(t, "argos dataset publish words words.argos --token-file $VM/admin.token")
	_, stderr, status := s.try(`seq 100 | argos psi match words -`)
	if status != 4 || !strings.Contains(stderr, "quota") {
		t.Errorf("the new quota is not in force: status %d, %s", status, stderr)
	}
}

func (s *site) checkPrediction(t *testing.T, arguments, receipt string) {
	var predicted struct{ SHA256 map[string]string }
	check(json.Unmarshal([]byte(s.run(t, "argos image measure --json "+arguments)), &predicted))
	if len(predicted.SHA256) != 5 {
		t.Errorf("predicted %v", predicted)
	}
	quoted := map[string]string{}
	for _, pcr := range must(receiptfile.Read(receipt)).Exchanges()[0].Receipt.Batch.Quote.PCRs {
		quoted[fmt.Sprint(pcr.Index)] = fmt.Sprintf("%x", pcr.Value)
	}
	for index, value := range predicted.SHA256 {
		if quoted[index] != value {
			t.Errorf("PCR %s: predicted %s, quoted %s", index, value, quoted[index])
		}
	}
}

// auditor returns a shell with a new policy for an image.
func (s *site) auditor(t *testing.T, server, image string) shell {
	dir := t.TempDir()
	auditor := s.with("ARGOS_SERVER="+server, "ARGOS_POLICY="+dir+"/policy.yaml", "ARGOS_HOME="+dir+"/home")
	auditor.run(t, "argos policy init --image "+image)
	return auditor
}

// refused requires that the client names exactly the PCRs that differ and
// decrypts nothing, and that an auditor cannot enrol the server either.
func (s *site) refused(t *testing.T, server string, pcrs ...int) {
	t.Helper()
	client := s.with("ARGOS_SERVER=" + server)
	stdout, stderr, status := client.try(query)
	if status != 3 || stdout != "" {
		t.Errorf("the client ended with status %d and printed %q\n%s", status, stdout, stderr)
	}
	var named []int
	for _, match := range regexp.MustCompile(`PCR (\d+) \(`).FindAllStringSubmatch(stderr, -1) {
		named = append(named, must(strconv.Atoi(match[1])))
	}
	if !slices.Equal(named, pcrs) {
		t.Errorf("want PCRs %v named in: %s", pcrs, stderr)
	}
	auditor := s.auditor(t, server, "argos.efi")
	auditor.run(t, "cp $ARGOS_POLICY $ARGOS_POLICY.before")
	auditor.fails(t, 3, enroll+" --ek "+s.fingerprint, "PCR")
	auditor.fails(t, 3, enroll+" --confirm "+s.code)
	auditor.run(t, "cmp $ARGOS_POLICY $ARGOS_POLICY.before")
}

// serving boots a machine until it serves, and returns its console and address.
func (s *site) serving(t *testing.T, m machine) (console, address string) {
	port := freePort()
	return m.boot(t, s.shell, port, "").await(t, addressed, loaded), "127.0.0.1:" + port
}

func (s *site) adminIsOff(t *testing.T, console, address, why string) {
	contains(t, console, why, "admin routes are off")
	operator := s.with("ARGOS_SERVER=http://" + address)
	_, stderr, status := operator.try("argos dataset publish words words.argos --token-file $VM/admin.token")
	if status != 4 {
		t.Errorf("publishing ended with status %d: %s", status, stderr)
	}
}

func (s *site) testChangedMonitor(t *testing.T) {
	m := s.machine.clone(t)
	monitor := must(os.ReadFile(s.dir + "/guest/argos-monitor"))
	monitor[bytes.Index(monitor, []byte("no --program was given"))] ^= ' '
	check(os.WriteFile(m.path("monitor"), monitor, 0o600))
	s.run(t, builderWith(m.path("monitor"), "guest/argos")+" -o "+m.image())
	_, address := s.serving(t, m)
	s.refused(t, "https://"+address, 4, 9, 11)
}

// Each of the next three boots also tries one kind of bad settings.

// The command line differs by a space, so that argos-init does not stop the boot
// and only the PCRs can tell.
func (s *site) testReplacedCommandLine(t *testing.T) {
	m := s.machine.clone(t)
	m.bootNext("test", bootFile, strings.Replace(appliance.CommandLine, " ", "  ", 1))
	unusable := appliance.Settings{Server: appliance.Server{Cert: "not PEM", Key: "not PEM"}}
	m.setVariable(appliance.SettingsName, appliance.SettingsGUID, must(unusable.Marshal()))
	console, address := s.serving(t, m)
	s.refused(t, "http://"+address, 9, 12)
	s.adminIsOff(t, console, address, "the certificate")
}

func (s *site) testExtraFile(t *testing.T) {
	m := s.machine.clone(t)
	extra := m.image() + ".extra.d"
	s.run(t, fmt.Sprintf("mkdir %[1]s; echo extra >%[1]s/a.cred; echo extra >%[1]s/a.raw", extra))
	damaged := must(new(appliance.Settings).Marshal())
	m.setVariable(appliance.SettingsName, appliance.SettingsGUID, damaged[:len(damaged)-1])
	console, address := s.serving(t, m)
	s.refused(t, "http://"+address, 9, 12, 13)
	s.adminIsOff(t, console, address, "checksum is wrong")
}

func (s *site) testAnotherProgram(t *testing.T) {
	m := s.machine.clone(t)
	// The stub, made to return an error at once, so that the firmware goes on.
	program := must(os.ReadFile(root + "/.tools/kernel/stub"))
	parsed := must(pe.NewFile(bytes.NewReader(program)))
	text := parsed.Section(".text")
	entry := parsed.OptionalHeader.(*pe.OptionalHeader64).AddressOfEntryPoint - text.VirtualAddress + text.Offset
	copy(program[entry:], "\x48\x83\xc8\xff\xc3") // or rax, -1; ret
	check(os.WriteFile(m.path("disk/FIRST.EFI"), program, 0o600))
	s.run(t, "cat ${OVMF_VARS:-/usr/share/OVMF/OVMF_VARS_4M.fd} >"+m.path("vars.fd"))
	m.bootNext("test", `\FIRST.EFI`, "")
	console, address := s.serving(t, m)
	s.refused(t, "http://"+address, 4)
	s.adminIsOff(t, console, address, "ArgosSettings is missing")
}

func (s *site) testOrdinaryServer(t *testing.T) {
	state := swtpmtest.Manufacture(t, swtpmtest.Options{})
	s.run(t, "cp $VM/tpm/tpm2-* "+state)
	address := "127.0.0.1:" + freePort()
	s.start(t, "argos serve --listen "+address+" --tpm "+swtpmtest.StartFrom(t, state).Spec()).await(t, loaded)
	s.refused(t, "http://"+address, 0, 2, 4, 7, 9, 11)
}

func (s *site) testFleetWorker(t *testing.T) {
	m := s.machine.clone(t)
	nats := freePort()
	gateway := "127.0.0.1:" + freePort()
	natsOptions := " --addr 127.0.0.1 --port " + nats + " --jetstream --store_dir " + t.TempDir()
	s.start(t, must(loopback.NATSServer())+natsOptions).await(t, "Server is ready")
	s.start(t, "argos gateway --nats nats://127.0.0.1:"+nats+" --listen "+gateway)
	vars := m.path("vars.fd")
	s.run(t, "argos image settings --nats nats://10.0.2.100:4222 --ovmf-vars "+vars+" -o "+vars)
	// QEMU runs this for each connection that the machine makes to that address.
	relay := "exec 3<>/dev/tcp/127.0.0.1/" + nats + "; cat <&3 & cat >&3; kill $!"
	check(os.WriteFile(m.path("relay"), []byte(relay), 0o600))
	vm := m.boot(t, s.with("VM_NETWORK=guestfwd=tcp:10.0.2.100:4222-cmd:bash relay"), freePort(), "")
	vm.await(t, addressed)
	eventually(t, "the worker to join", func() bool {
		_, _, status := s.try("argos status --server http://" + gateway)
		return status == 0
	})
	s.with("ARGOS_SERVER=http://"+gateway).run(t, query, "26", "level measured")
	s.with("ARGOS_SERVER=http://"+gateway).run(t, score, scored, "level measured")
	if strings.Contains(vm.output(), listening) {
		t.Error("the worker opened a port of its own")
	}
}

func (s *site) stops(t *testing.T, m machine, sh shell, options, why string) {
	console := m.boot(t, sh, freePort(), options).await(t, rebooting)
	contains(t, console, why)
	if strings.Contains(console, listening) {
		t.Error("the machine served")
	}
}

func (s *site) testLockdownOff(t *testing.T) {
	m := s.machine.clone(t)
	m.bootNext("test", bootFile, "console=ttyS0 quiet no_timer_check")
	s.stops(t, m, s.shell, "", "command line was replaced")
}

func (s *site) testNoTPM(t *testing.T) {
	m := s.machine.clone(t)
	check(os.RemoveAll(m.path("tpm")))
	s.stops(t, m, s.shell, "", "there is no TPM")
}

func (s *site) testNoSHA256(t *testing.T) {
	m := s.machine.clone(t)
	s.run(t, "swtpm_setup --tpm2 --reconfigure --pcr-banks sha1 --tpmstate "+m.path("tpm"))
	s.stops(t, m, s.shell, "", "no SHA-256 measurements")
}

func (s *site) testNoIOMMU(t *testing.T) {
	s.stops(t, s.machine.clone(t), s.with("VM_IOMMU=off"), "-cpu max,-hypervisor", "there is no IOMMU")
}
