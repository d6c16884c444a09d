package eventlog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/argos/argos/internal/base/safetext"
)

// A Type is the kind of an event, as the machine claims it.
type Type uint32

// The types that get special treatment.
const (
	NoAction Type = 0x3

	postCode             Type = 0x1
	separator            Type = 0x4
	eventTag             Type = 0x6
	txtPCRMapping        Type = 0x401
	efiBase              Type = 0x80000000
	efiVariableConfig         = efiBase + 0x1
	efiVariableBoot           = efiBase + 0x2
	efiApplication            = efiBase + 0x3
	efiBootDriver             = efiBase + 0x4
	efiRuntimeDriver          = efiBase + 0x5
	efiGPT                    = efiBase + 0x6
	efiFirmwareBlob           = efiBase + 0x8
	efiFirmwareBlob2          = efiBase + 0xa
	efiHandoffTables2         = efiBase + 0xb
	efiVariableBoot2          = efiBase + 0xc
	efiHCRTM                  = efiBase + 0x10
	efiVariableAuthority      = efiBase + 0xe0
)

// typeNames holds runs of consecutive types, by the first of each run.
var typeNames = map[Type][]string{
	0: {
		"PREBOOT_CERT", "POST_CODE", "UNUSED", "NO_ACTION", "SEPARATOR", "ACTION", "EVENT_TAG", "S_CRTM_CONTENTS",
		"S_CRTM_VERSION", "CPU_MICROCODE", "PLATFORM_CONFIG_FLAGS", "TABLE_OF_DEVICES", "COMPACT_HASH", "IPL",
		"IPL_PARTITION_DATA", "NONHOST_CODE", "NONHOST_CONFIG", "NONHOST_INFO", "OMIT_BOOT_DEVICE_EVENTS", "POST_CODE2",
	},
	efiVariableConfig: {
		"EFI_VARIABLE_DRIVER_CONFIG", "EFI_VARIABLE_BOOT", "EFI_BOOT_SERVICES_APPLICATION",
		"EFI_BOOT_SERVICES_DRIVER", "EFI_RUNTIME_SERVICES_DRIVER", "EFI_GPT_EVENT", "EFI_ACTION",
		"EFI_PLATFORM_FIRMWARE_BLOB", "EFI_HANDOFF_TABLES", "EFI_PLATFORM_FIRMWARE_BLOB2",
		"EFI_HANDOFF_TABLES2", "EFI_VARIABLE_BOOT2", "EFI_GPT_EVENT2",
	},
	efiHCRTM:             {"EFI_HCRTM_EVENT"},
	efiVariableAuthority: {"EFI_VARIABLE_AUTHORITY", "EFI_SPDM_FIRMWARE_BLOB", "EFI_SPDM_FIRMWARE_CONFIG"},
}

// String gives the name in the TCG firmware profile, such as EV_SEPARATOR.
func (t Type) String() string {
	for first, names := range typeNames {
		if t >= first && t-first < Type(len(names)) {
			return "EV_" + names[t-first]
		}
	}
	return fmt.Sprintf("0x%08x", uint32(t))
}

// String gives the event's number, type and summary on one line.
func (e Event) String() string {
	return strings.TrimSpace(fmt.Sprintf("event %d %v %s", e.Number, e.Type, e.Summary()))
}

const maxSummary = 200

// Summary says what the event claims to have measured, in one short line that
// is safe to print on a terminal.
func (e Event) Summary() string {
	summary := e.decode()
	if summary == "" {
		summary = describeBytes(e.Data)
	}
	return shortLine(summary)
}

func shortLine(text string) string {
	if utf8.RuneCountInString(text) > maxSummary {
		text = fmt.Sprintf("%.*s…", maxSummary, text)
	}
	return safetext.Line(text)
}

// decode is empty when the data is not the structure that the type implies.
func (e Event) decode() string {
	in := reader{rest: e.Data}
	var summary string
	switch e.Type {
	case separator:
		summary = fmt.Sprintf("%x", in.take(4))
		if printable(string(e.Data)) {
			summary = string(e.Data)
		}
	case efiVariableConfig, efiVariableBoot, efiVariableBoot2, efiVariableAuthority:
		summary = decodeVariable(&in)
	case efiApplication, efiBootDriver, efiRuntimeDriver:
		summary = decodeImageLoad(&in)
	case efiFirmwareBlob, postCode:
		base := in.uint64()
		size := in.uint64()
		if len(e.Data) == 16 && !printable(string(e.Data)) {
			summary = fmt.Sprintf("%d bytes at 0x%x", size, base)
		}
	case efiFirmwareBlob2, efiHandoffTables2:
		summary = describeBytes(in.sized(1))
	case efiGPT:
		in.take(92) // partition table header
		summary = fmt.Sprintf("partition table with %d entries", in.uint64())
	case eventTag:
		tag := in.uint32()
		summary = fmt.Sprintf("tag 0x%08x: %s", tag, describeBytes(in.sized(4)))
	}
	if in.short {
		return ""
	}
	return summary
}

func decodeImageLoad(in *reader) string {
	size, path := readImageLoad(in)
	return strings.TrimSpace(fmt.Sprintf("%s (image of %d bytes)", path, size))
}

// decodeVariable reads a UEFI_VARIABLE_DATA.
func decodeVariable(in *reader) string {
	in.take(16) // vendor GUID
	nameLength := in.uint64()
	valueLength := in.uint64()
	name := fromUTF16(in.take(2 * nameLength))
	value := in.take(valueLength)

	const loadOptionHeader = 6
	if len(name) == len("Boot0000") && strings.HasPrefix(name, "Boot") && len(value) > loadOptionHeader {
		return name + " = " + fromUTF16(value[loadOptionHeader:])
	}
	return name + " = " + describeBytes(value)
}

// fromUTF16 decodes up to the first NUL.
func fromUTF16(data []byte) string {
	text, _ := textunicode.UTF16(textunicode.LittleEndian, textunicode.IgnoreBOM).NewDecoder().String(string(data))
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// describeBytes shows event data, which firmware writes as 8-bit text, 16-bit
// text or binary with nothing to say which.
func describeBytes(data []byte) string {
	narrow := string(bytes.TrimRight(data, "\x00"))
	wide := fromUTF16(data)
	switch {
	case len(data) == 0:
		return "(empty)"
	case len(narrow) > 1 && printable(narrow):
		return narrow
	case len(wide) > 1 && 2*len(wide) >= len(narrow) && printable(wide):
		return wide
	case len(data) <= 16:
		return fmt.Sprintf("%x", data)
	}
	return fmt.Sprintf("(%d bytes)", len(data))
}

func printable(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(b byte) bool {
		return b > '~' || b < ' ' && !unicode.IsSpace(rune(b))
	})
}
