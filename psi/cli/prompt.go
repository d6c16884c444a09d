package cli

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
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
)

// promptSource asks for one password. Its item has no Text, so nothing can print it.
func promptSource(cmd *cobra.Command) (source, error) {
	password, err := readPassword(cmd)
	if err != nil {
		return nil, err
	}
	return func(options items.Options) ([]items.Item, error) {
		rule, err := normalize.New(options.Rule, options.Region)
		if err != nil {
			return nil, err
		}
		key, err := rule(password)
		if err != nil {
			return nil, fmt.Errorf("what you gave cannot be used: %w", err)
		}
		return []items.Item{{Key: key}}, nil
	}, nil
}

func readPassword(cmd *cobra.Command) (string, error) {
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
	if file, ok := cmd.InOrStdin().(*os.File); ok && cmdenv.IsTerminal(file) {
		return readWithoutEcho(cmd, int(file.Fd()))
	}
	return cmdenv.ReadFile(cmd, "-", dataset.MaxKey)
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
