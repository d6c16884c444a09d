package image

import (
	"bytes"
	"debug/elf"
	"debug/pe"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/transcript"
)

// These tests use small made-up inputs. That real firmware measures what
// Measure predicts is checked by the boot tests in internal/test/boot.

const release = "6.1.0-test"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(values ...any) (b []byte) {
	for _, v := range values {
		b = must(binary.Append(b, binary.LittleEndian, v))
	}
	return b
}

func fakeUEFI(sections ...section) []byte {
	data := make([]byte, 0x400)
	copy(data, "MZ")
	data[0x3c] = 0x40
	coff := pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_AMD64, SizeOfOptionalHeader: 240}
	optional := pe.OptionalHeader64{
		Magic:               0x20b,
		Subsystem:           pe.IMAGE_SUBSYSTEM_EFI_APPLICATION,
		NumberOfRvaAndSizes: 16,
		SizeOfHeaders:       0x400,
		SizeOfImage:         0x400,
		FileAlignment:       0x200,
		SectionAlignment:    0x200,
	}
	copy(data[0x40:], encode([]byte("PE\x00\x00"), coff, optional))
	return must(must(parseExecutable(data)).withSections(sections...))
}

func fakeStub(version string, more ...section) []byte {
	banner := "#### LoaderInfo: systemd-stub " + version + " ####"
	return fakeUEFI(append(more, section{".sbat", []byte("sbat")}, section{".sdmagic", []byte(banner)})...)
}

func fakeKernel(release string) []byte {
	kernel := fakeUEFI(section{".text", []byte(release + " (builder)")})
	copy(kernel[0x202:], "HdrS")
	binary.LittleEndian.PutUint16(kernel[0x20e:], 0x200)
	return kernel
}

// fakeELF has one program header and a .modinfo section.
func fakeELF(program elf.ProgType, info string) []byte {
	const names = "\x00.modinfo\x00"
	const content = 64 + 56 + 3*64
	header := elf.Header64{
		Machine:   uint16(elf.EM_X86_64),
		Version:   1,
		Phoff:     64,
		Phentsize: 56,
		Phnum:     1,
		Shoff:     120,
		Shentsize: 64,
		Shnum:     3,
		Shstrndx:  1,
	}
	copy(header.Ident[:], "\x7fELF\x02\x01\x01")
	return encode(header, elf.Prog64{Type: uint32(program)}, elf.Section64{},
		elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: content, Size: uint64(len(names))},
		elf.Section64{
			Name: 1,
			Type: uint32(elf.SHT_PROGBITS),
			Off:  content + uint64(len(names)),
			Size: uint64(len(info)),
		},
		[]byte(names+info))
}

func fakeModule(release string, fields ...string) []byte {
	info := strings.Join(append(fields, "vermagic="+release+" SMP"), "\x00")
	return append(fakeELF(elf.PT_NULL, info), "~Module signature appended~\n"...)
}

