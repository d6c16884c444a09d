package image

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/argos/argos/transcript"
)

// ErrNoProgram means that a file starts like neither a UEFI program nor an option ROM.
var ErrNoProgram = errors.New("neither a UEFI program nor an option ROM")

var (
	programMagic = []byte("MZ")
	romMagic     = []byte{0x55, 0xaa}

	errROMDamaged = errors.New("the option ROM is cut short or damaged")
)

// ProgramDigests returns what firmware measures when it starts a file: the
// Authenticode digest of an x86-64 UEFI application or driver, or those of the
// drivers in a PCI option ROM.
func ProgramDigests(data []byte) ([]transcript.Digest, error) {
	if bytes.HasPrefix(data, romMagic) {
		return romDigests(data)
	}
	if !bytes.HasPrefix(data, programMagic) {
		return nil, ErrNoProgram
	}
	digest, err := programDigest(data)
	if err != nil {
		return nil, err
	}
	return []transcript.Digest{digest}, nil
}

// programDigest takes drivers too. They differ from applications only in the
// subsystem, so a copy with an application's is parsed, and the file itself hashed.
func programDigest(data []byte) (transcript.Digest, error) {
	const (
		headersPointer  = 0x3c
		subsystemOffset = 4 + coffHeaderSize + 68
	)
	if len(data) < headersPointer+4 {
		return transcript.Digest{}, errNotUEFI
	}
	at := int64(binary.LittleEndian.Uint32(data[headersPointer:])) + subsystemOffset
	if at+2 > int64(len(data)) {
		return transcript.Digest{}, errNotUEFI
	}
	application := bytes.Clone(data)
	switch binary.LittleEndian.Uint16(data[at:]) {
	case pe.IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER, pe.IMAGE_SUBSYSTEM_EFI_RUNTIME_DRIVER:
		binary.LittleEndian.PutUint16(application[at:], pe.IMAGE_SUBSYSTEM_EFI_APPLICATION)
	}
	e, err := parseExecutable(application)
	if err != nil {
		return transcript.Digest{}, err
	}
	e.data = data
	return e.authenticode(), nil
}

// An option ROM is a row of images, each a whole number of blocks.
const (
	romBlock     = 512
	romCodeUEFI  = 3
	romLastImage = 0x80
	maxROMImages = 32
)

// A romHeader opens each image. Only Magic and PCIData mean the same in one that is not UEFI's.
type romHeader struct {
	Magic       [2]byte
	Blocks      uint16 // that the firmware loads
	Signature   uint32
	Subsystem   uint16
	Machine     uint16
	Compression uint16
	_           [8]byte
	Driver      uint16 // offsets from this header
	PCIData     uint16
}

// pciData is the PCI data structure of an image.
type pciData struct {
	Magic     [4]byte
	_         [12]byte
	Blocks    uint16
	_         uint16
	CodeType  uint8
	Indicator uint8
}

func romDigests(rom []byte) ([]transcript.Digest, error) {
	var digests []transcript.Digest
	for range maxROMImages {
		header, info, err := readROMImage(rom)
		if err != nil {
			return nil, err
		}
		if info.CodeType == romCodeUEFI && header.Machine == pe.IMAGE_FILE_MACHINE_AMD64 {
			digest, err := driverDigest(rom, header)
			if err != nil {
				return nil, fmt.Errorf("the option ROM's driver: %w", err)
			}
			digests = append(digests, digest)
		}

		rom = rom[min(len(rom), int(info.Blocks)*romBlock):]
		if info.Indicator&romLastImage == 0 && len(rom) > 0 {
			continue
		}
		if len(digests) == 0 {
			return nil, errors.New("the option ROM has no x86-64 UEFI driver")
		}
		return digests, nil
	}
	return nil, fmt.Errorf("the option ROM has more than %d images", maxROMImages)
}

func readROMImage(rom []byte) (header romHeader, info pciData, err error) {
	_, err = binary.Decode(rom, binary.LittleEndian, &header)
	if err != nil || !bytes.Equal(header.Magic[:], romMagic) || int(header.PCIData) > len(rom) {
		return header, info, errROMDamaged
	}
	_, err = binary.Decode(rom[header.PCIData:], binary.LittleEndian, &info)
	if err != nil || string(info.Magic[:]) != "PCIR" || info.Blocks == 0 {
		return header, info, errROMDamaged
	}
	return header, info, nil
}

// driverDigest hashes what firmware loads, which for a driver that is not
// compressed includes the padding of its last block.
func driverDigest(rom []byte, header romHeader) (transcript.Digest, error) {
	end := int(header.Blocks) * romBlock
	if end > len(rom) || int(header.Driver) >= end {
		return transcript.Digest{}, errCutShort
	}
	driver := rom[header.Driver:end]
	if header.Compression == 0 {
		return programDigest(driver)
	}
	unpacked, err := decompress(driver)
	if err != nil {
		return transcript.Digest{}, err
	}
	return programDigest(unpacked)
}
