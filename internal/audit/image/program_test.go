package image

import (
	"debug/pe"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/argos/argos/transcript"
)

func fakeDriver() (driver []byte, digest transcript.Digest) {
	driver = fakeUEFI(section{".text", []byte("driver")})
	e := must(parseExecutable(driver))
	binary.LittleEndian.PutUint16(driver[e.optional+68:], pe.IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER)
	return driver, e.authenticode()
}

// fakeROM has a BIOS image, and then a driver that is not compressed.
func fakeROM(driver []byte) []byte {
	block := func(blocks int, codeType, indicator uint8) []byte {
		header := romHeader{
			Magic:   [2]byte(romMagic),
			Blocks:  uint16(blocks),
			Machine: pe.IMAGE_FILE_MACHINE_AMD64,
			Driver:  romBlock,
			PCIData: 26,
		}
		info := pciData{Blocks: uint16(blocks), CodeType: codeType, Indicator: indicator}
		copy(info.Magic[:], "PCIR")
		data := make([]byte, romBlock)
		copy(data, encode(header, info))
		return data
	}
	return slices.Concat(block(1, 0, 0), block(1+len(driver)/romBlock, romCodeUEFI, romLastImage), driver)
}

func TestProgramDigests(t *testing.T) {
	driver, want := fakeDriver()
	for _, file := range [][]byte{driver, fakeROM(driver)} {
		if got, err := ProgramDigests(file); err != nil || !slices.Equal(got, []transcript.Digest{want}) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		for size := 2; size < len(file); size += 61 {
			if got, err := ProgramDigests(file[:size]); err == nil || errors.Is(err, ErrNoProgram) {
				t.Errorf("%d bytes gave %v, %v", size, got, err)
			}
		}
	}
	if _, err := ProgramDigests([]byte("55aa")); !errors.Is(err, ErrNoProgram) {
		t.Errorf("text gave %v", err)
	}
}

// QEMU's network cards come with these ROMs, whose drivers are compressed.
func TestRealOptionROM(t *testing.T) {
	rom := must(os.ReadFile("/usr/lib/ipxe/qemu/efi-e1000.rom"))
	if got, err := ProgramDigests(rom); err != nil || len(got) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

// packed is "a" four times in a block whose codes have one symbol each, and then
// a match of five bytes at distance one.
var packed = []byte{
	13, 0, 0, 0, 9, 0, 0, 0,
	0x00, 0x04, 0x00, 0x00, 0x06, 0x10, 0x00, 0x00, 0x10, 0x00, 0x01, 0x02, 0x00,
}

func TestDecompress(t *testing.T) {
	if got, err := decompress(packed); err != nil || string(got) != "aaaaaaaaa" {
		t.Errorf("got %q, %v", got, err)
	}
	longer := slices.Clone(packed)
	longer[4]++
	if got, err := decompress(longer); err == nil {
		t.Errorf("data that ends early gave %q", got)
	}
}

func FuzzDecompress(f *testing.F) {
	f.Add(packed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if out, err := decompress(data); err == nil && len(out) != int(binary.LittleEndian.Uint32(data[4:])) {
			t.Errorf("%x gave %d bytes", data, len(out))
		}
	})
}

func FuzzProgramDigests(f *testing.F) {
	driver, _ := fakeDriver()
	f.Add(fakeROM(driver))
	f.Fuzz(func(t *testing.T, data []byte) {
		if digests, err := ProgramDigests(data); (err == nil) == (len(digests) == 0) {
			t.Errorf("%v, %v", digests, err)
		}
	})
}
