package psicmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
)

// readPassword reads one line, unseen if it is typed. Its item has no Text, so nothing can print it.
func readPassword(cmd *cobra.Command) (source, error) {
	var line []byte
	var err error
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		line, err = readUnseen(cmd, int(file.Fd()))
	} else {
		line, err = cmdenv.ReadFile(cmd, "-", dataset.MaxKey)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the password: %w", err)
	}
	password := strings.TrimRight(strings.TrimPrefix(string(line), "\ufeff"), "\r\n")
	switch {
	case password == "":
		return nil, errors.New("the password is empty")
	case strings.ContainsAny(password, "\r\n"):
		return nil, errors.New("--prompt takes one line; for several, name - as the file")
	case strings.Contains(password, "\x00"):
		return nil, errors.New("the password holds a zero byte: send it as UTF-8, not UTF-16")
	case strings.TrimSpace(password) != password:
		cmd.PrintErrln("warning: it starts or ends with a space, which counts as part of a password")
	}
	return func(o items.Options) ([]items.Item, error) {
		normal, err := normalize.New(o.Rule, o.Region)
		if err != nil {
			return nil, err
		}
		key, err := normal(password)
		if err != nil {
			return nil, fmt.Errorf("what you gave cannot be used: %w", err)
		}
		return []items.Item{{Key: key}}, nil
	}, nil
}

// readUnseen gives the terminal its echo back even if the user interrupts.
func readUnseen(cmd *cobra.Command, fd int) ([]byte, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	ctx := cmd.Context()
	cmd.PrintErr("Password: ")
	defer cmd.PrintErrln()
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return nil, errors.Join(context.Cause(ctx), term.Restore(fd, before))
	}
}
