package image

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/transcript"
)

// Offsets and sizes in a PE32+ file. The first two count from the COFF header,
// the next four from the optional header.
const (
	sectionCountOffset = 2
	symbolTableOffset  = 8 // a pointer and a count
	imageSizeOffset    = 56
	checksumOffset     = 64
	signaturesOffset   = 144 // the certificate table's directory entry
	directoriesOffset  = 112

	coffHeaderSize    = 20
	sectionHeaderSize = 40
	pageSize          = 4096
)

// An executable is an x86-64 UEFI program whose sections lie inside the file.
type executable struct {
	data           []byte
	header         pe.OptionalHeader64
	sections       []pe.SectionHeader32
	coff, optional int // where the two headers start
	tableEnd       int // where the section table ends
}

var (
	errNotUEFI  = errors.New("not an x86-64 UEFI program")
	errCutShort = errors.New("the UEFI program is cut short or damaged")
)

// peHeaders are what the DOS header points to.
type peHeaders struct {
	Magic    [4]byte
	COFF     pe.FileHeader
	Optional pe.OptionalHeader64
}

// isUEFI reports whether the headers are those of an x86-64 UEFI application,
// with a directory entry for signatures.
func (h *peHeaders) isUEFI() bool {
	const pe32Plus = 0x20b
	directories := int64(h.Optional.NumberOfRvaAndSizes)
	return string(h.Magic[:]) == "PE\x00\x00" &&
		h.COFF.Machine == pe.IMAGE_FILE_MACHINE_AMD64 &&
		h.Optional.Magic == pe32Plus &&
		h.Optional.Subsystem == pe.IMAGE_SUBSYSTEM_EFI_APPLICATION &&
		directories > pe.IMAGE_DIRECTORY_ENTRY_SECURITY &&
		int64(h.COFF.SizeOfOptionalHeader) == directoriesOffset+8*directories
}

// parseExecutable reads only the headers. debug/pe would also follow the symbol
// table and relocations, which firmware ignores, and is not meant for hostile files.
func parseExecutable(data []byte) (*executable, error) {
	if len(data) < 0x40 || string(data[:2]) != "MZ" {
		return nil, errNotUEFI
	}
	start := int64(binary.LittleEndian.Uint32(data[0x3c:]))
	if start >= int64(len(data)) {
		return nil, errNotUEFI
	}
	var headers peHeaders
	if _, err := binary.Decode(data[start:], binary.LittleEndian, &headers); err != nil || !headers.isUEFI() {
		return nil, errNotUEFI
	}

	e := &executable{data: data, header: headers.Optional, coff: int(start) + len(headers.Magic)}
	e.optional = e.coff + coffHeaderSize
	table := e.optional + int(headers.COFF.SizeOfOptionalHeader)
	if err := e.readSections(table, int(headers.COFF.NumberOfSections)); err != nil {
		return nil, err
	}
	return e, nil
}

// readSections reads the section table. It requires that each section lies in
// the file, and that the headers, sections and signatures together fit in it.
func (e *executable) readSections(table, count int) error {
	size := int64(len(e.data))
	e.tableEnd = table + sectionHeaderSize*count
	total := int64(e.header.SizeOfHeaders)
	if total < int64(e.tableEnd) || total > size {
		return errCutShort
	}

	e.sections = make([]pe.SectionHeader32, count)
	if _, err := binary.Decode(e.data[table:], binary.LittleEndian, e.sections); err != nil {
		return errCutShort
	}
	for _, s := range e.sections {
		if int64(s.PointerToRawData)+int64(s.SizeOfRawData) > size {
			return errCutShort
		}
		total += int64(s.SizeOfRawData)
	}
	if total+int64(e.signatureSize()) > size {
		return errCutShort
	}
	return nil
}

func (e *executable) signatureSize() uint32 {
	return e.header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size
}

func sectionName(s pe.SectionHeader32) string { return string(bytes.TrimRight(s.Name[:], "\x00")) }

