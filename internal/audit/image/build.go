package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/zstd"

	"github.com/argos/argos/internal/trusted/appliance"
)

const window = 8 << 20 // of the file system's compression

// Inputs names the files that an image is made of.
type Inputs struct {
	Kernel  string   // a vmlinuz of Linux 6.1 or later
	Modules string   // the folder of that kernel's modules
	Stub    string   // systemd's linuxx64.efi.stub
	Drivers []string // modules to carry besides the usual network drivers

	// EarlyDMA chooses [appliance.EarlyDMACommandLine], which is weaker.
	EarlyDMA bool

	Init, Monitor, Enclave, Server string // static x86-64 programs

	// Custom has users' own enclaves by name, and CustomDatasets the files that some of them load.
	Custom, CustomDatasets map[string]string
}

// Build returns the image. It holds no time, path or owner from this machine.
func Build(in Inputs) ([]byte, error) {
	stubFile, err := readFile(in.Stub)
	if err != nil {
		return nil, err
	}
	stub, err := parseStub(stubFile)
	if err != nil {
		return nil, fmt.Errorf("the stub %s: %w", in.Stub, err)
	}

	kernel, err := readFile(in.Kernel)
	if err != nil {
		return nil, err
	}
	release, err := kernelRelease(kernel)
	if err != nil {
		return nil, fmt.Errorf("the kernel %s: %w", in.Kernel, err)
	}

	files, err := collectDrivers(in.Modules, release, in.Drivers)
	if err != nil {
		return nil, err
	}
	if err := addPrograms(files, in); err != nil {
		return nil, err
	}
	if err := addCustom(files, in); err != nil {
		return nil, err
	}
	initrd, err := pack(files)
	if err != nil {
		return nil, err
	}

	image, err := assemble(stub, in.commandLine(), initrd, kernel)
	if err != nil {
		return nil, fmt.Errorf("cannot make an image from the stub %s: %w", in.Stub, err)
	}
	return image, nil
}

func (in Inputs) commandLine() string {
	if in.EarlyDMA {
		return appliance.EarlyDMACommandLine
	}
	return appliance.CommandLine
}

// addPrograms puts the four programs among the image's files.
func addPrograms(files map[string][]byte, in Inputs) error {
	programs := []struct{ path, source string }{
		{appliance.InitPath, in.Init},
		{appliance.MonitorPath, in.Monitor},
		{appliance.EnclavePath, in.Enclave},
		{appliance.ServerPath, in.Server},
	}
	for _, program := range programs {
		data, err := readProgram(program.source)
		if err != nil {
			return err
		}
		files[program.path] = data
	}
	return nil
}

// assemble adds the sections to the stub, and refuses a result that [Measure] cannot predict.
func assemble(stub *executable, commandLine string, initrd, kernel []byte) ([]byte, error) {
	image, err := stub.withSections(
		section{".cmdline", []byte(commandLine)},
		section{".initrd", initrd},
		section{".linux", kernel}, // last, since it may unpack itself into the memory after it
	)
	if err != nil {
		return nil, err
	}
	if _, err := Measure(image); err != nil {
		return nil, err
	}
	return image, nil
}

func parseStub(data []byte) (*executable, error) {
	stub, err := parseExecutable(data)
	if err != nil {
		return nil, err
	}
	if _, err := stub.section(".linux"); err == nil {
		return nil, errors.New("it already holds a kernel")
	}
	if _, err := stubVersion(stub); err != nil {
		return nil, err
	}
	return stub, nil
}

// kernelRelease returns what `uname -r` would, from the x86 boot header.
func kernelRelease(kernel []byte) (string, error) {
	const (
		magicOffset   = 0x202
		pointerOffset = 0x20e // of the banner, which begins with the release
		pointerBase   = 0x200
		maxRelease    = 64
	)
	if _, err := parseExecutable(kernel); err != nil {
		return "", err
	}
	if len(kernel) < pointerOffset+2 || string(kernel[magicOffset:][:4]) != "HdrS" {
		return "", errors.New("not a Linux kernel (vmlinuz)")
	}

	start := min(len(kernel), pointerBase+int(binary.LittleEndian.Uint16(kernel[pointerOffset:])))
	end := min(len(kernel), start+maxRelease)
	release, _, _ := strings.Cut(string(kernel[start:end]), " ")

	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err != nil || major < 6 || (major == 6 && minor < 1) {
		return "", fmt.Errorf("its version is %q, and only Linux 6.1 and later measure their command line", release)
	}
	return release, nil
}

func readProgram(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || program.Machine != elf.EM_X86_64 {
		return nil, fmt.Errorf("%s is not a program for Linux on x86-64", path)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s needs shared libraries, and the image has none: build it with CGO_ENABLED=0", path)
	}
	return data, nil
}

// pack writes the initial RAM file system. Root owns everything in it, and
// nothing is writable. The kernel supplies /dev/console by itself.
func pack(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	compressor, err := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	if err != nil {
		return nil, err
	}
	archive := cpio.NewWriter(compressor)

	folders := []string{
		"/bin", "/dev", "/etc", "/modules", "/proc", "/run", "/sys", "/tmp",
		appliance.CustomPrograms, appliance.CustomDatasets,
	}
	for _, folder := range folders {
		if err := archive.WriteHeader(&cpio.Header{Name: folder[1:], Mode: cpio.TypeDir | 0o555}); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &cpio.Header{Name: path[1:], Mode: cpio.TypeReg | 0o555, Size: int64(len(files[path]))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[path]); err != nil {
			return nil, err
		}
	}

	if err := archive.Close(); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
