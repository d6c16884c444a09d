package cmdenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/data/dataset"
)

// ReadPassword is --prompt. It reads one password, unseen from a terminal or as the one line of
// standard input, and drops nothing but the line's end.
func ReadPassword(cmd *cobra.Command) (string, error) {
	line, err := readLine(cmd)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("reading the password: %w", err)
	}

	password := strings.TrimRight(string(textfile.Decode(line)), "\r\n")
	switch {
	case password == "":
		return "", errors.New("the password is empty")
	case strings.ContainsAny(password, "\r\n"):
		return "", errors.New("--prompt takes one line; for several, name - as the file")
	case strings.Contains(password, "\x00"):
		return "", errors.New("the password holds a zero byte: send it as UTF-8, not UTF-16")
	case strings.TrimSpace(password) != password:
		cmd.PrintErrln("warning: it starts or ends with a space, which counts as part of a password")
	}
	return password, nil
}

// readLine reads what is typed, without echo, or else all of standard input.
func readLine(cmd *cobra.Command) ([]byte, error) {
	if file, ok := cmd.InOrStdin().(*os.File); ok && IsTerminal(file) {
		return readWithoutEcho(cmd, int(file.Fd()))
	}
	return ReadFile(cmd, "-", dataset.MaxKey)
}

// readWithoutEcho gives the terminal its echo back even if the user interrupts.
func readWithoutEcho(cmd *cobra.Command, fd int) ([]byte, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	cmd.PrintErr("Password: ")
	defer cmd.PrintErrln()

	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()

	ctx := cmd.Context()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		restoreErr := term.Restore(fd, before)
		return nil, errors.Join(context.Cause(ctx), restoreErr)
	}
}
