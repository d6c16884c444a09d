package cmdenv

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

// ShellWord quotes a word for a command that the user may paste.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
