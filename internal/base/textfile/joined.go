package textfile

import "strings"

// TrimJoinedMark drops a byte order mark from the start of a decoded line. Files
// that were joined together keep their marks, and a decoder drops only the first.
func TrimJoinedMark(line string) string { return strings.TrimPrefix(line, "\uFEFF") }
