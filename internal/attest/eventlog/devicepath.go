package eventlog

import (
	"fmt"
	"strings"
)

// DevicePath says where the machine claims to have loaded a program from, in
// UEFI's notation, such as PciRoot(0x0)/Pci(0x3,0x0)/Offset(0x10a00,0x245ff).
// It is empty for an event that names no path, and safe to print on a terminal.
// No digest covers it.
func (e Event) DevicePath() string {
	if e.Type != efiApplication && e.Type != efiBootDriver && e.Type != efiRuntimeDriver {
		return ""
	}
	_, path := readImageLoad(&reader{rest: e.Data})
	return shortLine(path)
}

// readImageLoad reads a UEFI_IMAGE_LOAD_EVENT.
func readImageLoad(in *reader) (size uint64, path string) {
	in.take(8) // address in memory
	size = in.uint64()
	in.take(8) // link-time address
	return size, formatPath(in.sized(8))
}

// A nodeKind is the type of a device path's node in its low byte, and the subtype in its high one.
type nodeKind uint16

// The kinds of node that lead to programs, from the UEFI specification's chapter on device paths.
const (
	pciNode            nodeKind = 0x0101
	memoryNode         nodeKind = 0x0301
	vendorHardwareNode nodeKind = 0x0401
	acpiNode           nodeKind = 0x0102
	scsiNode           nodeKind = 0x0203
	usbNode            nodeKind = 0x0503
	macNode            nodeKind = 0x0b03
	sataNode           nodeKind = 0x1203
	nvmeNode           nodeKind = 0x1703
	uriNode            nodeKind = 0x1803
	partitionNode      nodeKind = 0x0104
	cdromNode          nodeKind = 0x0204
	vendorMediaNode    nodeKind = 0x0304
	fileNode           nodeKind = 0x0404
	firmwareFileNode   nodeKind = 0x0604
	firmwareVolumeNode nodeKind = 0x0704
	offsetNode         nodeKind = 0x0804
	endNode            nodeKind = 0xff7f
)

func formatPath(path []byte) string {
	const nodeHeader = 4
	var nodes []string
	in := reader{rest: path}
	// More nodes than a line has characters would not be shown.
	for len(in.rest) > 0 && len(nodes) < maxSummary {
		kind := nodeKind(in.uint16())
		size := in.uint16()
		body := in.take(uint64(size) - nodeHeader) // a smaller size wraps around, and ends the path
		if in.short || kind == endNode {
			break
		}
		nodes = append(nodes, formatNode(kind, body))
	}
	return strings.Join(nodes, "/")
}

// formatNode gives only the type and subtype of a node that is unknown or cut short.
func formatNode(kind nodeKind, body []byte) string {
	in := reader{rest: body}
	text := formatDevice(kind, &in)
	if text == "" {
		text = formatMedium(kind, &in)
	}
	if text == "" || in.short {
		return fmt.Sprintf("Path(%d,%d)", kind&0xff, kind>>8)
	}
	return text
}

func formatDevice(kind nodeKind, in *reader) string {
	switch kind {
	case pciNode:
		function := in.number(1)
		device := in.number(1)
		return fmt.Sprintf("Pci(%#x,%#x)", device, function)
	case memoryNode:
		return fmt.Sprintf("MemoryMapped(%#x,%#x,%#x)", in.uint32(), in.uint64(), in.uint64())
	case vendorHardwareNode:
		return fmt.Sprintf("VenHw(%s)", in.guid())
	case acpiNode:
		return formatACPI(in.uint32(), in.uint32())
	case scsiNode:
		return fmt.Sprintf("Scsi(%#x,%#x)", in.uint16(), in.uint16())
	case usbNode:
		return fmt.Sprintf("USB(%#x,%#x)", in.number(1), in.number(1))
	case macNode:
		return fmt.Sprintf("MAC(%x)", in.take(6))
	case sataNode:
		return fmt.Sprintf("Sata(%#x,%#x,%#x)", in.uint16(), in.uint16(), in.uint16())
	case nvmeNode:
		return fmt.Sprintf("NVMe(%#x)", in.uint32())
	case uriNode:
		return fmt.Sprintf("Uri(%s)", in.rest)
	}
	return ""
}

func formatACPI(hardwareID, uniqueID uint32) string {
	const (
		pciRoot  = 0x0a0341d0 // PNP0A03
		pcieRoot = 0x0a0841d0 // PNP0A08
	)
	switch hardwareID {
	case pciRoot:
		return fmt.Sprintf("PciRoot(%#x)", uniqueID)
	case pcieRoot:
		return fmt.Sprintf("PcieRoot(%#x)", uniqueID)
	}
	return fmt.Sprintf("Acpi(%#x,%#x)", hardwareID, uniqueID)
}

func formatMedium(kind nodeKind, in *reader) string {
	switch kind {
	case partitionNode:
		return fmt.Sprintf("HD(%d)", in.uint32())
	case cdromNode:
		return fmt.Sprintf("CDROM(%#x)", in.uint32())
	case vendorMediaNode:
		return fmt.Sprintf("VenMedia(%s)", in.guid())
	case fileNode:
		return fromUTF16(in.rest)
	case firmwareFileNode:
		return fmt.Sprintf("FvFile(%s)", in.guid())
	case firmwareVolumeNode:
		return fmt.Sprintf("Fv(%s)", in.guid())
	case offsetNode:
		in.take(4) // reserved
		return fmt.Sprintf("Offset(%#x,%#x)", in.uint64(), in.uint64())
	}
	return ""
}

func (r *reader) guid() string {
	return fmt.Sprintf("%08X-%04X-%04X-%X-%X", r.uint32(), r.uint16(), r.uint16(), r.take(2), r.take(6))
}