// inputs writes a set of good inputs, with some files replaced.
func inputs(t testing.TB, replaced map[string][]byte) Inputs {
	var packed bytes.Buffer
	w := must(xz.NewWriter(&packed))
	must(w.Write(fakeModule(release, "depends=")))
	w.Close()
	files := map[string][]byte{
		"kernel":                fakeKernel(release),
		"stub":                  fakeStub("252.1"),
		"modules/a/efivarfs.ko": fakeModule(release, "alias=fs-efivarfs"),
		"modules/a/r8169.ko": fakeModule(release,
			"alias=pci:v10EC*", "depends=lib-phy", "softdep=pre: realtek absent post: unused"),
		"modules/b/lib-phy.ko.xz": packed.Bytes(),
		"modules/realtek.ko.zst":  must(zstd.NewWriter(nil)).EncodeAll(fakeModule(release, "depends=lib-phy"), nil),
		"modules/unused.ko":       fakeModule(release),
	}
	for _, name := range []string{"init", "monitor", "enclave", "server"} {
		files[name] = fakeELF(elf.PT_LOAD, name)
	}
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, set := range []map[string][]byte{files, replaced} {
		for name, data := range set {
			if err := os.MkdirAll(filepath.Dir(at(name)), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(at(name), data, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return Inputs{
		Kernel:  at("kernel"),
		Modules: at("modules"),
		Stub:    at("stub"),
		Init:    at("init"),
		Monitor: at("monitor"),
		Enclave: at("enclave"),
		Server:  at("server"),
	}
}

func TestBuildIsReproducible(t *testing.T) {
	first := must(Build(inputs(t, nil)))
	if !bytes.Equal(first, must(Build(inputs(t, nil)))) {
		t.Error("two builds in different folders differ")
	}
	parsed := must(pe.NewFile(bytes.NewReader(first)))
	if got := must(parsed.Section(".cmdline").Data()); !bytes.HasPrefix(got, []byte(appliance.CommandLine)) {
		t.Errorf("debug/pe finds the command line %q", got)
	}
	m := must(Measure(first))
	if m.Monitor != hash(fakeELF(elf.PT_LOAD, "monitor")) || m.Enclave != hash(fakeELF(elf.PT_LOAD, "enclave")) {
		t.Error("the programs' digests are not those of the inputs")
	}
}

func TestEachInputIsMeasured(t *testing.T) {
	good := must(Measure(must(Build(inputs(t, nil)))))
	other := fakeELF(elf.PT_LOAD, "other")
	for _, c := range []struct {
		file string
		data []byte
		want []uint8
	}{
		{"init", other, []uint8{4, 9, 11}},
		{"monitor", other, []uint8{4, 9, 11}},
		{"enclave", other, []uint8{4, 9, 11}},
		{"server", other, []uint8{4, 9, 11}},
		{"modules/a/efivarfs.ko", fakeModule(release, "other"), []uint8{4, 9, 11}},
		{"kernel", append(fakeKernel(release), 1), []uint8{4, 11}},
		{"stub", fakeStub("252.2"), []uint8{4}},
		{"stub", fakeStub("257.1"), []uint8{4, 11}}, // which measures .sbat too
		{"modules/unused.ko", nil, nil},
	} {
		m := must(Measure(must(Build(inputs(t, map[string][]byte{c.file: c.data})))))
		var got []uint8
		for _, index := range []uint8{4, 9, 11, 12, 13} {
			if m.PCRs[index] != good.PCRs[index] {
				got = append(got, index)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("another %s changes PCRs %v, want %v", c.file, got, c.want)
		}
	}
}

func TestUsersProgramsAndTheirDatasetsAreMeasured(t *testing.T) {
	program := fakeELF(elf.PT_LOAD, "score")
	build := func(program, data []byte) *Measurements {
		in := inputs(t, map[string][]byte{"score": program, "data": data})
		in.Custom = map[string]string{"score": filepath.Join(filepath.Dir(in.Init), "score")}
		in.CustomDatasets = map[string]string{"score": filepath.Join(filepath.Dir(in.Init), "data")}
		return must(Measure(must(Build(in))))
	}
	m := build(program, []byte("1"))
	if len(m.Custom) != 1 || m.Custom["score"] != hash(program) {
		t.Errorf("the programs are %v", m.Custom)
	}
	if build(fakeELF(elf.PT_LOAD, "other"), []byte("1")).PCRs[9] == m.PCRs[9] {
		t.Error("another program leaves PCR 9 alone")
	}
	if build(program, []byte("2")).PCRs[9] == m.PCRs[9] {
		t.Error("another dataset leaves PCR 9 alone")
	}
}

func TestUsersProgramsThatAreRefused(t *testing.T) {
	in := inputs(t, nil)
	for want, c := range map[string]struct{ programs, datasets map[string]string }{
		"built-in application":    {programs: map[string]string{"pir": in.Init}},
		"not a valid name":        {programs: map[string]string{"../init": in.Init}},
		"not a program for Linux": {programs: map[string]string{"score": in.Stub}},
		"no program of that name": {datasets: map[string]string{"../init": in.Init}},
	} {
		in.Custom, in.CustomDatasets = c.programs, c.datasets
		if _, err := Build(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	initrd := must(pack(map[string][]byte{
		appliance.MonitorPath: nil, appliance.EnclavePath: nil, appliance.CustomPrograms + "/pir": nil,
	}))
	_, err := assemble(must(parseStub(fakeStub("252.1"))), appliance.CommandLine, initrd, fakeKernel(release))
	if err == nil || !strings.Contains(err.Error(), "built-in application") {
		t.Errorf("measuring an image whose own program is named pir: %v", err)
	}
}

func TestSigningKeepsTheMeasurements(t *testing.T) {
	plain := must(Build(inputs(t, nil)))
	signed := append(bytes.Clone(plain), "a signature....."...)
	optional := must(parseExecutable(plain)).optional
	copy(signed[optional+checksumOffset:], "sum.")
	copy(signed[optional+signaturesOffset:], encode(uint32(len(plain)), uint32(16)))
	if diff := cmp.Diff(must(Measure(plain)), must(Measure(signed))); diff != "" {
		t.Error(diff)
	}
}

func TestDriversComeAfterWhatTheyNeed(t *testing.T) {
	files := must(collectDrivers(inputs(t, nil).Modules, release, nil))
	var got []appliance.Driver
	if err := json.Unmarshal(files[appliance.DriversPath], &got); err != nil {
		t.Fatal(err)
	}
	want := []appliance.Driver{
		{Files: []string{"/modules/efivarfs.ko"}},
		{
			Aliases: []string{"pci:v10EC*"},
			Files:   []string{"/modules/lib_phy.ko", "/modules/realtek.ko", "/modules/r8169.ko"},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || len(files) != 5 {
		t.Errorf("%d files\n%s", len(files), diff)
	}
}

func TestBuildRefusesBadInputs(t *testing.T) {
	for _, c := range []struct {
		file string
		data []byte
		want string
	}{
		{"kernel", []byte("text"), "not an x86-64 UEFI program"},
		{"kernel", fakeStub("252.1"), "not a Linux kernel"},
		{"kernel", fakeKernel(release)[:0x500], "cut short"},
		{"kernel", fakeKernel("5.15.0"), "Linux 6.1 and later"},
		{"kernel", fakeKernel("6.12.0"), `but the kernel is "6.12.0"`},
		{"stub", fakeKernel(release), "systemd's stub"},
		{"stub", fakeStub("258.1"), "252 to 257"},
		{"stub", fakeStub("252.1", section{".linux", []byte("x")}), "already holds a kernel"},
		{"stub", fakeStub("252.1", section{".cmdline", []byte("x")}), "2 .cmdline sections"},
		{"stub", fakeStub("252.1", section{".dtb", []byte("x")}), "a .dtb section"},
		{"server", fakeELF(elf.PT_INTERP, ""), "CGO_ENABLED=0"},
		{"monitor", []byte("#!/bin/sh"), "not a program for Linux"},
		{"modules/a/r8169.ko", fakeModule(release, "depends=gone"), `lack "gone"`},
		{"modules/a/r8169.ko", fakeELF(elf.PT_NULL, "vermagic="+release), "not signed"},
	} {
		_, err := Build(inputs(t, map[string][]byte{c.file: c.data}))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.file, err, c.want)
		}
	}
	in := inputs(t, nil)
	in.Modules = t.TempDir()
	if _, err := Build(in); err == nil || !strings.Contains(err.Error(), "no kernel modules") {
		t.Errorf("an empty folder: %v", err)
	}
}

func TestMeasureRefusesAnotherCommandLine(t *testing.T) {
	image := bytes.Replace(must(Build(inputs(t, nil))), []byte("lockdown="), []byte("lockdowX="), 1)
	if _, err := Measure(image); err == nil || !strings.Contains(err.Error(), "command line") {
		t.Errorf("got %v", err)
	}
}

func TestEarlyDMAIsMeasuredAndReported(t *testing.T) {
	in := inputs(t, nil)
	usual := must(Measure(must(Build(in))))
	in.EarlyDMA = true
	image := must(Build(in))
	weaker := must(Measure(image))
	if usual.EarlyDMA || !weaker.EarlyDMA || bytes.Contains(image, []byte("disable_early_pci_dma")) {
		t.Errorf("EarlyDMA is %v for the usual image, and %v for the weaker", usual.EarlyDMA, weaker.EarlyDMA)
	}
	for _, index := range []uint8{4, 9, 11} {
		if usual.PCRs[index] == weaker.PCRs[index] {
			t.Errorf("PCR %d does not tell them apart", index)
		}
	}
}

// The first release built the image from this file's made-up inputs, and measured it.
func TestReleasedImagesStayMeasurable(t *testing.T) {
	var released struct{ SHA256 map[uint8]transcript.Digest }
	if err := json.Unmarshal(must(os.ReadFile("testdata/released.json")), &released); err != nil {
		t.Fatal(err)
	}
	m := must(MeasureFile("testdata/released.efi"))
	if diff := cmp.Diff(released.SHA256, m.PCRs); diff != "" || m.EarlyDMA {
		t.Errorf("EarlyDMA is %v\n%s", m.EarlyDMA, diff)
	}
}

func FuzzMeasure(f *testing.F) {
	f.Add(must(Build(inputs(f, nil))))
	f.Add(fakeKernel(release))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = kernelRelease(data)
		if m, err := Measure(data); err == nil && len(m.PCRs) != 5 {
			t.Errorf("%d PCRs", len(m.PCRs))
		}
	})
}

func emptyStore() []byte {
	store := bytes.Repeat([]byte{0xff}, 1024)
	copy(store[volumeMagicOffset:], "_FVH")
	copy(store[volumeHeaderSizeOffset:], encode(uint16(0x48)))
	copy(store[0x48:], encode(guid(storeGUID), uint32(len(store)-0x48)))
	return store
}

func TestSetVariable(t *testing.T) {
	set := func(store []byte, name, value string) []byte {
		return must(SetVariable(store, name, appliance.SettingsGUID, []byte("\x07\x00\x00\x00"+value)))
	}
	store := set(emptyStore(), "A", "old")
	store = set(store, "AB", "other")
	store = set(store, "A", "new")
	for value, want := range map[string]byte{
		"A\x00\x00\x00old":        stateDeleted,
		"A\x00B\x00\x00\x00other": stateAdded,
		"A\x00\x00\x00new":        stateAdded,
	} {
		if header := bytes.Index(store, []byte(value)) - 60; header%4 != 0 || store[header+2] != want {
			t.Errorf("%q at %d has state %#x, want %#x", value, header, store[header+2], want)
		}
	}
	if _, err := SetVariable(store, "C", appliance.SettingsGUID, make([]byte, 1000)); err == nil {
		t.Error("a variable was written past the end of the store")
	}
}

func FuzzSetVariable(f *testing.F) {
	value := []byte("\x07\x00\x00\x00value")
	f.Add(must(SetVariable(emptyStore(), "A", appliance.SettingsGUID, value)))
	f.Fuzz(func(t *testing.T, store []byte) {
		out, err := SetVariable(store, "A", appliance.SettingsGUID, value)
		if err == nil && (len(out) != len(store) || !bytes.Contains(out, value[4:])) {
			t.Error("the variable was not stored in place")
		}
	})
}
