// Package tokenfile reads the file of a bearer token. What [Read] returns can go
// into an HTTP header as it is.
package tokenfile

import (
	"errors"
	"io"
	"strings"

	"github.com/argos/argos/internal/base/textfile"
)

const maxSize = 4096

// ErrMalformed means that a file holds anything but one token.
var ErrMalformed = errors.New("not one token of visible ASCII characters")

// Read returns the token, without the byte order mark and the white space that an
// editor or a shell may have put around it.
func Read(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return "", err
	}
	token := strings.Trim(string(textfile.Decode(data)), " \t\r\n")
	if len(data) > maxSize || token == "" || strings.ContainsFunc(token, notVisibleASCII) {
		return "", ErrMalformed
	}
	return token, nil
}

func notVisibleASCII(r rune) bool { return r <= ' ' || r > '~' }