func (e *executable) raw(s pe.SectionHeader32) []byte {
	return e.data[s.PointerToRawData:][:s.SizeOfRawData]
}

// section returns the content of the only section of that name, as it is loaded.
func (e *executable) section(name string) ([]byte, error) {
	var found []pe.SectionHeader32
	for _, s := range e.sections {
		if sectionName(s) == name {
			found = append(found, s)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("it has %d %s sections, not one", len(found), name)
	}
	if found[0].VirtualSize > found[0].SizeOfRawData {
		return nil, fmt.Errorf("its %s section is cut short", name)
	}
	return e.raw(found[0])[:found[0].VirtualSize], nil
}

// authenticode returns the digest that firmware measures: the headers without
// the checksum and the signatures' entry, the sections in file order, and what
// follows them up to the signatures. Signing a program leaves it unchanged.
func (e *executable) authenticode() transcript.Digest {
	hash := sha256.New()
	hash.Write(e.data[:e.optional+checksumOffset])
	hash.Write(e.data[e.optional+checksumOffset+4 : e.optional+signaturesOffset])
	hash.Write(e.data[e.optional+signaturesOffset+8 : e.header.SizeOfHeaders])

	inFileOrder := slices.Clone(e.sections)
	slices.SortStableFunc(inFileOrder, func(a, b pe.SectionHeader32) int {
		return cmp.Compare(a.PointerToRawData, b.PointerToRawData)
	})
	hashed := int(e.header.SizeOfHeaders)
	for _, s := range inFileOrder {
		hash.Write(e.raw(s))
		hashed += int(s.SizeOfRawData)
	}
	hash.Write(e.data[hashed : len(e.data)-int(e.signatureSize())])
	return transcript.Digest(hash.Sum(nil))
}

type section struct {
	name    string
	content []byte
}

// withSections returns the program with read-only sections added, and without
// the symbols and signatures that followed its own.
func (e *executable) withSections(added ...section) ([]byte, error) {
	if e.tableEnd+len(added)*sectionHeaderSize > int(e.header.SizeOfHeaders) {
		return nil, errors.New("its header has no room for more sections")
	}
	alignment := e.header.FileAlignment
	if alignment == 0 || alignment > pageSize || e.header.SectionAlignment > pageSize {
		return nil, errors.New("its sections have an unusual alignment")
	}

	end := e.header.SizeOfHeaders
	for _, s := range e.sections {
		end = max(end, s.PointerToRawData+s.SizeOfRawData)
	}
	pad := func(b []byte) []byte {
		return append(b, make([]byte, roundUp(uint32(len(b)), alignment)-uint32(len(b)))...)
	}
	out := pad(bytes.Clone(e.data[:end]))

	address := roundUp(e.header.SizeOfImage, pageSize)
	for i, s := range added {
		header := pe.SectionHeader32{
			VirtualSize:      uint32(len(s.content)),
			VirtualAddress:   address,
			SizeOfRawData:    roundUp(uint32(len(s.content)), alignment),
			PointerToRawData: uint32(len(out)),
			Characteristics:  pe.IMAGE_SCN_CNT_INITIALIZED_DATA | pe.IMAGE_SCN_MEM_READ,
		}
		copy(header.Name[:], s.name)
		if _, err := binary.Encode(out[e.tableEnd+i*sectionHeaderSize:], binary.LittleEndian, header); err != nil {
			return nil, err
		}
		out = pad(append(out, s.content...))
		address = roundUp(address+header.VirtualSize, pageSize)
	}

	binary.LittleEndian.PutUint16(out[e.coff+sectionCountOffset:], uint16(len(e.sections)+len(added)))
	binary.LittleEndian.PutUint32(out[e.optional+imageSizeOffset:], address)
	clear(out[e.coff+symbolTableOffset:][:8])
	clear(out[e.optional+checksumOffset:][:4])
	clear(out[e.optional+signaturesOffset:][:8])
	return out, nil
}

func roundUp(n, unit uint32) uint32 { return (n + unit - 1) / unit * unit }
