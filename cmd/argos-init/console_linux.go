package main

import (
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An auditor copies the EK fingerprint from the console, so nobody else may put
// a line like it there. The log therefore takes only our own words. Whatever the
// settings, the network or another process worded goes to foreignLog, which
// never reaches the screen.
var foreignLog = quoter{io.Discard}

// A quoter writes printable ASCII in marked lines too short to wrap.
type quoter struct{ to io.Writer }

func (q *quoter) Write(p []byte) (int, error) {
	const width = 76
	printable := func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}
	for line := range strings.Lines(string(p)) {
		text := strings.Map(printable, strings.TrimSuffix(line, "\n"))
		for part := range slices.Chunk([]byte(text), width) {
			_, _ = io.WriteString(q.to, "| "+string(part)+"\n")
		}
	}
	return len(p), nil
}

// consoles writes to those of its terminals that work.
type consoles []*os.File

func openConsoles(paths ...string) (c consoles) {
	for _, path := range paths {
		if file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOCTTY, 0); err == nil {
			c = append(c, file)
		}
	}
	return c
}

func (c consoles) Write(p []byte) (int, error) {
	for _, file := range c {
		_, _ = file.Write(p)
	}
	return len(p), nil
}
