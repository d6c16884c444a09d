// Package image builds the appliance's boot image and predicts what firmware
// will measure when it starts.
//
// An image is one UEFI program: systemd's stub, with three sections added that
// hold the kernel command line, the initial RAM file system and the kernel.
// [Build] is a pure function of its input files' contents. [Measure] needs
// nothing but the image.
package image

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/zstd"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/transcript"
)

// MaxSize bounds an image, each of its inputs, and its unpacked files together.
const MaxSize = 512 << 20

// Measurements are the SHA-256 references that follow from an image.
type Measurements struct {
	// PCRs holds PCRs 4, 9, 11, 12 and 13. The value of PCR 4 is that of
	// firmware that logs the boot option's action string, a separator and the
	// two Applications. Other firmware adds or omits events around them.
	PCRs map[uint8]transcript.Digest
	// SecureBootPCR4 is PCR 4 of such firmware under Secure Boot. The stub then
	// vouches for the kernel itself, and the firmware measures only the image.
	SecureBootPCR4 transcript.Digest
	// Applications are the Authenticode digests in PCR 4: the image, then its kernel.
	Applications []transcript.Digest
	// Monitor and Enclave are the digests of the programs in the image.
	Monitor, Enclave transcript.Digest
	// Custom has the digests of users' own enclaves, by name.
	Custom map[string]transcript.Digest
	// EarlyDMA says that the image has [appliance.EarlyDMACommandLine], which an auditor should know.
	EarlyDMA bool
}

// MeasureFile is [Measure] for the image at path.
func MeasureFile(path string) (*Measurements, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	m, err := Measure(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not an Argos image: %w", path, err)
	}
	return m, nil
}

// Measure predicts an image's measurements. It does not judge the image: that
// takes building the same bytes from source.
func Measure(data []byte) (*Measurements, error) {
	outer, err := parseExecutable(data)
	if err != nil {
		return nil, err
	}
	content, stubEvents, err := measureSections(outer)
	if err != nil {
		return nil, err
	}
	commandLine := string(content[".cmdline"])
	if commandLine != appliance.CommandLine && commandLine != appliance.EarlyDMACommandLine {
		return nil, errors.New("its kernel command line is none that this version of Argos knows")
	}
	kernel, err := parseExecutable(content[".linux"])
	if err != nil {
		return nil, fmt.Errorf("its kernel: %w", err)
	}
	files, err := fileDigests(content[".initrd"])
	if err != nil {
		return nil, fmt.Errorf("its file system: %w", err)
	}
	custom, err := customDigests(files)
	if err != nil {
		return nil, fmt.Errorf("its programs: %w", err)
	}

	action := hash([]byte("Calling EFI Application from Boot Option"))
	separator := hash(make([]byte, 4))
	imageDigest, kernelDigest := outer.authenticode(), kernel.authenticode()
	return &Measurements{
		PCRs: map[uint8]transcript.Digest{
			// The firmware measures the programs that it starts.
			4: extend(action, separator, imageDigest, kernelDigest),
			// The kernel measures what it was really given.
			9: extend(hash(wideString(commandLine)), hash(content[".initrd"])),
			// The stub measures what the image holds.
			11: extend(stubEvents...),
			// This would show a replaced command line, or credentials beside the image.
			12: {},
			// This would show system extensions beside the image.
			13: {},
		},
		SecureBootPCR4: extend(action, separator, imageDigest),
		EarlyDMA:       commandLine == appliance.EarlyDMACommandLine,
		Applications:   []transcript.Digest{imageDigest, kernelDigest},
		Monitor:        files[appliance.MonitorPath],
		Enclave:        files[appliance.EnclavePath],
		Custom:         custom,
	}, nil
}

// measureSections returns the sections that the stub measures, by name, and its events for them.
func measureSections(image *executable) (content map[string][]byte, events []transcript.Digest, err error) {
	version, err := stubVersion(image)
	if err != nil {
		return nil, nil, err
	}
	measured := []string{".linux", ".cmdline", ".initrd"} // in the stub's order
	if version >= 254 {
		measured = append(measured, ".sbat")
	}

	content = map[string][]byte{}
	for _, name := range measured {
		data, err := image.section(name)
		if err != nil {
			return nil, nil, err
		}
		content[name] = data
		events = append(events, hash([]byte(name+"\x00")), hash(data))
	}
	for _, s := range image.sections {
		if name := sectionName(s); slices.Contains(foreignSections, name) {
			return nil, nil, fmt.Errorf("it has a %s section", name)
		}
	}
	return content, events, nil
}

// foreignSections would change what the stub measures or hands to the kernel.
var foreignSections = []string{
	".osrel", ".ucode", ".splash", ".dtb", ".dtbauto", ".hwids", ".uname", ".pcrsig", ".pcrpkey", ".profile",
}

var stubBanner = regexp.MustCompile(`^#### LoaderInfo: systemd-stub (\d{3})\D`)

// stubVersion refuses stubs that measure in other ways: before 252 they leave
// PCR 11 alone, and later ones may start the kernel without the firmware.
func stubVersion(e *executable) (int, error) {
	banner, _ := e.section(".sdmagic")
	match := stubBanner.FindSubmatch(banner)
	if match == nil {
		return 0, errors.New("it does not start with systemd's stub (linuxx64.efi.stub)")
	}
	version, _ := strconv.Atoi(string(match[1]))
	if version < 252 || version > 257 {
		return 0, fmt.Errorf("its stub is from systemd %d, and measurements can be predicted only for 252 to 257",
			version)
	}
	return version, nil
}

func fileDigests(initrd []byte) (map[string]transcript.Digest, error) {
	unpacked, err := zstd.NewReader(bytes.NewReader(initrd),
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()

	archive := cpio.NewReader(io.LimitReader(unpacked, MaxSize))
	digests := map[string]transcript.Digest{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		sum := sha256.New()
		if _, err := io.Copy(sum, archive); err != nil {
			return nil, err
		}
		digests["/"+header.Name] = transcript.Digest(sum.Sum(nil))
	}

	for _, path := range []string{appliance.MonitorPath, appliance.EnclavePath} {
		if _, ok := digests[path]; !ok {
			return nil, fmt.Errorf("%s is missing", path)
		}
	}
	return digests, nil
}

func hash(data []byte) transcript.Digest { return sha256.Sum256(data) }

func extend(events ...transcript.Digest) (pcr transcript.Digest) {
	for _, event := range events {
		pcr = hash(append(pcr[:], event[:]...))
	}
	return pcr
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(path, file)
}

func readAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, MaxSize>>20)
	}
	return data, err
}
